package fleet

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/remora/remora/internal/finding"
)

// toSettle is how long a redeploy of a sound agent may take.
const toSettle = time.Minute

var agentFaults = []*finding.Entry{finding.FleetAgentNotRunning, finding.FleetRegistrationFailing, finding.FleetAgentSilent}

// spareRedeploy takes back the Errors about a sound agent that Fleet has just deployed again. Fleet clears the last
// check-in, and replaces the agent's account and credentials, so for a moment pods are refused or crash.
func spareRedeploy(s *Snapshot, v *finding.Verdict, now time.Time) {
	w, exists := s.Workload.Found()
	if !exists || s.Memory.Stood(agentFaults...) {
		return
	}
	rolledOut := w.Created
	for _, c := range w.Conditions {
		if c.Type == appsv1.DeploymentProgressing && c.Reason != "ProgressDeadlineExceeded" && c.LastUpdateTime.After(rolledOut) {
			rolledOut = c.LastUpdateTime.Time
		}
	}
	passing := func(f finding.Finding) bool { return f.IsError() && f.Is(agentFaults...) }
	again := len(s.deploys(now).Recent(now.Add(s.Skew))) > 1
	if !again && slices.ContainsFunc(v.Findings, passing) && !v.Reached(s.ours(rolledOut).Add(min(toSettle, s.StuckAfter)), now) {
		v.Findings, v.Undecided = slices.DeleteFunc(v.Findings, passing), "Fleet has just deployed it again."
	}
}
