package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
)

// Restarting says why a ready agent keeps being restarted, and when that counts as over.
func (s Snapshot) Restarting() (cause.Cause, time.Time) {
	c, ok := s.first(s.restarting)
	if !ok {
		return cause.Cause{}, time.Time{}
	}
	why := s.exits(c, s.PreviousLog, s.PreviousLogErr)
	// An agent that could not start, and now works, was held up by something that is over, such as an outage of Rancher.
	const toStart = 15 * time.Second
	exit := c.exit()
	brief := exit.FinishedAt.Sub(exit.StartedAt.Time) < toStart && why.ID != cause.OutOfMemory
	if s.works(c) && (brief || why.Failure.Peer == cause.Rancher) {
		return cause.Cause{}, time.Time{}
	}
	why.What = fmt.Sprintf("%s has been restarted %d times, and %s", c, c.RestartCount, why.What)
	return why, s.steadyAt(c)
}

// exits says why a container's last run ended.
func (s Snapshot) exits(c container, log string, logErr error) cause.Cause {
	s.Log, s.LogErr = log, logErr
	return s.further(s.caNotFetched(s.ended(c, log, logErr), c), c.pod)
}

// ended goes by the container's state, its Events and its log.
func (s Snapshot) ended(c container, log string, logErr error) cause.Cause {
	exit := c.exit()
	state := s.Explain(cause.Signal{Source: cause.State, Text: fmt.Sprintf("%s: exit code %d", exit.Reason, exit.ExitCode)})
	if exit.Reason == "StartError" || exit.Reason == "ContainerCannotRun" { // The message is the runtime's, and there is no log.
		if why := s.Explain(cause.Signal{Source: cause.State, Text: exit.Message}); why.Known() {
			state, log = why.Showing(exit.Message), ""
		}
	}
	if state.ID == cause.OutOfMemory {
		if limits := c.spec().Resources.Limits; !limits.Memory().IsZero() {
			state.What += " at its limit of " + limits.Memory().String()
		}
		return state
	}
	if probe := s.failedProbe(c); probe.Known() && slices.Contains([]int32{0, 137, 143}, exit.ExitCode) {
		return probe
	}
	if strings.HasPrefix(log, "unable to retrieve container logs") { // The kubelet's words, and not the container's.
		log = ""
	}
	why := s.Ended(cause.Lines(log+"\n"+exit.Message, s.Now).Current(s.LastSuccess), state.Known())
	ends, command := fmt.Sprintf("it ends with exit code %d", exit.ExitCode), finding.InDownstream+s.LogCommand()+"."
	if !s.crashing(c) { // During a back-off, the run that failed is the current run, and the run before it may be gone.
		command = finding.InDownstream + s.LogCommand() + " --previous."
	}
	switch {
	case why.Known():
	case state.Known():
		state.Evidence, state.Nearby = why.Evidence, why.Nearby
		return state
	case log == "" && s.FetchesCA && slices.Contains(jqFails, exit.ExitCode):
		why = s.Because(cause.PageInPlaceOfRancher)
	case s.fromSpec(c.pod).Known():
		why = s.fromSpec(c.pod).Showing(why.Evidence...)
	case len(why.Evidence) > 0:
		why.What = ends + ", after an error that Remora does not know"
		why.Remedy = "Search the program's issues for the evidence, and read the lines before it." + command
	case strings.TrimSpace(log) != "":
		why.What, why.Remedy = ends+", and its log has no error", "See how far it came."+command
	case s.FromSpec.Known():
		why = s.FromSpec
	case logErr != nil:
		why.What = ends + ", and the child does not give its log"
		why.Remedy = "Read the log on the pod's node, with crictl logs. If the evidence names the kubelet, check the API server's way " +
			"to the kubelet on port 10250, and the kubelet's serving certificate, whose request may wait for approval." +
			finding.InDownstream + "kubectl get csr."
	default:
		why.What, why.Remedy = ends, "Its log may say why."+command
	}
	return why.Showing(unread(logErr)...)
}

// failedProbe takes only a probe that failed since the container's last run began.
func (s Snapshot) failedProbe(c container) cause.Cause {
	return s.explainEvent(s.event(c.exit().StartedAt.Time, func(e corev1.Event) bool {
		return aboutContainer(e, c) && e.Reason == "Unhealthy" && !strings.HasPrefix(e.Message, "Readiness")
	}))
}
