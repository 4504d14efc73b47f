package fleet

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/change"
)

// retryAnnotation wakes the agent: it looks at a BundleDeployment whenever an annotation changes.
const retryAnnotation = "remora.addons.cluster.x-k8s.io/retry"

// Plan lists the writes of an action that Check has asked for.
func Plan(s *Snapshot, action v1alpha1.Action, now time.Time) []change.Change {
	if action == v1alpha1.RedeployFleetAgent {
		return change.InManagement(change.Edit(s.Cluster(), func(c *rancherv3.FleetCluster) { c.Spec.RedeployAgentGeneration++ }))
	}
	// Oldest first, so that a reset that is cut short leaves the same finding.
	var changes []change.Change
	history, _ := s.History.Found()
	for _, revision := range history.blocking() {
		changes = append(changes, change.Delete(revision.PartialObjectMetadata))
	}
	if bundle, ok := s.Bundle.Found(); ok {
		changes = append(changes, change.InManagement(change.Edit(bundle, func(b *rancherv3.BundleDeployment) {
			metav1.SetMetaDataAnnotation(&b.ObjectMeta, retryAnnotation, now.UTC().Format(time.RFC3339Nano))
		}))...)
	}
	return changes
}
