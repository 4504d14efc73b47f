package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/target"
)

// A check is named for what it finds. Absent and unreadable objects are not its concern,
// unless they are what it finds.
type check func(s *Snapshot, now time.Time) []finding.Finding

// surroundings is what can stand in an agent's way.
var surroundings = []check{
	childIdentityChanged, cleanupJobs, webhookBlocking, namespaceTerminating, checkIncomplete,
}

// theAgent is what can be wrong with the agent itself.
var theAgent = []check{
	objectsMissing, permissionsChanged, agentScaledDown,
	featuresWrong, credentialsStale, caChecksumMismatch, serviceAccountReplaced,
	agentNotRunning, rancherDeployFailing,
}

// afterwards is only worth asking of an agent that is otherwise right.
var afterwards = []check{rancherDisconnected, redeployPending, agentVersionSkew}

// Blocker returns the reason among the findings that holds every other repair, or nil.
func Blocker(findings []finding.Finding) *finding.Entry {
	for _, entry := range []*finding.Entry{finding.SettingMissing, finding.ChildIdentityChanged, finding.CleanupInProgress, finding.ForeignAgent, finding.ServerURLMismatch} {
		if finding.Has(findings, entry) {
			return entry
		}
	}
	return nil
}

// Check lists what is wrong, causes first. An unread child has no findings.
func Check(s *Snapshot, now time.Time) []finding.Finding {
	if s.Err() != nil {
		return nil
	}
	findings := slices.Concat(HostsRancher(s), SettingMissing(s.Server), agentElsewhere(s, now))
	run := func(checks ...check) {
		for _, check := range checks {
			findings = append(findings, check(s, now)...)
		}
	}
	if finding.Has(findings, finding.ForeignAgent) {
		run(childIdentityChanged, cleanupJobs)
	} else {
		run(surroundings...)
		run(rancherUnavailable)
		if !s.terminating() {
			run(theAgent...)
		}
		if !slices.ContainsFunc(findings, isError) {
			run(afterwards...)
		}
	}
	finding.Sort(findings)
	return s.restrain(findings)
}

func isError(f finding.Finding) bool { return f.Severity == v1alpha1.SeverityError }

// restrain takes away the actions that another finding makes unsafe.
func (s *Snapshot) restrain(findings []finding.Finding) []finding.Finding {
	blocker := Blocker(findings)
	// The agent could be another cluster's, and a repair would then connect it as that one.
	if err := s.TokenOwner.Err(); blocker == nil && err != nil && !errors.Is(err, rancher.ErrNoTokens) {
		blocker = finding.CheckIncomplete
	}
	identity, _ := s.Identify()
	// Someone stopped it, and a repair that cannot be confirmed would hold the brake for others.
	var stopped string
	if d, ok := s.Deployment.Found(); finding.Has(findings, finding.AgentScaledDown) {
		stopped = "it has 0 replicas"
	} else if ok && d.Spec.Paused {
		stopped = "its rollout is paused"
	}
	for i, f := range findings {
		deletes := slices.Contains([]v1alpha1.Action{v1alpha1.UnblockNamespace, v1alpha1.DeleteStuckCleanupJob, v1alpha1.RecreateImmutable}, f.Action)
		switch {
		case f.Action != "" && blocker != nil && !f.Is(blocker):
			findings[i] = f.ReportOnly(fmt.Sprintf("Nothing is repaired while %s stands. %s", blocker.Reason, f.Remedy))
		case f.Action != "" && identity.Verdict == target.Unproven:
			findings[i] = f.ReportOnly(fmt.Sprintf("Nothing is repaired, since this may be the wrong cluster: %s. Check the kubeconfig. If it is right, the repair follows once Rancher shows the cluster as disconnected and no agent is left without its Secret.", identity.Why))
		case stopped != "" && slices.Contains([]v1alpha1.Action{v1alpha1.CorrectAgent, v1alpha1.RequestRancherRedeploy}, f.Action):
			findings[i] = f.ReportOnly(fmt.Sprintf("The agent is not corrected while %s. %s", stopped, f.Remedy))
		case deletes && finding.Has(findings, finding.HostsRancher):
			findings[i] = f.ReportOnly("The child runs its own Rancher, which may be what owns this, so Remora deletes and unblocks nothing there. Look at it by hand.")
		}
	}
	return findings
}

func one(f finding.Finding) []finding.Finding { return []finding.Finding{f} }

func checkIncomplete(s *Snapshot, _ time.Time) []finding.Finding {
	err := cmp.Or(s.TokenOwner.Err(), s.CA.Err(), s.WebhookDeployment.Err(), s.WebhookEndpoints.Err(), s.ReplicaSets.Err(), s.Pods.Err(), s.Finalizing.Err())
	// Rancher is about to create a token, and the import endpoint would refuse a repair until then.
	if err == nil || errors.Is(err, rancher.ErrNoTokens) {
		return nil
	}
	return one(finding.CheckIncomplete.On("", "Part of the agent's check was skipped: %v.", err))
}
