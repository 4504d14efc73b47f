package action

import (
	"slices"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/finding"
)

var notRunning = []*finding.Entry{finding.AgentNotRunning, finding.FleetAgentNotRunning}

var retryAgent = &Action{
	Name: "RetryAgent",
	Does: "Deletes a pod of the cluster agent or of Fleet's agent that only waits out the kubelet's back-off, " +
		"after a sign that the cause of its last failure has gone.",
	Repairs: notRunning, Harmless: notRunning, OnlyCause: cause.BackOffOutlastsCause,
	// A policy that denies one of these was written to keep Remora from replacing the agent's pod.
	DeniedWith: []v1alpha1.Action{v1alpha1.CorrectAgent, v1alpha1.RestartAgent},
	Paced:      true, NeedsAgent: true, Guard: guardRetry,

	Plan: func(d *diagnose.Diagnosis, t Task) (changes []change.Change) {
		if t.has(finding.AgentNotRunning) {
			changes = append(changes, change.Delete(d.Agent.WaitingPod(d.Time)))
		}
		if t.has(finding.FleetAgentNotRunning) {
			changes = append(changes, change.Delete(d.Fleet.WaitingPod(d.Time)))
		}
		return changes
	},
	// The finding goes with the pod, whether or not the next pod works.
	Progress: func(d *diagnose.Diagnosis, r v1alpha1.Repair) Progress {
		switch progress := setsInMotion(d, r); {
		case progress != Done:
			return progress
		case finding.Has(d.Findings, finding.Of(r.Reason)):
			return Ineffective
		case r.Reason == finding.FleetAgentNotRunning.Reason && !d.Fleet.CheckedInSince(r.Time.Time):
			return Awaited
		}
		return Done
	},
}

// guardRetry holds the retry of a cluster agent that has a fault of its own, with which a new pod would fail too.
func guardRetry(d *diagnose.Diagnosis) (v1alpha1.Hold, string) {
	waits := slices.IndexFunc(d.Findings, func(f finding.Finding) bool { return f.Is(finding.AgentNotRunning) && f.Action != "" })
	for _, f := range d.Findings[:max(waits, 0)] { // Causes come first.
		if f.IsError() && finding.Of(f.Reason).Area == finding.ClusterAgent {
			return v1alpha1.HeldByFinding, "No pod is deleted while " + string(f.Reason) + " stands."
		}
	}
	return "", ""
}
