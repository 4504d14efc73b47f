package rancherside

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
)

// These checks are about Rancher's own pods. They quote nothing from its log.

func (s *Snapshot) noReadyPod() cause.Cause {
	in := s.Installation
	d, deployed := in.Deployment.Found()
	pods := in.AllPods()
	switch {
	case slices.ContainsFunc(pods, podutil.Ready), !deployed && len(pods) == 0:
		return cause.Cause{}
	case deployed && ptr.Deref(d.Spec.Replicas, 1) == 0:
		return s.program().Because(cause.RancherScaledDown)
	case !in.Pods.Exists():
		return cause.Cause{}
	}
	var why cause.Cause
	for _, pod := range pods {
		why = cause.First(why, s.notStarted(pod), s.ended(pod))
	}
	if deployed {
		for _, c := range d.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
				_, refusal, _ := strings.Cut(c.Message, "is forbidden: ")
				why = cause.First(why, s.because(cause.RancherPodsNotReady, "its pods are refused: "+text.Steady(refusal, 300)))
			}
		}
	}
	none := s.program().Because(cause.RancherPodsNotReady)
	if why.Known() {
		why.What = none.What + ": " + why.What
	}
	return cause.First(why, none)
}

func (s *Snapshot) notStarted(pod *corev1.Pod) cause.Cause {
	if c := podutil.Condition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
		return s.because(cause.RancherPodsNotReady, "no node can take its pod: "+text.Steady(cause.WhyUnschedulable(c.Message), 300))
	}
	status := rancher.ServerStatus(pod)
	switch reason := ptr.Deref(status.State.Waiting, corev1.ContainerStateWaiting{}).Reason; {
	case strings.Contains(reason, "Image"):
		return s.because(cause.RancherPodsNotReady, "image "+text.Short(rancher.ServerContainer(&pod.Spec).Image)+" cannot be pulled")
	case reason != "" && reason != "CrashLoopBackOff":
		return s.because(cause.RancherPodsNotReady, "its container waits with "+text.Short(reason))
	}
	return cause.Cause{}
}

// ended says why the pod's last run ended, if that was not long ago.
func (s *Snapshot) ended(pod *corev1.Pod) cause.Cause {
	exit := podutil.LastExit(rancher.ServerStatus(pod))
	switch {
	case s.Now.Sub(exit.FinishedAt.Time) > finding.RecurrenceWindow:
		return cause.Cause{}
	case exit.Reason == "OOMKilled":
		why := s.program().Because(cause.RancherOutOfMemory)
		if limits := rancher.ServerContainer(&pod.Spec).Resources.Limits; !limits.Memory().IsZero() {
			why.What += " (its limit is " + limits.Memory().String() + ")"
		}
		return why
	}
	restarts := s.program().Because(cause.RancherRestarts)
	// A cause with a subject has quoted the line, which may be about another cluster.
	if why := s.program().Explain(s.Installation.Log.Fatal[pod.Name]); why.Known() && why.Subject == "" {
		why.What = "Rancher exits because " + why.What
		return why
	}
	restarts.What += fmt.Sprintf(" (exit code %d)", exit.ExitCode)
	return restarts
}

// restarting counts one kill for memory, which will come again, and any other end only if it has come again.
func (s *Snapshot) restarting() cause.Cause {
	const often, effect = 3, 15 * time.Minute
	for _, pod := range s.Installation.AllPods() {
		why, status := s.ended(pod), rancher.ServerStatus(pod)
		if !why.Known() || why.ID != cause.RancherOutOfMemory && status.RestartCount < often {
			continue
		}
		// A restart does not explain a loss that came long before it, or long after it.
		lost := rancher.LostAt(s.Rancher)
		if lost.IsZero() || podutil.LastExit(status).FinishedAt.Sub(lost).Abs() < effect || status.RestartCount >= often {
			return why
		}
	}
	return cause.Cause{}
}

var peerAddress = regexp.MustCompile(`connect to peer wss://\[?([\d.:a-f]+)\]?/`)

// replicasCutOff believes only a fresh failure to reach a replica that is ready. Each restart leaves others.
func (s *Snapshot) replicasCutOff() cause.Cause {
	const fresh = 90 * time.Second
	for _, line := range s.Installation.Log.Peers {
		address := peerAddress.FindStringSubmatch(line.Text)
		if address == nil || !line.Time.IsZero() && s.Now.Sub(line.Time) > fresh {
			continue
		}
		if !slices.ContainsFunc(s.Installation.AllPods(), func(pod *corev1.Pod) bool {
			readySince := podutil.Condition(pod, corev1.PodReady).LastTransitionTime.Time
			return pod.Status.PodIP == address[1] && podutil.Ready(pod) && (line.Time.IsZero() || line.Time.After(readySince))
		}) {
			continue
		}
		why := s.program().Explain(line)
		if policy := s.closedToReplicas(); policy.Known() {
			policy.What = why.What + ": " + policy.What
			return policy
		}
		if why.Failure.Why != "" {
			why.What += " (" + string(why.Failure.Why) + ")"
		}
		return why
	}
	return cause.Cause{}
}
