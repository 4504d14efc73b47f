package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
)

// Check lists what is wrong with the Fleet agent.
func Check(s *Snapshot, now time.Time) finding.Verdict {
	var v finding.Verdict
	switch {
	case s.Workload.Absent():
		v.Undecided = "It is not deployed."
	case !s.checkingIn(now):
		v.Undecided = "It was deployed less than --stuck-after ago, and has yet to check in."
	}
	ownerConflict(s, &v)
	agentMissing(s, &v, now)
	if !backOffAlone(s, &v, now) {
		agentOverdue(s, &v, now)
		agentNotRunning(s, &v, now)
		spareRedeploy(s, &v, now)
	}
	releaseStuck(s, &v, now)
	for i, f := range v.Findings {
		if f.ReportedOnly || f.Is(finding.FleetReleaseStuck, finding.FleetOwnerConflict, finding.FleetAgentNotRunning) {
			continue
		}
		if obstacle := s.redeployObstacle(now); obstacle != "" {
			v.Findings[i] = f.ReportOnly(obstacle + " " + f.Remedy)
		}
	}
	agentOutdated(s, &v)
	if s.Err() != nil {
		v.Undecided = "Something could not be read: see CheckIncomplete."
	}
	if err := cmp.Or(s.Err(), s.EventsErr); err != nil {
		v.Add(finding.CheckIncomplete.On(ref(s.Cluster()), "Part of the Fleet agent's check was skipped: %v.", err))
	}
	return v
}

// redeployObstacle says why a redeploy would be of no use now, or nothing.
func (s *Snapshot) redeployObstacle(now time.Time) string {
	config, known := s.Config.Found()
	sidecar := s.workload(now).Sidecar()
	switch {
	case sidecar.Known():
		return "A redeploy waits, since " + sidecar.What + "."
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
		return "Fleet has yet to carry out a deploy that it was asked for, so asking again changes nothing. " +
			"Read the Fleet Cluster's conditions and fleet-controller's log first."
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
		if rancher.MadeFleetCluster(c) {
			origin = "Rancher's"
		}
		names = append(names, fmt.Sprintf("%s/%s (%s)", c.Namespace, c.Name, origin))
	}
	v.Add(finding.FleetOwnerConflict.On(ref(s.Cluster()),
		"More than one Fleet Cluster puts its agent in the same namespace of the child, where they replace each other: %s. "+
			"Only the first is checked.", text.List(names, 3)))
}

// agentMissing counts from the first sight of it, unless the check-ins show that it is older.
func agentMissing(s *Snapshot, v *finding.Verdict, now time.Time) {
	if !s.Workload.Absent() {
		return
	}
	f := s.redeployInput(finding.FleetAgentMissing.On(ref(s.Cluster()),
		"Namespace %s of the child has no Deployment or StatefulSet %s, so no bundle is deployed.", s.Namespace(), AgentName))
	silent := !s.awaitsFirstCheckIn() && v.Reached(s.silentAt(), now)
	if !silent && !v.Reached(s.Memory.Since(f, now).Add(s.StuckAfter), now) {
		f = f.As(v1alpha1.SeverityInfo).ReportOnly("Nothing to do yet: Fleet may be deploying it. " +
			"It counts as a fault after --stuck-after.")
	}
	v.Add(f)
}

// agentNotRunning leaves an agent that exits because it cannot register to the finding that says why.
func agentNotRunning(s *Snapshot, v *finding.Verdict, now time.Time) {
	w, ok := s.Workload.Found()
	pods := s.workload(now)
	if !ok || w.Replicas == 0 || !s.Pods.Exists() || finding.Has(v.Findings, finding.FleetRegistrationFailing) {
		return
	}
	look := func(f finding.Finding) finding.Finding {
		return f.WithRemedy(strings.ReplaceAll(f.Remedy, "cattle-fleet-system", pods.Namespace))
	}
	if why := pods.NotRunning(w.Conditions); why.ID == cause.SidecarFails && pods.Started() && now.Before(s.silentAt()) {
		f := finding.FleetAgentNotRunning.On(w.Ref, "The Fleet agent checks in, but has no ready pod: %s.", why.What)
		v.Add(why.Support(f).As(v1alpha1.SeverityWarning))
	} else if why.Known() {
		f := finding.FleetAgentNotRunning.On(w.Ref, "The Fleet agent has no ready pod, so no bundle is deployed: %s.", why.What)
		v.Add(pods.SinceFailure(why.Support(look(f)), s.Memory))
	} else if why, over := pods.Restarting(); why.Known() {
		f := finding.FleetAgentNotRunning.On(w.Ref, "The Fleet agent is ready now, but does not last: %s.", why.What)
		v.Add(why.Support(look(f)).As(v1alpha1.SeverityWarning).Until(over))
	}
}

func agentOverdue(s *Snapshot, v *finding.Verdict, now time.Time) {
	w, ok := s.Workload.Found()
	if !ok {
		return
	}
	overdue, pods := v.Reached(s.overdueAt(w, now), now), s.workload(now)
	attempt := pods.Lines().With(registering...).Last()
	registers := pods.Started() && w.Replicas > 0 && s.unregistered() && (!pods.NotRunning(w.Conditions).Known() || attempt.Text != "")
	var f finding.Finding
	switch {
	case now.Before(s.silentAt()):
		failsSinceStart(s, w, pods, v, now)
		return
	case cmp.Or(s.Config.Err(), s.Credentials.Err(), s.Bootstrap.Err(), s.Pods.Err()) != nil:
		if overdue {
			v.Add(s.silence(w, "the cause could not be read").
				ReportOnly("Its log says why." + finding.InDownstream + pods.LogCommand() + "."))
		}
		return
	case overdue && registers:
		f = registrationFailing(s, w, now)
	case overdue:
		f = agentSilent(s, w, pods)
	// One look cannot tell a new workload from the latest of many, but its log shows that it fails.
	case registers && attempt.Has("Failed to register") && !s.Memory.Repairing():
		f = registrationFailing(s, w, now).As(v1alpha1.SeverityWarning)
	default:
		return
	}
	young := !v.Reached(s.ours(w.Created).Add(s.StuckAfter), now)
	if deploys := s.deploys(now).Recent(now.Add(s.Skew)); young && len(deploys) > 1 {
		f.Message += " Its workload has been made anew " + deploys.Rate() + "."
		f = f.ReportOnly("Find what keeps redeploying it: read the log of container fleet-agentmanagement " +
			"of Deployment cattle-fleet-system/fleet-controller, " +
			"and see whether the Fleet Cluster's spec keeps changing, or two Fleet Clusters lead to this child.")
	} else if young && !f.ReportedOnly {
		f = f.ReportOnly("Its workload is new, and is given --stuck-after. " + f.Remedy)
	}
	v.Add(s.redeployInput(f))
}

// failsSinceStart does not wait for the check-in to be overdue, which takes half an hour by default. It needs a known error.
func failsSinceStart(s *Snapshot, w Workload, pods workload.Snapshot, v *finding.Verdict, now time.Time) {
	due, awaited := s.firstCheckInDue(pods)
	if !awaited || !v.Reached(due, now) {
		return
	}
	pods.LastSuccess = now.Add(s.Skew - time.Minute) // An older error may be from an outage that is over.
	if why := pods.Logged(); why.Known() && !why.Passing && len(why.Evidence) > 0 {
		f := why.Support(s.silence(w, "its new pod logs that "+why.What))
		v.Add(f.As(v1alpha1.SeverityWarning).ReportOnly(why.Remedy).Until(now.Add(time.Minute)))
	}
}

func agentSilent(s *Snapshot, w Workload, pods workload.Snapshot) finding.Finding {
	logged := pods.Logged()
	why := certain(logged)
	switch {
	case w.Replicas == 0:
		return finding.FleetAgentSilent.On(w.Ref, "The Fleet agent has 0 replicas, so no bundle is deployed.").
			ReportOnly("If that was not on purpose, scale it up.")
	case logged.ID == cause.CredentialsRejected:
		why.What = "the management cluster rejects its credentials (Unauthorized), as it does after a restore of Rancher " +
			"or a move to another workspace"
	case pods.NotRunning(w.Conditions).Known():
		return s.silence(w, "its pod does not run").ReportOnly("See FleetAgentNotRunning.")
	case !pods.Started():
		why = cause.Cause{What: "it has no running pod",
			Remedy: "The Events of the pod or of its namespace say why." + finding.InDownstream + pods.DescribeCommand() + "."}
	case !logged.Known():
		// A sound agent looks like this until its next check-in, and a redeploy deletes its credentials.
		why = cause.Cause{What: "it is registered and its pod has started, and no known error could be read from its log",
			Remedy: "After an outage, wait for its next check-in. Otherwise compare the clock of its node with that of the child's API " +
				"server, and read its log." + finding.InDownstream + pods.LogCommand() + ". " +
				"It is not known whether a redeploy helps. " + finding.FleetAgentSilent.Remedy}
	}
	return s.report(s.silence(w, why.What), why, logged)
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
