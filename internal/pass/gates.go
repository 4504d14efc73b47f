package pass

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
)

// standing is what the management cluster says of a Cluster.
type standing struct {
	cluster  capi.Cluster
	link     rancher.Link
	selected bool
}

// gates lists why the cluster is not ours to touch, or not yet. At most one of them stops the check.
func gates(s standing, previous v1alpha1.RancherImportStatus, grace time.Duration, now time.Time) []finding.Finding {
	var findings []finding.Finding
	if f, closed := closedGate(s, previous, grace, now); closed {
		findings = append(findings, f)
	}
	if s.link.Dispute != "" {
		findings = append(findings, finding.LinkDisputed.On(s.cluster.Ref(), "%s. The child was shown to be %s, so that link stands.", s.link.Dispute, previous.RancherCluster))
	}
	switch ref := s.cluster.Ref(); {
	case s.link.Managed:
		findings = append(findings, finding.ManagedByRancher.On(ref, "Rancher provisioned this cluster, so its agent is only reported on."))
	case !s.selected:
		findings = append(findings, finding.NotSelected.On(ref, "Auto-import is not on for this Cluster, so it is diagnosed and never repaired."))
	}
	return findings
}

func closedGate(s standing, previous v1alpha1.RancherImportStatus, grace time.Duration, now time.Time) (finding.Finding, bool) {
	ref, linked := s.cluster.Ref(), s.link.Cluster
	switch {
	case s.cluster.DeletionTimestamp != nil:
		return finding.ClusterDeleting.On(ref, "The Cluster is being deleted."), true
	case s.cluster.Paused:
		return finding.Paused.On(ref, "The Cluster is paused."), true
	case metav1.HasAnnotation(s.cluster.ObjectMeta, rancher.RemovedAnnotation):
		return finding.RemovedFromRancher.On(ref, "The Cluster has the annotation `imported`, which means that it was removed from Rancher and is not to be imported again."), true
	case s.link.Ambiguity != "":
		return finding.AmbiguousLink.On(ref, "%s, so it is not known where the agent belongs.", s.link.Ambiguity), true
	case linked == nil && previous.RancherCluster != "" || linked != nil && linked.DeletionTimestamp != nil:
		return finding.RemovedFromRancher.On(ref, "Rancher cluster %s is deleted, being deleted, or no longer linked to the Cluster.", previous.RancherCluster), true
	case linked != nil && (linked.Name == "local" || linked.Spec.Internal):
		return finding.LocalCluster.On(ref, "Rancher cluster %s is the management cluster itself.", linked.Name), true
	case !s.cluster.ControlPlaneReady:
		return finding.ControlPlaneNotReady.On(ref, "The control plane is not available."), true
	case linked == nil:
		return finding.AwaitingImport.On(ref, "No Rancher cluster is linked to the Cluster yet."), true
	}
	end := slices.MaxFunc([]time.Time{linked.CreationTimestamp.Time, s.cluster.ControlPlaneReadyTime}, time.Time.Compare).Add(grace)
	if firstImport(linked) && now.Before(end) {
		return finding.AwaitingImport.On(ref, "The first import as %s is within --import-grace.", linked.Name).
			WithRemedy("Nothing to do. If Rancher has not deployed its agent by then, Remora steps in.").Until(end), true
	}
	return finding.Finding{}, false
}

// firstImport ends for good with Rancher's first deploy, although a later one may fail.
func firstImport(cluster *rancherv3.Cluster) bool {
	return cluster.AgentDeployed().Status != metav1.ConditionTrue && cluster.Status.AgentImage == ""
}

func stopped(findings []finding.Finding) bool {
	return slices.ContainsFunc(findings, func(f finding.Finding) bool { return finding.Of(f.Reason).Stops })
}
