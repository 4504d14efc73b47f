package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/remote"
)

// +kubebuilder:rbac:groups=fleet.cattle.io,resources=clusters,verbs=get;list;watch;patch

const (
	// rancherClusterLabel is on the Fleet Clusters that Rancher makes.
	rancherClusterLabel = "management.cattle.io/cluster-name"
	// managementLabel tells Fleet not to deploy the agent.
	managementLabel = "fleet.cattle.io/cluster-management"
	// ExternallyManagedAnnotation is on a Rancher cluster whose Fleet Cluster is not Rancher's to make.
	ExternallyManagedAnnotation = "provisioning.cattle.io/externally-managed"

	byRancherCluster = "rancherCluster"
	byCluster        = "cluster"
)

// Kind caches Fleet Clusters. It is not sharded: Rancher puts them in a workspace.
var Kind = management.Kind{
	Object:   &rancherv3.FleetCluster{},
	Optional: true,
	Indexes: map[string]client.IndexerFunc{
		byRancherCluster: func(obj client.Object) []string { return []string{obj.GetLabels()[rancherClusterLabel]} },
		byCluster:        func(obj client.Object) []string { return []string{addonCluster(obj)} },
	},
	Trim: func(obj client.Object) {
		obj.SetLabels(capi.Keep(obj.GetLabels(), rancherClusterLabel, managementLabel))
		obj.SetAnnotations(nil)
		obj.SetFinalizers(nil)
	},
	// Only the first check-in after a deploy is news.
	Routine: func(obj client.Object) {
		if c, _ := obj.(*rancherv3.FleetCluster); !c.Status.Agent.LastSeen.IsZero() {
			c.Status.Agent.LastSeen = metav1.NewTime(time.Unix(0, 0))
		}
	},
	Clusters: func(ctx context.Context, cache client.Reader, obj client.Object) []client.ObjectKey {
		return append(rancher.Claimants(ctx, cache, obj.GetLabels()[rancherClusterLabel]),
			client.ObjectKey{Namespace: obj.GetNamespace(), Name: addonCluster(obj)})
	},
}

// addonCluster names the Cluster beside it for which the add-on provider made a Fleet Cluster, if it did.
func addonCluster(obj client.Object) string {
	c, _ := obj.(*rancherv3.FleetCluster)
	if cmp.Or(c.Spec.KubeConfigSecretNamespace, c.Namespace) != c.Namespace {
		return ""
	}
	for _, owner := range c.OwnerReferences {
		if capi.RefersTo(owner, capi.ClusterKind) {
			return owner.Name
		}
	}
	// Rancher names its kubeconfig Secrets alike, in a workspace where a tenant may create Clusters.
	if name, ok := strings.CutSuffix(c.Spec.KubeConfigSecret, remote.KubeconfigSuffix); ok && c.Labels[rancherClusterLabel] == "" {
		return name
	}
	return ""
}

// Find lists the child's Fleet Clusters, the rightful one first. Anyone can put a label on a Fleet
// Cluster of their own, so Rancher's counts only in the Rancher cluster's workspace, and the add-on
// provider's only beside the Cluster.
func Find(ctx context.Context, cache client.Reader, cluster capi.Cluster, linked *rancherv3.Cluster) ([]*rancherv3.FleetCluster, error) {
	list := func(namespace string, match client.MatchingFields) (found []*rancherv3.FleetCluster, _ error) {
		if namespace == "" {
			return nil, nil
		}
		var all rancherv3.FleetClusterList
		if err := read.Partly(cache).List(ctx, &all, client.InNamespace(namespace), match); err != nil && !meta.IsNoMatchError(err) {
			return nil, &read.Error{Subject: "the Fleet Clusters", Err: err}
		}
		for i := range all.Items {
			if all.Items[i].DeletionTimestamp == nil {
				found = append(found, &all.Items[i])
			}
		}
		slices.SortFunc(found, func(a, b *rancherv3.FleetCluster) int {
			return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
		})
		return found, nil
	}
	ranchers, err := list(linked.Spec.FleetWorkspaceName, client.MatchingFields{byRancherCluster: linked.Name})
	if err != nil {
		return nil, err
	}
	ranchers = slices.DeleteFunc(ranchers, func(c *rancherv3.FleetCluster) bool { return !MadeByRancher(c) })
	addons, err := list(cluster.Namespace, client.MatchingFields{byCluster: cluster.Name})
	if err != nil {
		return nil, err
	}
	// One that an earlier Cluster of this name owned is about to be collected.
	addons = slices.DeleteFunc(addons, func(c *rancherv3.FleetCluster) bool {
		return slices.ContainsFunc(c.OwnerReferences, func(owner metav1.OwnerReference) bool {
			return capi.RefersTo(owner, capi.ClusterKind) && owner.UID != cluster.UID
		})
	})
	if externallyManaged(linked) {
		return append(addons, ranchers...), nil
	}
	return append(ranchers, addons...), nil
}

// Refresh reads the checked Fleet Cluster again, and reports whether it still is the same child's.
func (s *Snapshot) Refresh(ctx context.Context, live client.Reader) (same bool, _ error) {
	was := s.Cluster()
	result := read.Get[rancherv3.FleetCluster](ctx, live, was.Namespace, was.Name)
	is, found := result.Found()
	if !found {
		return false, result.Err()
	}
	s.Clusters = slices.Concat([]*rancherv3.FleetCluster{is}, s.Clusters[1:])
	return is.UID == was.UID && is.DeletionTimestamp == nil && is.Spec.AgentNamespace == was.Spec.AgentNamespace &&
		addonCluster(is) == addonCluster(was) && is.Labels[rancherClusterLabel] == was.Labels[rancherClusterLabel], nil
}

// MadeByRancher tells the two origins apart, for a Fleet Cluster that Find returned.
func MadeByRancher(c *rancherv3.FleetCluster) bool { return addonCluster(c) == "" }

func externallyManaged(linked *rancherv3.Cluster) bool {
	value := linked.Annotations[ExternallyManagedAnnotation]
	return value != "" && !strings.EqualFold(value, "false")
}

func ref(c *rancherv3.FleetCluster) string {
	return "Fleet Cluster " + client.ObjectKeyFromObject(c).String()
}
