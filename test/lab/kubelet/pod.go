package kubelet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/upstream"
)

const (
	imagePullBackOff  = "ImagePullBackOff"
	containerCreating = "ContainerCreating"
)

// Fault is a reason why a pod does not start.
type Fault struct{ reason, text string }

// Unschedulable leaves a pod Pending with the scheduler's message.
func Unschedulable(message string) Fault { return Fault{corev1.PodReasonUnschedulable, message} }

// ImagePullBackOff fails to pull a pod's images.
func ImagePullBackOff() Fault { return Fault{reason: imagePullBackOff} }

// CrashLoopBackOff makes a pod's containers write the log and exit.
func CrashLoopBackOff(log string) Fault { return Fault{upstream.CrashLoopBackOff, log} }

// ContainerCreating leaves a pod as one whose volume cannot be mounted.
func ContainerCreating() Fault { return Fault{reason: containerCreating} }

func (k *Kubelet) startPod(ctx context.Context, pod *corev1.Pod, fault Fault, backOff time.Duration) (running bool, err error) {
	if pod.Spec.NodeName == "" {
		if fault.reason == corev1.PodReasonUnschedulable {
			return false, k.setStatus(ctx, pod, unschedulable(pod, fault.text))
		}
		if !k.options.Nodeless {
			return false, k.schedule(ctx, pod)
		}
	}
	files, mounted, err := k.readSecrets(ctx, pod)
	if err != nil {
		return false, err
	}
	attempt := run{running: true, outcomes: map[string]Outcome{}}
	account, err := k.client.CoreV1().ServiceAccounts(pod.Namespace).Get(ctx, accountName(pod), metav1.GetOptions{})
	switch {
	case err == nil:
		attempt.account = account.UID
	case !apierrors.IsNotFound(err):
		return false, err
	case pod.Spec.ServiceAccountName != "":
		mounted = false // No token can be issued for its volume.
	}
	if !mounted {
		fault = ContainerCreating()
	}

	status := corev1.PodStatus{Phase: corev1.PodRunning, QOSClass: pod.Status.QOSClass, StartTime: &pod.CreationTimestamp}
	for _, c := range pod.Spec.InitContainers {
		state := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}}
		if waiting := blocked(c, fault); waiting != nil {
			state, fault = corev1.ContainerState{Waiting: waiting}, Fault{reason: "PodInitializing"}
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses,
			corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: state, Ready: state.Waiting == nil})
	}
	for _, c := range pod.Spec.Containers {
		container := corev1.ContainerStatus{Name: c.Name, Image: c.Image}
		if container.State.Waiting = blocked(c, fault); container.State.Waiting != nil {
			status.Phase = corev1.PodPending
		} else {
			attempt.outcomes[c.Name] = k.execute(c, files, fault)
			container = containerStatus(pod, c, attempt.outcomes[c.Name], backOff)
			if !container.Ready {
				attempt.notBefore = time.Now().Add(backOff)
			}
		}
		attempt.running = attempt.running && container.Ready
		status.ContainerStatuses = append(status.ContainerStatuses, container)
	}
	status.Conditions = upstream.PodConditions(pod, fault.reason != "PodInitializing", attempt.running, now())

	// The log is there before the status points to it. The pod runs only once the status is stored.
	k.record(pod, run{outcomes: attempt.outcomes})
	if err := k.setStatus(ctx, pod, status); err != nil {
		return false, err
	}
	k.record(pod, attempt)
	return attempt.running, nil
}

func (k *Kubelet) record(pod *corev1.Pod, attempt run) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.runs[pod.UID] = attempt
}

func accountName(pod *corev1.Pod) string {
	if pod.Spec.ServiceAccountName == "" {
		return "default"
	}
	return pod.Spec.ServiceAccountName
}

// readSecrets returns the data of each Secret volume, and whether all that are required exist.
func (k *Kubelet) readSecrets(ctx context.Context, pod *corev1.Pod) (volumes upstream.Volumes, mounted bool, err error) {
	volumes, mounted = upstream.MountSecrets(&pod.Spec, func(name string) *corev1.Secret {
		secret, getErr := k.client.CoreV1().Secrets(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if getErr != nil {
			err = errors.Join(err, client.IgnoreNotFound(getErr))
			return nil
		}
		return secret
	})
	return volumes, mounted, err
}

// blocked says why a container is not even started.
func blocked(c corev1.Container, fault Fault) *corev1.ContainerStateWaiting {
	registry, _, _ := strings.Cut(c.Image, "/")
	switch {
	case slices.Contains([]string{containerCreating, "PodInitializing"}, fault.reason):
		return &corev1.ContainerStateWaiting{Reason: fault.reason}
	case fault.reason == imagePullBackOff || strings.HasSuffix(registry, ".invalid"):
		return &corev1.ContainerStateWaiting{Reason: imagePullBackOff, Message: fmt.Sprintf("Back-off pulling image %q", c.Image)}
	}
	return nil
}

func (k *Kubelet) execute(c corev1.Container, volumes upstream.Volumes, fault Fault) Outcome {
	if fault.reason == upstream.CrashLoopBackOff {
		return Outcome{Log: fault.text, Crashed: true}
	}
	if k.options.Program == nil {
		return Outcome{}
	}
	return k.options.Program(upstream.NewContainer(c, volumes))
}

func containerStatus(pod *corev1.Pod, c corev1.Container, outcome Outcome, backOff time.Duration) corev1.ContainerStatus {
	switch {
	case !outcome.Crashed:
		return upstream.RunningContainer(c, now())
	case backOff == 0: // Several tries a second must not each change the status.
		return upstream.CrashedContainer(pod, c, pod.CreationTimestamp, 0)
	}
	return upstream.CrashedContainer(pod, c, now(), backOff)
}

func now() metav1.Time { return metav1.Now().Rfc3339Copy() }

func unschedulable(pod *corev1.Pod, message string) corev1.PodStatus {
	scheduled := upstream.PodCondition(pod, corev1.PodScheduled, false, now())
	scheduled.Reason, scheduled.Message = corev1.PodReasonUnschedulable, message
	return corev1.PodStatus{Phase: corev1.PodPending, QOSClass: pod.Status.QOSClass, Conditions: []corev1.PodCondition{scheduled}}
}

func (k *Kubelet) setStatus(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(pod.Status, status) {
		return nil
	}
	pod = pod.DeepCopy()
	pod.Status = status
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
