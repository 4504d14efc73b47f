package engine

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/diagnose/agent"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/text"
)

// compareRecord reads Rancher's record live, since the cache has only a digest of it.
func (p pass) compareRecord(ctx context.Context, id, ownCA string) read.Result[agent.Record] {
	result := read.Get[rancherv3.Cluster](ctx, p.Management.Live, "", id)
	cluster, ok := result.Found()
	if !ok {
		return read.Failed[agent.Record](cmp.Or(result.Err(), ErrOutdated))
	}
	var alike rancherv3.ClusterList
	if err := read.Partly(p.Management.Cache).List(ctx, &alike, client.MatchingFields{rancher.CAIndex: rancher.CADigest(cluster.Status.CACert)}); err != nil {
		return read.Failed[agent.Record](err)
	}
	var others []string
	for i := range alike.Items {
		if other := &alike.Items[i]; other.Name != id {
			name := "Rancher cluster " + other.Name
			if owner, owned := rancher.Owner(other); owned {
				name += " (Cluster " + owner.String() + ")"
			}
			others = append(others, name)
		}
	}
	slices.Sort(others)
	return read.Found(agent.CompareRecord(cluster.Status.CACert, ownCA, text.List(others, 3)))
}
