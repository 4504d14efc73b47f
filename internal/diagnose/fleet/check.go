package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/text"
)

// Check lists what is wrong with the Fleet agent.
func Check(s *Snapshot, now time.Time) finding.Verdict {
	v := finding.Verdict{Undecided: !s.checkingIn(now)}
	ownerConflict(s, &v)
	agentMissing(s, &v, now)
	agentOverdue(s, &v, now)
	releaseStuck(s, &v, now)
	for i, f := range v.Findings {
		if obstacle := s.redeployObstacle(); !f.ReportedOnly && !f.Is(finding.FleetReleaseStuck) && !f.Is(finding.FleetOwnerConflict) && obstacle != "" {
			v.Findings[i] = f.ReportOnly(obstacle + " " + f.Remedy)
		}
	}
	if err := s.Err(); err != nil {
		v.Undecided = true
		v.Add(finding.CheckIncomplete.On(ref(s.Cluster()), "Part of the Fleet agent's check was skipped: %v.", err))
	}
	return v
}

// redeployObstacle says why a redeploy would be of no use now, or nothing.
func (s *Snapshot) redeployObstacle() string {
	switch config, known := s.Config.Found(); {
	case !known:
		return ""
	case !config.Routed:
		return "Fleet has no kubeconfig Secret for the child (spec.kubeConfigSecret), so it cannot redeploy the agent until it has one."
	case config.URL == "":
		return "Fleet cannot redeploy the agent until " + config.Source + " has an apiServerURL."
	case !s.Rancher.Connected():
		// Fleet's route for one origin; for the other, the proof that a new agent can reach Rancher.
		return "A redeploy waits until Rancher's tunnel to the child is up."
	case s.redeployPending():
		return "Fleet has yet to carry out a deploy that it was asked for, so asking again changes nothing. Read the Fleet Cluster's conditions and fleet-controller's log first."
	}
	return ""
}

func ownerConflict(s *Snapshot, v *finding.Verdict) {
	rivals := s.rivals()
	if len(rivals) == 0 {
		return
	}
	var names []string
	for _, c := range slices.Concat(s.Clusters[:1], rivals) {
		origin := "the Fleet add-on provider's"
		if MadeByRancher(c) {
			origin = "Rancher's"
		}
		names = append(names, fmt.Sprintf("%s/%s (%s)", c.Namespace, c.Name, origin))
	}
	v.Add(finding.FleetOwnerConflict.On(ref(s.Cluster()),
		"More than one Fleet Cluster puts its agent in the same namespace of the child, where they replace each other: %s. Only the first is checked.", text.List(names, 3)))
}

// agentMissing counts from the first sight of it, unless the check-ins show that it is older.
func agentMissing(s *Snapshot, v *finding.Verdict, now time.Time) {
	if !s.Workload.Absent() {
		return
	}
	f := s.redeployInput(finding.FleetAgentMissing.On(ref(s.Cluster()),
		"Namespace %s of the child has no Deployment or StatefulSet %s, so no bundle is deployed.", s.namespace(), agentName))
	if !v.Reached(s.silentAt(), now) && !v.Reached(s.Memory.Since(f, now).Add(s.StuckAfter), now) {
		f = f.As(v1alpha1.SeverityInfo).ReportOnly("Nothing to do yet: Fleet may be deploying it. It counts as a fault after --stuck-after.")
	}
	v.Add(f)
}

func agentOverdue(s *Snapshot, v *finding.Verdict, now time.Time) {
	w, ok := s.Workload.Found()
	if !ok || !v.Reached(s.overdueAt(w), now) {
		return
	}
	switch pod, _ := s.runningPod(); {
	case cmp.Or(s.Config.Err(), s.Credentials.Err(), s.Bootstrap.Err(), s.Pods.Err()) != nil:
		v.Add(s.silence(w, "the cause could not be read").ReportOnly("Read its log: " + s.logCommand() + "."))
	case pod != nil && w.Replicas > 0 && s.unregistered():
		v.Add(s.redeployInput(registrationFailing(s, w, now)))
	default:
		v.Add(s.redeployInput(agentSilent(s, w)))
	}
}

func agentSilent(s *Snapshot, w Workload) finding.Finding {
	config, _ := s.Config.Found()
	pod, _ := s.runningPod()
	why := s.networkCause(text.URL(config.URL))
	switch {
	case w.Replicas == 0:
		return finding.FleetAgentSilent.On(w.Ref, "The Fleet agent has 0 replicas, so no bundle is deployed.").
			ReportOnly("If that was not on purpose, scale it up.")
	case pod == nil:
		why = cause{"it has no running pod", fmt.Sprintf("See why: kubectl -n %s describe pods -l app=%s, and that namespace's events.", s.namespace(), agentName)}
	case s.logged() == unauthorized:
		why = cause{what: "the management cluster rejects its credentials (Unauthorized), as it does after a restore of Rancher"}
	case why.what == "":
		// A sound agent looks like this until its next check-in, and a redeploy deletes its credentials.
		return s.silence(w, "it is registered and its pod has started, and no known error could be read from its log").
			ReportOnly("After an outage, wait for its next check-in. Otherwise compare the clock of its node with that of the child's API server, and read its log: " + s.logCommand() + ".")
	}
	return why.report(s.silence(w, why.what))
}

func (s *Snapshot) silence(w Workload, why string) finding.Finding {
	since := "since it was deployed"
	if !s.lastSeen().IsZero() {
		since = "since " + s.lastSeen().UTC().Format(time.RFC3339)
	}
	return finding.FleetAgentSilent.On(w.Ref, "The Fleet agent has not checked in %s, so bundles may not be deployed: %s.", since, why)
}

// redeployInput is what a redeploy hands the agent. Nothing that the redeploy itself changes is part of it.
func (s *Snapshot) redeployInput(f finding.Finding) finding.Finding {
	config, _ := s.Config.Found()
	return f.From(string(s.Cluster().UID), config.URL, config.CA)
}
