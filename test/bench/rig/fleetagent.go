package rig

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/upstream"
)

// ImportReal makes a healthy cluster with a real child, and with all that a simulated one has. It is not among the Members.
func (f *Fleet) ImportReal(ctx context.Context) (*lab.Cluster, error) {
	options := lab.ClusterOptions{Namespace: "real", BearerToken: true}
	options.Rancher.Annotations, options.Rancher.Spec.FleetWorkspaceName = turtlesAnnotations, upstream.FleetWorkspace
	c, err := f.Import(ctx, options)
	if err != nil {
		return nil, err
	}
	return c, f.addFleetAgent(ctx, c, func(object client.Object) error { return c.Child.Client.Create(ctx, object) })
}

// addFleetAgent gives a cluster what Remora reads of a healthy Fleet agent, since every pass over a
// real import pays for that. No agent runs, so its check-in is dated ahead to last the run.
func (f *Fleet) addFleetAgent(ctx context.Context, c *lab.Cluster, createInChild func(client.Object) error) error {
	revision := upstream.HelmRevision(upstream.FleetNamespace, upstream.FleetBundleName(c.Rancher.ID), 1, "deployed")
	revision.Data = map[string][]byte{"release": {0}}
	if err := errors.Join(
		f.ensureWorkspace(),
		createInChild(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: upstream.FleetNamespace}}),
		createInChild(upstream.FleetAgent(upstream.FleetNamespace, "v0.14.4", 15*time.Minute)),
		createInChild(revision),
	); err != nil {
		return fmt.Errorf("adding the Fleet agent: %w", err)
	}
	cluster := fleetCluster(c)
	if err := f.Client.Create(ctx, cluster); err != nil {
		return err
	}
	return f.Client.Status().Patch(ctx, cluster, client.RawPatch(types.MergePatchType, fmt.Appendf(nil,
		`{"status":{"agentDeployedGeneration":0,"agent":{"namespace":%q,"lastSeen":%q}}}`,
		upstream.FleetNamespace, time.Now().Add(24*time.Hour).UTC().Format(time.RFC3339))))
}

func fleetCluster(c *lab.Cluster) *unstructured.Unstructured {
	cluster := &unstructured.Unstructured{}
	cluster.SetAPIVersion("fleet.cattle.io/v1alpha1")
	cluster.SetKind("Cluster")
	cluster.SetNamespace(upstream.FleetWorkspace)
	cluster.SetName(c.Rancher.ID)
	cluster.SetLabels(upstream.FleetClusterLabels(c.Rancher.ID))
	return cluster
}
