package observe

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/timeutil"
)

// selectedBy is the latest time at which a Cluster can have been selected, or zero.
// It reads live, since the cache keeps no managed fields.
func (o *Observer) selectedBy(ctx context.Context, c *capi.Cluster) time.Time {
	cluster, namespace := c.Version.NewCluster(), &corev1.Namespace{}
	live := read.Partly(o.management.Live)
	if live.Get(ctx, c.Key(), cluster) != nil {
		return time.Time{}
	}
	if _, own := cluster.GetLabels()[capi.AutoImportLabel]; own {
		return lastWrite(cluster, capi.AutoImportLabel)
	}
	if live.Get(ctx, client.ObjectKey{Name: c.Namespace}, namespace) != nil {
		return time.Time{}
	}
	// Any write to the Cluster may have removed a label that outranked the namespace's.
	labelled := lastWrite(namespace, capi.AutoImportLabel)
	if labelled.IsZero() {
		return labelled
	}
	return timeutil.Latest(labelled, lastWrite(cluster, ""))
}

// lastWrite is the latest write by a manager of a field whose name starts so. Writes of the status do not count.
func lastWrite(obj client.Object, field string) time.Time {
	_, at := change.LastWrite(obj, func(e change.Entry) bool { return e.Subresource == "" && change.Owns(e, `"f:`+field) })
	return at.Time
}
