package controllers

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/remora/remora/internal/engine"
	"github.com/remora/remora/internal/repair"
	"github.com/remora/remora/internal/target"
)

// maxRest is the longest time for which a cluster gets no pass after a repair.
const maxRest = 10 * time.Second

// restPeriod is the time after a step in which its cluster leaves the workers and the API server to damaged clusters.
type restPeriod struct {
	until time.Time
	// store, if set, calls the step's engine.Result.Store once.
	store func()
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
func (r *rests) begin(ctx context.Context, cluster client.ObjectKey, length time.Duration, store func() error) {
	period := restPeriod{until: time.Now().Add(length)}
	if store != nil {
		period.store = sync.OnceFunc(func() {
			// The next pass learns from the objects what was written. A record that has gone needs no results.
			if err := store(); err != nil && !apierrors.IsNotFound(err) && !errors.Is(err, target.ErrReplaced) {
				log.FromContext(ctx).Error(err, "The results of a repair were not stored")
			}
		})
		time.AfterFunc(maxRest, period.store) // The cluster's next turn can come late, behind many damaged clusters.
	}
	r.byCluster.Store(cluster, period)
	if ctx.Err() != nil {
		r.end(cluster)
	}
}

// left is not positive unless the cluster rests.
func (r *rests) left(cluster client.ObjectKey) time.Duration {
	value, _ := r.byCluster.Load(cluster)
	current, _ := value.(restPeriod)
	return time.Until(current.until)
}

// end returns when the results of the step are stored.
func (r *rests) end(cluster client.ObjectKey) {
	value, _ := r.byCluster.LoadAndDelete(cluster)
	if ended, _ := value.(restPeriod); ended.store != nil {
		ended.store()
	}
}

// Start implements manager.Runnable. It ends all rests when the manager stops.
func (r *rests) Start(ctx context.Context) error {
	<-ctx.Done()
	var ends sync.WaitGroup
	for key := range r.byCluster.Range {
		cluster, _ := key.(client.ObjectKey)
		ends.Go(func() { r.end(cluster) })
	}
	ends.Wait()
	return nil
}
