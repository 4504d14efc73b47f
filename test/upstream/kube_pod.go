package upstream

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LongestBackOff is the kubelet's longest wait between two starts of a container.
const LongestBackOff = 5 * time.Minute

// CrashLoopBackOff is the reason of a container that waits for its next start.
const CrashLoopBackOff = "CrashLoopBackOff"

// RunningPod is the status of a pod whose containers all started at that time.
func RunningPod(pod *corev1.Pod, at metav1.Time) corev1.PodStatus {
	status := corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &at, Conditions: PodConditions(pod, true, true, at)}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, RunningContainer(c, at))
	}
	return status
}

// CrashedPod is the status of a pod whose containers all ended at that time, and now wait for LongestBackOff.
func CrashedPod(pod *corev1.Pod, at metav1.Time) corev1.PodStatus {
	status := corev1.PodStatus{Phase: corev1.PodRunning, StartTime: pod.Status.StartTime, Conditions: PodConditions(pod, true, false, at)}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, CrashedContainer(pod, c, at, LongestBackOff))
	}
	return status
}

// RunningContainer is the status of a container that started at that time.
func RunningContainer(c corev1.Container, at metav1.Time) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		Name: c.Name, Image: c.Image, Ready: true, Started: new(true),
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at}},
	}
}

// CrashedContainer is the status of a container that keeps crashing, and last ended at that time.
func CrashedContainer(pod *corev1.Pod, c corev1.Container, at metav1.Time, backOff time.Duration) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: c.Name, Image: c.Image, RestartCount: 3}
	if backOff >= LongestBackOff {
		status.RestartCount = 6 // The wait starts at 10 s, and doubles.
	}
	status.State.Waiting = &corev1.ContainerStateWaiting{
		Reason:  CrashLoopBackOff,
		Message: fmt.Sprintf("back-off %s restarting failed container=%s pod=%s_%s(%s)", backOff, c.Name, pod.Name, pod.Namespace, pod.UID),
	}
	status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", StartedAt: at, FinishedAt: at}
	return status
}

// PodConditions are those of a pod that has a Node.
func PodConditions(pod *corev1.Pod, initialized, ready bool, at metav1.Time) []corev1.PodCondition {
	return []corev1.PodCondition{
		PodCondition(pod, corev1.PodScheduled, true, at),
		PodCondition(pod, corev1.PodInitialized, initialized, at),
		PodCondition(pod, corev1.ContainersReady, ready, at),
		PodCondition(pod, corev1.PodReady, ready, at),
	}
}

// PodCondition keeps the time of the pod's present condition, unless its status changes.
func PodCondition(pod *corev1.Pod, kind corev1.PodConditionType, holds bool, at metav1.Time) corev1.PodCondition {
	c := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: at}
	if holds {
		c.Status = corev1.ConditionTrue
	}
	for _, old := range pod.Status.Conditions {
		if old.Type == kind && old.Status == c.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
	}
	return c
}
