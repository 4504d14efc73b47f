package engine

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/diagnose/agent"
	"github.com/remora/remora/internal/diagnose/fleet"
	"github.com/remora/remora/internal/diagnose/machines"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/rancher"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=management.cattle.io,resources=clusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=management.cattle.io,resources=clusterregistrationtokens;features;settings,verbs=list;watch
// +kubebuilder:rbac:groups=provisioning.cattle.io,resources=clusters,verbs=list;watch
// +kubebuilder:rbac:groups=addons.cluster.x-k8s.io,resources=rancherimportpolicies,verbs=list;watch

// Kinds lists what passes read from the cache. Without a version of Cluster API it lists what
// a pass over a target.ByHand reads.
func Kinds(version capi.Version) []management.Kind {
	all := func(ctx context.Context, cache client.Reader, _ client.Object) []client.ObjectKey {
		return Clusters(ctx, cache, version)
	}
	allIf := func(names []string) func(context.Context, client.Reader, client.Object) []client.ObjectKey {
		return func(ctx context.Context, cache client.Reader, obj client.Object) []client.ObjectKey {
			if !slices.Contains(names, obj.GetName()) {
				return nil
			}
			return all(ctx, cache, obj)
		}
	}
	kinds := []management.Kind{
		{
			Object:  &rancherv3.Cluster{},
			Indexes: map[string]client.IndexerFunc{rancher.OwnerIndex: indexOwner, rancher.CAIndex: indexCA},
			Trim:    trimRancherCluster,
			Clusters: func(ctx context.Context, cache client.Reader, obj client.Object) []client.ObjectKey {
				owner, _ := rancher.Owner(obj) // A deleted one is no longer in the cache.
				return append(rancher.Claimants(ctx, cache, obj.GetName()), owner)
			},
			Urgent: func(obj client.Object) bool { c, ok := obj.(*rancherv3.Cluster); return ok && !c.Connected() },
		},
		{
			Object: &rancherv3.ClusterRegistrationToken{},
			Trim:   trimMarks,
			Clusters: func(ctx context.Context, cache client.Reader, obj client.Object) []client.ObjectKey {
				return rancher.Claimants(ctx, cache, obj.GetNamespace())
			},
		},
		{Object: &rancherv3.Setting{}, Trim: trimMarks, Clusters: allIf(rancher.SettingNames)},
		{
			Object: &corev1.Namespace{},
			Trim:   func(obj client.Object) { obj.SetAnnotations(nil) },
			Clusters: func(ctx context.Context, cache client.Reader, obj client.Object) []client.ObjectKey {
				return Clusters(ctx, cache, version, client.InNamespace(obj.GetName()))
			},
		},
		{Object: &rancherv3.Feature{}, Optional: true, Trim: trimMarks, Clusters: allIf(rancher.FeatureNames)},
		{Object: &v1alpha1.RancherImportPolicy{}, Optional: true, Clusters: all},
		fleet.Kind,
	}
	if version == "" {
		return kinds
	}
	return append(kinds,
		management.Kind{Object: version.NewCluster(), Sharded: true, Trim: capi.Trim, Clusters: management.Itself},
		machines.Kind(version),
		management.Kind{
			Object:   &rancherv3.ProvisioningCluster{},
			Optional: true,
			Indexes:  map[string]client.IndexerFunc{rancher.ClaimIndex: indexClaim},
			Trim:     trimMarks,
			Clusters: func(ctx context.Context, cache client.Reader, obj client.Object) []client.ObjectKey {
				return append(rancher.Claimants(ctx, cache, indexClaim(obj)[0]), rancher.MayProvision(obj)...)
			},
		},
	)
}

// Clusters lists the Clusters in a management.Cache that is read Unchecked.
func Clusters(ctx context.Context, cache client.Reader, version capi.Version, opts ...client.ListOption) []client.ObjectKey {
	var keys []client.ObjectKey
	list := version.NewClusterList()
	// That fails only for a namespace that it does not hold, which then has none of our Clusters.
	if cache.List(ctx, list, append(opts, client.UnsafeDisableDeepCopy)...) == nil {
		_ = meta.EachListItem(list, func(item runtime.Object) error {
			if obj, ok := item.(client.Object); ok {
				keys = append(keys, client.ObjectKeyFromObject(obj))
			}
			return nil
		})
	}
	return keys
}

func indexOwner(obj client.Object) []string {
	if owner, ok := rancher.Owner(obj); ok {
		return []string{owner.String()}
	}
	return nil
}

func indexCA(obj client.Object) []string {
	cluster, _ := obj.(*rancherv3.Cluster)
	return []string{rancher.CADigest(cluster.Status.CACert)}
}

func indexClaim(obj client.Object) []string {
	provisioning, _ := obj.(*rancherv3.ProvisioningCluster)
	return []string{provisioning.Status.ClusterName}
}

func trimMarks(obj client.Object) {
	obj.SetLabels(nil)
	obj.SetAnnotations(nil)
}

func trimRancherCluster(obj client.Object) {
	cluster, _ := obj.(*rancherv3.Cluster)
	cluster.Status.Conditions = slices.Clone(slices.DeleteFunc(cluster.Status.Conditions, func(c rancherv3.Condition) bool {
		return !slices.Contains([]string{"Connected", "AgentDeployed", "PreBootstrapped", "Ready"}, c.Type) && !agent.BlamesWebhook(c)
	}))
	cluster.Status.CACert = rancher.CADigest(cluster.Status.CACert)
	// Rancher keeps whole documents in these.
	maps.DeleteFunc(cluster.Annotations, func(_, value string) bool { return len(value) > 256 })
}
