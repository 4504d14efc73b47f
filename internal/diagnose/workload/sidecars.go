package workload

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/text"
)

// Remora knows nothing of a sidecar's program or settings. So it reads no sidecar's log, and gives no remedy of the agent for one.

// sidecars lists the containers and init containers that are not the agent's own.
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

// beside tells of both a sidecar's fault and the agent's, since either may or may not follow from the other.
func (s Snapshot) beside(why, sidecar cause.Cause) cause.Cause {
	if !sidecar.Known() {
		return why
	}
	if why.Known() {
		return why.Noting(sidecar.What, "Also see why that container fails."+finding.InDownstream+s.DescribeCommand()+". For the agent:")
	}
	if logged := s.Logged(); logged.Known() && !logged.Passing {
		sidecar = sidecar.Showing(logged.Evidence...)
		sidecar.What += "; the log of " + s.Container + " says that " + logged.What
		sidecar.Remedy += " If the error in the log stays: " + logged.Remedy
	}
	return sidecar
}

func (s Snapshot) sidecarFault(c container) string {
	exit := c.exit()
	switch {
	case c.notPulled():
		return fmt.Sprintf("image %s cannot be pulled", text.Short(c.spec().Image))
	case c.notCreated():
		return s.citeWaiting(c)
	case s.crashing(c) && exit.Reason == "OOMKilled":
		return "it keeps running out of memory (OOMKilled)"
	case s.crashing(c):
		return fmt.Sprintf("it keeps ending with exit code %d", exit.ExitCode)
	case c.atWork() && !c.Ready && s.age(c.State.Running.StartedAt) > s.StuckAfter:
		return "it runs, and does not become ready"
	}
	return ""
}
