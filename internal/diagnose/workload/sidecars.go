package workload

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/text"
)

// Remora knows nothing of a sidecar's program or settings. So it reads no sidecar's log, and gives no remedy of the agent for one.

// sidecars lists the containers and init containers that someone has added to the agent's pod.
func (s Snapshot) sidecars(pod *corev1.Pod) []container {
	return slices.DeleteFunc(allContainers(pod), s.own)
}

// Sidecar says which sidecar keeps one of the agent's pods from being ready.
func (s Snapshot) Sidecar() cause.Cause {
	for _, pod := range s.Pods {
		for _, c := range s.sidecars(pod) {
			if fault := s.sidecarFault(c); fault != "" {
				why := s.Because(cause.SidecarFails, c.Name)
				why.What += ": " + fault
				return why
			}
		}
	}
	return cause.Cause{}
}

func (s Snapshot) sidecarFault(c container) string {
	waiting, exit := c.waiting(), c.exit()
	switch {
	case slices.Contains(notPulled, waiting.Reason):
		return fmt.Sprintf("image %s cannot be pulled", text.Short(c.spec().Image))
	case c.notCreated():
		return s.citeWaiting(c)
	case s.crashing(c):
		return strings.TrimSuffix(fmt.Sprintf("it keeps ending with exit code %d (%s)", exit.ExitCode, text.Short(exit.Reason)), " (Error)")
	case c.State.Running != nil && !c.Ready && s.age(c.State.Running.StartedAt) > s.StuckAfter:
		return "it runs, and does not become ready"
	}
	return ""
}
