package workload

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/text"
)

// container is one container of a pod, init containers included.
type container struct {
	corev1.ContainerStatus
	pod  *corev1.Pod
	init bool
}

func (c container) String() string {
	if c.init {
		return "init container " + text.Short(c.Name)
	}
	return "container " + text.Short(c.Name)
}

func (c container) spec() corev1.Container {
	return ptr.Deref(named(podutil.Containers(c.pod.Spec), c.Name), corev1.Container{Image: c.Image})
}

func (c container) exit() corev1.ContainerStateTerminated { return podutil.LastExit(c.ContainerStatus) }

func (c container) waiting() corev1.ContainerStateWaiting {
	return ptr.Deref(c.State.Waiting, corev1.ContainerStateWaiting{})
}

func (c container) atWork() bool { return c.State.Running != nil }

var pullFailures = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError"}

func (c container) notPulled() bool { return slices.Contains(pullFailures, c.waiting().Reason) }

func (c container) notCreated() bool {
	return strings.HasPrefix(c.waiting().Reason, "CreateContainer") || c.waiting().Reason == "RunContainerError"
}

// allContainers lists the init containers, and then the others.
func allContainers(pod *corev1.Pod) (all []container) {
	for i, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		all = append(all, container{status, pod, i < len(pod.Status.InitContainerStatuses)})
	}
	return all
}

// containers lists the agent's own init containers, then its main container, and then its others.
func (s Snapshot) containers(pod *corev1.Pod) (own []container) {
	for _, first := range []bool{true, false} {
		for _, c := range allContainers(pod) {
			if s.own(c) && first == (c.init || c.Name == s.Container) {
				own = append(own, c)
			}
		}
	}
	return own
}

func (s Snapshot) first(match func(container) bool) (container, bool) {
	for _, pod := range s.Pods {
		for _, c := range s.containers(pod) {
			if match(c) {
				return c, true
			}
		}
	}
	return container{}, false
}

func (s Snapshot) own(c container) bool {
	return c.Name == s.Container || strings.HasPrefix(c.Name, s.Name) || slices.Contains(s.Helpers, c.Name)
}

// Started reports whether the agent's program has run in one of its pods.
func (s Snapshot) Started() bool {
	_, started := s.first(func(c container) bool { return c.atWork() || s.crashing(c) })
	return started
}

func (s Snapshot) works(c container) bool {
	return s.own(c) && c.atWork() && !s.Worked.IsZero() && !s.Worked.Before(c.State.Running.StartedAt.Time)
}

// crashWindow is the longest run that still counts as part of a crash loop.
const crashWindow = time.Minute

// crashing looks through the moments of a crash loop in which the container runs: the agents have
// no readiness probe, so they are Ready in each of them.
func (s Snapshot) crashing(c container) bool {
	state, last := c.State, c.LastTerminationState.Terminated
	switch {
	case state.Waiting != nil:
		return state.Waiting.Reason == "CrashLoopBackOff"
	case state.Terminated != nil:
		return state.Terminated.ExitCode != 0 && c.RestartCount > 0
	case state.Running != nil:
		return !s.works(c) && c.RestartCount > 1 && last != nil && last.ExitCode != 0 &&
			last.FinishedAt.Sub(last.StartedAt.Time) < crashWindow && s.age(state.Running.StartedAt) < crashWindow
	}
	return false
}

// steadyAt is when a container that has been restarted again and again has shown that this is over: it has
// run three times as long as before. It is zero for one that has not, or whose runs are long.
func (s Snapshot) steadyAt(c container) time.Time {
	const often, least = 3, 5 * time.Minute
	last := c.LastTerminationState.Terminated
	if c.State.Running == nil || last == nil || c.RestartCount < often {
		return time.Time{}
	}
	run := last.FinishedAt.Sub(last.StartedAt.Time)
	if last.StartedAt.Unix() <= 0 { // The runtime does not always know.
		run = s.age(c.pod.CreationTimestamp) / time.Duration(c.RestartCount)
	}
	if run >= finding.RecurrenceWindow {
		return time.Time{}
	}
	return c.State.Running.StartedAt.Add(min(max(3*run, least), finding.RecurrenceWindow) - s.Skew)
}

func (s Snapshot) restarting(c container) bool {
	return !s.crashing(c) && s.Now.Before(s.steadyAt(c))
}

// running reports whether a pod is ready, and not merely between two crashes.
func (s Snapshot) running() bool {
	return slices.ContainsFunc(s.Pods, func(pod *corev1.Pod) bool {
		return podutil.Ready(pod) && !slices.ContainsFunc(allContainers(pod), s.crashing)
	})
}
