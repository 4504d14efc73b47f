package controllers

import (
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/remora/remora/internal/engine"
	"github.com/remora/remora/internal/repair"
)

// maxRest is the longest time for which a cluster gets no pass after a repair.
const maxRest = 10 * time.Second

// restPeriod is the time after a step in which its cluster leaves the workers and the API server to damaged clusters.
type restPeriod struct {
	until time.Time
	// store, if set, is the step's engine.Result.Store.
	store func() error
}

// restAfter is the length of the rest after a step whose pass took that long. A slow step means that many damaged clusters wait.
func restAfter(result engine.Result, took time.Duration, now time.Time) time.Duration {
	switch {
	case repair.Contested(result.Status.Repairs, now):
		return maxRest // Each restore costs Rancher a download.
	case result.Complete:
		return min(3*took, maxRest)
	}
	return 0
}

// rests has the rest of each cluster that was just repaired.
type rests struct{ byCluster sync.Map }

// begin ends the rest at once if the manager is stopping, since the cluster gets no further turn.
func (r *rests) begin(ctx context.Context, cluster client.ObjectKey, length time.Duration, store func() error) error {
	if store != nil {
		// The cluster's next turn stores the results, unless too many damaged clusters go first. That turn gets the error.
		store = sync.OnceValue(store)
		time.AfterFunc(maxRest, func() { _ = store() })
	}
	r.byCluster.Store(cluster, restPeriod{time.Now().Add(length), store})
	if ctx.Err() != nil {
		return r.end(cluster)
	}
	return nil
}

// left is not positive unless the cluster rests.
func (r *rests) left(cluster client.ObjectKey) time.Duration {
	value, _ := r.byCluster.Load(cluster)
	current, _ := value.(restPeriod)
	return time.Until(current.until)
}

// end returns when the results of the step are stored.
func (r *rests) end(cluster client.ObjectKey) error {
	value, _ := r.byCluster.LoadAndDelete(cluster)
	if ended, _ := value.(restPeriod); ended.store != nil {
		return ended.store()
	}
	return nil
}

// Start implements manager.Runnable. It ends all rests when the manager stops.
func (r *rests) Start(ctx context.Context) error {
	<-ctx.Done()
	var ends sync.WaitGroup
	for key := range r.byCluster.Range {
		cluster, _ := key.(client.ObjectKey)
		ends.Go(func() {
			if err := r.end(cluster); err != nil {
				log.FromContext(ctx).Error(err, "The results of a repair were not stored", "Cluster", klog.KRef(cluster.Namespace, cluster.Name))
			}
		})
	}
	ends.Wait()
	return nil
}
