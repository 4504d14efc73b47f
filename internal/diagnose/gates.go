package diagnose

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/timeutil"
)

// Gates lists why the target is not ours to touch, or not yet. At most one of them stops the check.
func (s *Snapshot) Gates() []finding.Finding {
	var findings []finding.Finding
	r := s.Registration
	if f, closed := s.closedGate(); closed {
		findings = append(findings, f)
	}
	if r.Link.Dispute != "" {
		findings = append(findings,
			finding.LinkDisputed.On(r.Ref, "%s. The child was shown to be %s, so that link stands.", r.Link.Dispute, s.LastLinked))
	}
	switch {
	case r.Link.Managed:
		findings = append(findings,
			finding.ManagedByRancher.On(r.Ref, "Rancher provisioned this cluster, so its agent is only reported on."))
	case !r.Selected:
		findings = append(findings,
			finding.NotSelected.On(r.Ref, "Auto-import is not on for this Cluster, so it is diagnosed and never repaired."))
	}
	return findings
}

func (s *Snapshot) closedGate() (finding.Finding, bool) {
	ref, link, cluster := s.Registration.Ref, s.Registration.Link, s.Registration.Cluster
	linked, owned := link.Cluster, cluster != nil
	switch {
	case owned && cluster.DeletionTimestamp != nil:
		return finding.ClusterDeleting.On(ref, "The Cluster is being deleted."), true
	case s.Registration.Refusal.Reason != "":
		return refused(s.Registration), true
	case s.Registration.Paused:
		return finding.Paused.On(ref, "%s is paused.", ref), true
	case owned && metav1.HasAnnotation(cluster.ObjectMeta, rancher.RemovedAnnotation):
		return s.annotatedAsRemoved(), true
	case s.Registration.Unreadable != nil:
		return finding.ObjectUnreadable.On("", "%v.", s.Registration.Unreadable), true
	case link.Ambiguity != "":
		return finding.AmbiguousLink.On(ref, "%s, so it is not known where the agent belongs.", link.Ambiguity), true
	case linked == nil && s.LastLinked != "" || linked != nil && linked.DeletionTimestamp != nil:
		return finding.RemovedFromRancher.On(ref, "Rancher cluster %s is deleted, being deleted, or no longer linked to the Cluster.",
			s.LastLinked), true
	case linked != nil && rancher.Local(linked):
		return finding.LocalCluster.On(ref, "Rancher cluster %s is the management cluster itself.", linked.Name), true
	case owned && !cluster.ControlPlaneReady:
		return s.controlPlaneGate(), true
	case linked == nil:
		return s.unlinked(), true
	}
	if end := s.importPossibleSince().Add(s.ImportGrace); firstImport(linked) && s.Time.Before(end) {
		return finding.AwaitingImport.On(ref, "The first import as %s is within --import-grace.", linked.Name).
			WithRemedy("Nothing to do. If Rancher has not deployed its agent by then, Remora steps in.").Until(end), true
	}
	return finding.Finding{}, false
}

// unlinked waits for Turtles to create the Rancher cluster.
func (s *Snapshot) unlinked() finding.Finding {
	r := s.Registration
	waiting := finding.AwaitingImport.On(r.Ref, "No Rancher cluster is linked to the Cluster yet.")
	if !r.Selected || r.Cluster == nil {
		return waiting
	}
	// The input keeps the wait before the selection from counting.
	waiting = waiting.From("selected")
	selected := s.Memory.Since(waiting, s.Time)
	// A label is old also when a cluster is imported again. So only a command that has no memory goes by the label.
	if s.Outside && len(s.Memory.Began) == 0 && !r.SelectedBy.IsZero() {
		selected = r.SelectedBy
	}
	// A Cluster that was moved here has had its control plane for longer than Turtles has seen it.
	since := timeutil.Latest(selected, r.Cluster.CreationTimestamp.Time, r.Cluster.ControlPlaneReadyTime)
	if end := since.Add(s.StuckAfter); s.Time.Before(end) && !s.Memory.Stood(finding.ImportNotStarted) {
		return waiting.Until(end)
	}
	return finding.ImportNotStarted.On(r.Ref,
		"The Cluster has been selected and has had a control plane for --stuck-after, and no Rancher cluster is linked to it.")
}

// annotatedAsRemoved tells a removal from an annotation that keeps Turtles from a first import, as one copied from another Cluster does.
func (s *Snapshot) annotatedAsRemoved() finding.Finding {
	r, linked := s.Registration, s.Registration.Link.Cluster
	removed := finding.RemovedFromRancher.On(r.Ref,
		"The Cluster has the annotation `imported`, which means that it was removed from Rancher and is not to be imported again.")
	if linked == nil || linked.DeletionTimestamp != nil || linked.Connected() || !firstImport(linked) || !r.Cluster.ControlPlaneReady {
		return removed
	}
	if end := s.importPossibleSince().Add(s.StuckAfter); s.Time.Before(end) {
		return removed.Until(end)
	}
	return finding.ImportNotStarted.On(r.Ref,
		"Rancher cluster %s stays Pending, and the Cluster has the annotation `imported`, which forbids the import.", linked.Name).
		WithRemedy("To import the cluster, remove the annotation `imported` from the Cluster. " +
			"If it is to stay out of Rancher, delete the Rancher cluster.")
}

// importPossibleSince is when both the linked Rancher cluster and the control plane were there.
func (s *Snapshot) importPossibleSince() time.Time {
	since := s.Registration.Link.Cluster.CreationTimestamp.Time
	if cluster := s.Registration.Cluster; cluster != nil {
		return timeutil.Latest(since, cluster.ControlPlaneReadyTime)
	}
	return since
}

// firstImport ends for good with Rancher's first deploy, although a later one may fail.
func firstImport(cluster *rancherv3.Cluster) bool {
	return cluster.AgentDeployed().Status != metav1.ConditionTrue && cluster.Status.AgentImage == ""
}
