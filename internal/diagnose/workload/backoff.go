package workload

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/text"
)

const (
	// The kubelet's back-off doubles from firstBackOff to longestBackOff.
	firstBackOff, longestBackOff = 10 * time.Second, 5 * time.Minute
	// startMargin is how long before the end of a back-off the pod is left to the kubelet.
	// A container starts a moment before its status says so.
	startMargin = 5 * time.Second
	// signInterval is the time between two looks for a sign in the child, which no watch reports.
	signInterval = 10 * time.Second
)

var backOffWords = regexp.MustCompile(`^[Bb]ack-off (\S+) restarting`)

// Crashing reports whether a container of the agent is in a crash loop.
func (s Snapshot) Crashing() bool {
	_, crashing := s.first(s.crashing)
	return crashing
}

// WaitingPod is the pod that Signs.Log is from, if that pod only waits out a back-off and would be replaced. Otherwise it is nil.
// A new pod might not start at all behind a sidecar that fails.
func (s Snapshot) WaitingPod() *corev1.Pod {
	c, ok := s.first(s.crashing)
	if !ok || podutil.Ready(c.pod) || metav1.GetControllerOf(c.pod) == nil || c.exit().FinishedAt.Time.IsZero() ||
		slices.ContainsFunc(s.containers(c.pod), container.atWork) || s.Sidecar().Known() {
		return nil
	}
	return c.pod
}

// nextStart is when, by our clock, the kubelet starts the container again. The status does not always have the back-off:
// the container may be shown as Terminated for much of its wait.
func (s Snapshot) nextStart(c container) time.Time {
	wait := min(firstBackOff<<min(max(c.RestartCount-1, 0), 5), longestBackOff)
	if match := backOffWords.FindStringSubmatch(c.waiting().Message); match != nil {
		wait, _ = time.ParseDuration(match[1])
	}
	return c.exit().FinishedAt.Add(wait - s.Skew)
}

// lastFailure is by the child's clock. A replica that has failed after a sign disproves the sign for all replicas.
func (s Snapshot) lastFailure() (last time.Time) {
	for _, pod := range s.Pods {
		for _, c := range s.containers(pod) {
			if exit := c.exit(); exit.ExitCode != 0 && exit.FinishedAt.After(last) {
				last = exit.FinishedAt.Time
			}
		}
	}
	return last
}

// SinceFailure brings the finding about an agent that does not run up to date with what has happened since its last failure.
// Where the cause has gone, the finding is about the back-off, and the log is only evidence of the past.
func (s Snapshot) SinceFailure(f finding.Finding, memory finding.Memory) finding.Finding {
	c, crashing := s.first(s.crashing)
	if !crashing {
		return f
	}
	failure := lastRun{container: c, why: s.exits(c, s.Log, s.LogErr), ended: s.lastFailure()}
	waits := f.From(string(c.pod.UID), fmt.Sprint(failure.ended.Unix()))
	// Rancher's return leaves no trace that lasts, so the stored finding keeps the sign through a restart of Remora.
	_, failure.outlasted = memory.Began[finding.FaultOf(waits.Finding)]
	found := s.signFor(failure)
	restarted := c.State.Running != nil && !failure.starved() // A starved pod keeps its limit.
	if !found.gone || !s.Return.Answers || s.WaitingPod() == nil && !restarted {
		if failure.missedRancher() && s.Return.Answers {
			f.Message += " That is from its last run, and Rancher answers Remora now."
			f.Remedy += " If Rancher was away during that run and the pod still waits, end the kubelet's back-off." + s.deleteCommand(c.pod)
		}
		if found.awaited {
			f = f.Until(s.Now.Add(signInterval))
		}
		return f
	}

	why := s.Because(cause.BackOffOutlastsCause)
	lead, _, _ := strings.Cut(f.Message, ": ")
	waits = why.Support(waits)
	waits.Nearby = f.Nearby
	if restarted {
		waits.Message = fmt.Sprintf("%s: pod %s has only just ended a back-off. %s.", lead, text.Short(c.pod.Name), found.says)
		return waits.ReportOnly("Nothing to do: the agent is starting.")
	}
	waits.Message = fmt.Sprintf("%s: pod %s only waits out the kubelet's back-off. %s.", lead, text.Short(c.pod.Name), found.says)
	// Long after the back-off's end, the status may be stale, as on a node that is cut off from its API server.
	if leftToKubelet := s.nextStart(c).Add(-startMargin); s.Now.Before(leftToKubelet) {
		return waits.WithRemedy("Wait up to five minutes for the kubelet, or end the wait." + s.deleteCommand(c.pod)).Until(leftToKubelet)
	}
	return waits.ReportOnly("The back-off is at its end, so the kubelet is about to start the container. " +
		"If it does not, see whether the pod's node is ready." + finding.InDownstream + s.DescribeCommand() + ".")
}

// deleteCommand names the pod, since another pod with the agent's label may work. A name that no pod can have goes into no command.
func (s Snapshot) deleteCommand(pod *corev1.Pod) string {
	name := pod.Name
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		name = "NAME"
	}
	return fmt.Sprintf(finding.InDownstream+"kubectl -n %s delete pod %s.", s.Namespace, name)
}
