package agent

import (
	"errors"
	"slices"
	"time"

	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
)

// A check is named for what it finds. Absent and unreadable objects are not its concern,
// unless they are what it finds.
type check func(s *Snapshot, now time.Time) []finding.Finding

// surroundings is what can stand in an agent's way.
var surroundings = []check{
	childIdentityChanged, cleanupJobs, webhookBlocking, namespaceTerminating, apiServiceUnavailable, checkIncomplete,
}

// theAgent is what can be wrong with the agent itself.
var theAgent = []check{
	objectsMissing, permissionsChanged, agentScaledDown,
	featuresWrong, credentialsStale, caChecksumMismatch, serviceAccountReplaced, agentSettingsPending,
	agentNotRunning, agentFlapping, rancherDeployFailing,
}

// afterwards is only worth asking of an agent that is otherwise right.
var afterwards = []check{connection, webhookUnreachable, lastAppliedOutdated, redeployPending, agentVersionSkew, agentTokenExpiring}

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
		if !slices.ContainsFunc(findings, finding.Finding.IsError) {
			run(afterwards...)
		}
	}
	finding.Sort(findings)
	return findings
}

func one(f finding.Finding) []finding.Finding { return []finding.Finding{f} }

func checkIncomplete(s *Snapshot, _ time.Time) []finding.Finding {
	for _, err := range []error{
		s.TokenOwner.Err(), s.NameErr, s.WebhookDeployment.Err(), s.WebhookEndpoints.Err(), s.ReplicaSets.Err(), s.Pods.Err(),
		s.Waiting.Err(), s.ControlPlaneTaints.Err(), s.AuthDaemonSet.Err(), s.PriorityClass.Err(), s.Budget.Err(), s.PodTokenAccepted.Err(),
		s.APIServices.Err(), s.AccountTokens.Err(), s.Record.Err(), s.settingsErr(), s.EventsErr,
	} {
		// Rancher is about to create a token, and the import endpoint would refuse a repair until then.
		if err != nil && !errors.Is(err, rancher.ErrNoTokens) {
			return skipped(err)
		}
	}
	return nil
}

func skipped(err error) []finding.Finding {
	return one(finding.CheckIncomplete.On("", "Part of the agent's check was skipped: %v.", err))
}
