package agent

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
)

// NeedsManifest reports whether Plan needs the import manifest for these findings.
func NeedsManifest(s *Snapshot, findings []finding.Finding) bool {
	return slices.ContainsFunc(findings, func(f finding.Finding) bool {
		switch f.Action {
		case v1alpha1.RestoreObjects:
			return !f.Is(finding.FeaturesMissing)
		case v1alpha1.CorrectAgent:
			return f.Is(finding.CredentialsStale) && s.credentialsRefused()
		default:
			return f.Action == v1alpha1.RepointAgent || f.Action == v1alpha1.RestorePermissions || f.Action == v1alpha1.RecreateImmutable
		}
	})
}

// OwesRedeploy reports whether the action leaves an agent that lacks what only Rancher can give it.
func OwesRedeploy(s *Snapshot, action v1alpha1.Action) bool {
	return action == v1alpha1.RepointAgent || action == v1alpha1.RestoreObjects && s.Deployment.Absent()
}

// Plan lists the writes that repair findings of this snapshot, which all have the same action.
// AdoptRebuiltCluster has none: it changes only what Remora records.
func Plan(s *Snapshot, findings []finding.Finding, manifest *rancher.Manifest, now time.Time) []change.Change {
	switch findings[0].Action {
	case v1alpha1.RestoreObjects:
		return s.restore(findings, manifest)
	case v1alpha1.UnblockNamespace:
		return s.unblock(findings)
	case v1alpha1.CorrectAgent:
		return s.correct(findings, manifest, now)
	case v1alpha1.RepointAgent:
		return s.repoint(manifest, now)
	case v1alpha1.RestorePermissions, v1alpha1.RecreateImmutable:
		return s.restorePermissions(findings, manifest)
	case v1alpha1.ScaleUpAgent:
		d, _ := s.Deployment.Found()
		return change.Edit(d, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(1)) })
	case v1alpha1.RequestRancherRedeploy:
		return change.InManagement(change.Edit(s.Rancher, func(c *rancherv3.Cluster) {
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, rancher.ForceDeployAnnotation, "true")
		}))
	case v1alpha1.DeleteStuckCleanupJob:
		_, stuck := s.cleanups(now)
		var changes []change.Change
		for _, job := range stuck {
			changes = append(changes, change.Delete(job))
		}
		return changes
	default:
		return nil
	}
}

// restorePermissions adds what is lacking, and keeps whatever was added by hand.
func (s *Snapshot) restorePermissions(findings []finding.Finding, manifest *rancher.Manifest) []change.Change {
	var changes []change.Change
	for _, slot := range s.slots() {
		if !slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Object == read.Ref(slot.blank) }) {
			continue
		}
		switch live := slot.live.(type) {
		case *rbacv1.ClusterRole:
			changes = append(changes, change.Edit(live, func(role *rbacv1.ClusterRole) { role.Rules = append(role.Rules, everything...) })...)
		case *rbacv1.ClusterRoleBinding:
			if findings[0].Action == v1alpha1.RecreateImmutable {
				changes = append(changes, change.Delete(live), change.Create(manifest.Like(live)))
				continue
			}
			changes = append(changes, change.Edit(live, func(b *rbacv1.ClusterRoleBinding) { b.Subjects = append(b.Subjects, agentSubject) })...)
		default:
			changes = append(changes, change.Create(manifest.Like(slot.blank)))
		}
	}
	return changes
}
