package agent

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/timeutil"
)

// leastGrace is the time that an agent gets to open its tunnels, however short --import-grace is.
const leastGrace = 30 * time.Second

func (s *Snapshot) rancherRef() string { return "Rancher cluster " + s.Rancher.Name }

func rancherUnavailable(s *Snapshot, _ time.Time) []finding.Finding {
	if s.Outage == nil || s.Usable() {
		return nil
	}
	return one(Unavailable(s.Rancher, s.Outage))
}

// Unavailable reports an outage of Rancher as one cluster meets it.
func Unavailable(cluster *rancherv3.Cluster, why error) finding.Finding {
	if cluster.Connected() {
		return finding.RancherUnavailable.On("", "Rancher does not answer, so its Connected may be out of date: %v.", why)
	}
	return finding.RancherUnavailable.On("", "The cluster is not connected, and Rancher does not answer Remora either: %v.", why)
}

// connecting finds an agent that has not had the time to connect. Rancher records AgentDeployed before the new pod exists.
func (s *Snapshot) connecting(graceEnd, now time.Time) (finding.Finding, bool) {
	f := finding.AgentConnecting.On(Ref, "The agent is starting, and the cluster is not yet known to work through Rancher.")
	// Pods that keep being replaced are each new.
	end := s.Memory.Since(f, now).Add(max(s.StuckAfter, s.ConnectGrace))
	if s.RolledOut() {
		end = timeutil.Earliest(end, graceEnd)
	}
	return f.Until(end), now.Before(end) && !s.Memory.Stood(finding.RancherDisconnected)
}

// reconnecting finds an agent that has not had the time to open its tunnels again after an outage of Rancher.
func (s *Snapshot) reconnecting(now time.Time) (finding.Finding, bool) {
	f := finding.AgentConnecting.On(Ref, "Rancher answers again, and the cluster does not yet work through Rancher.").From("outage")
	since := s.Memory.Since(f, now)
	end := since.Add(leastGrace)
	return f.Until(end), now.Before(end) && (since.Before(now) || s.Memory.Stood(finding.RancherUnavailable))
}

// connection holds what requests through Rancher show against an agent that is otherwise right. Where there are none, Rancher's word does.
func connection(s *Snapshot, now time.Time) []finding.Finding {
	if _, _, deployed := s.Agent(); !deployed {
		return nil
	}
	record, _ := s.Record.Found()
	unstable, isUnstable := s.tunnelUnstable()
	starting, isStarting := s.connecting(s.connectedCountsAt(), now)
	switch {
	case s.LeadsElsewhere():
		return one(s.leadsElsewhere(record))
	case isUnstable:
		return one(unstable)
	case s.Usable() && record.Mismatch && s.hasOurToken():
		return one(s.recordOverwritten(record))
	case s.Usable() && isStarting && s.handingOver():
		return one(starting)
	case s.Usable():
		return s.notReadyAlthoughUsable(now)
	case s.Through.Pending && (s.Rancher.Connected() || s.Through.Worked):
		return one(starting)
	case !s.Rancher.Connected():
		return one(s.disconnected(now))
	case record.Mismatch && s.hasOurToken():
		return one(s.recordMismatch(record))
	case s.Through.Failure != "":
		return one(s.requestsFail(now))
	case s.RancherNotReady():
		return one(s.notReady(now))
	case isStarting && s.handingOver():
		return one(starting)
	case !s.Serves(now):
		return one(starting.Until(s.connectedCountsAt()))
	}
	return nil
}

// handingOver reports whether the pod that works now is about to go, with no other pod known to work.
func (s *Snapshot) handingOver() bool {
	return s.Pods.Exists() && !s.RolledOut() && (s.Memory.Repairing() || !slices.ContainsFunc(podutil.Staying(s.Pods), mayServe))
}

// requestsFail says why a cluster that Rancher calls connected cannot be used.
func (s *Snapshot) requestsFail(now time.Time) finding.Finding {
	const fail = "Requests through Rancher fail, although Rancher says that the cluster is connected"
	words, why := s.requestError()
	logged := s.workload(now).Logged(tunnelEvent...)
	blamed := logged.Known() && !logged.Passing
	mayWait := !blamed && !s.accountTokenLost()
	f, starting := s.connecting(s.runningSince().Add(max(s.ConnectGrace, leastGrace)), now)
	returning, isReturning := s.reconnecting(now)
	inTunnel := (why.ID == cause.NoTunnelSession || why.ID == cause.NoAnswerThroughTunnel) && (s.Rancher.Imported() || s.Through.OnlyUI)
	switch {
	case starting && !s.Through.Worked && mayWait:
		return f
	case isReturning && mayWait:
		return returning
	case inTunnel && blamed:
		return logged.Support(finding.RancherDisconnected.On(s.rancherRef(), "%s. The agent's log says that %s.", fail, logged.What))
	case inTunnel && s.RolledOut():
		condition := ""
		if s.RancherNotReady() {
			condition = "Ready"
		}
		f = s.tunnelWedged(fail+". The child's API server answers Remora, so the tunnel is stuck, or the agent's pod cannot reach "+
			"that API server, or Rancher has just started or is overloaded.", condition, now).Showing(s.cite(words, 500))
		f.Cause = why.ID
		if why.ID == cause.NoTunnelSession {
			f.Remedy += finding.CheckReplicas
		}
		return f
	case s.Through.OnlyUI && !why.Known():
		return finding.RancherNotReady.On(s.rancherRef(), "kubectl works through Rancher, and the API that Rancher's UI uses does not: %s.",
			s.cite(words, 500)).
			WithRemedy("The agent serves that API once it has listed the child's kinds, so look for an APIService that is down. " +
				"Otherwise restart the agent." + finding.RestartCommand)
	}
	return s.explainNotReady(fail, words, why, now)
}

func (s *Snapshot) disconnected(now time.Time) finding.Finding {
	w := s.workload(now)
	if evidence := wedged(w); evidence != "" && s.RolledOut() {
		return s.tunnelWedged("Rancher says that the cluster is not connected. "+
			"The agent lost its tunnel, and has not tried to connect again.", "Connected", now).Showing(evidence)
	}
	why := w.Logged(tunnelEvent...)
	if f, connecting := s.connecting(s.startedAt().Add(s.ConnectGrace), now); connecting && (!why.Known() || why.Passing) {
		return f
	}
	verified := "objects, URL, CA checksum and features"
	if s.hasOurToken() {
		verified = "objects, URL, token, CA checksum and features"
	}
	f := finding.RancherDisconnected.On(s.rancherRef(),
		"Rancher says that the cluster is not connected. Rancher answers, and the agent's %s are right", verified)
	switch {
	case why.Known():
		f.Message += "; its pod is ready, and its log says that " + why.What + "."
	case !s.RolledOut():
		f.Message += "; its rollout is in progress."
		f.Remedy = "Wait for the agent's pod to start."
	case len(why.Evidence) > 0:
		f.Message += "; its pod is ready, and its log has no error that Remora knows."
	case s.LogErr != nil:
		f.Message += "; its pod is ready, and its log cannot be read."
		f = f.Showing(s.Unread()...)
	default:
		f.Message += "; its pod is ready, and its log has no error."
	}
	return why.Support(f)
}

// applyNoise matches what kubectl prints before the cause: a line for each object, the whole patch, and a file name that is
// new on every try.
var applyNoise = regexp.MustCompile(`(?s)^.*error when \w+ "[^"]*": |\S+/\S+ (unchanged|configured|created)\s`)

func rancherDeployFailing(s *Snapshot, _ time.Time) []finding.Finding {
	deployed := s.Rancher.AgentDeployed()
	if deployed.Status != metav1.ConditionFalse {
		return nil
	}
	words := cmp.Or(applyNoise.ReplaceAllString(deployed.Message, ""), deployed.Reason, "it gives no reason")
	why, cited := cause.Program{}.Explain(cause.Signal{Source: cause.Condition, Text: words}), s.cite(words, 600)
	if !why.Known() {
		why = why.Showing(cited)
	}
	return one(why.Support(finding.RancherDeployFailing.On(s.rancherRef(), "Rancher's own deployment of the agent fails: %s.", cited)))
}
