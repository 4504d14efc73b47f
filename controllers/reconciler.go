package controllers

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/engine"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/report"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/remote"
)

// reconciler runs a pass for each target in the queue.
type reconciler struct {
	Options

	cache     *management.Cache
	engine    *engine.Engine
	children  *remote.Pool
	queue     priorityqueue.PriorityQueue[reconcile.Request]
	announcer *report.Announcer
	metrics   *report.Metrics
	// failing has the keys of the clusters whose last pass gave no verdict.
	failing sync.Map
	// unchecked has the keys of the clusters that existed when this manager began to lead, until their first pass has ended.
	unchecked sync.Map
	rests     rests

	overlaps overlaps
	// leading is true once this process makes passes.
	leading atomic.Bool

	loader loader
	// synced is closed once the cache is filled.
	synced chan struct{}
	// firstRenewal is closed when that has been tried, so that no status names a Lease that is yet to be made.
	firstRenewal chan struct{}
	// policyEvents has a value once a policy has been created or deleted.
	policyEvents chan struct{}
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("Cluster", klog.KRef(key.Namespace, key.Name)))

	select {
	case <-r.firstRenewal:
	case <-ctx.Done():
		return reconcile.Result{}, nil
	}

	if left := r.rests.left(key); left > 0 {
		return reconcile.Result{RequeueAfter: left, Priority: new(priorityChange)}, nil
	}
	r.rests.end(key)

	t, marks, err := target.Find(ctx, r.engine.Management, target.Pool{Pool: r.children}, key)
	switch {
	case err != nil:
		return reconcile.Result{}, err
	case t == nil:
		r.forget(key)
		return reconcile.Result{}, nil
	case r.WatchFilter != "" && marks[clusterv1.WatchLabel] != r.WatchFilter:
		r.forget(key)
		return reconcile.Result{}, r.disown(ctx, key)
	}
	if cluster, ok := t.(target.Cluster); ok {
		if err := cluster.Displace(ctx); err != nil {
			return reconcile.Result{}, err
		}
	}

	result, err := r.pass(ctx, t)
	switch {
	case ctx.Err() != nil:
		if err != nil && !onlyOf(err, isCanceled) { // The results of a repair are stored also while the manager stops.
			log.FromContext(ctx).Error(err, "A pass failed while the manager was stopping")
		}
		return reconcile.Result{}, nil
	case errors.Is(err, remote.ErrConnecting):
		return reconcile.Result{}, nil // The pool queues the cluster when it knows more.
	case onlyOf(err, isOutdated):
		log.FromContext(ctx).Info("The pass is repeated, because something changed meanwhile", "cause", err.Error())
		return reconcile.Result{Requeue: true}, nil // This is the only way to back off without an error.
	case err != nil:
		r.failing.Store(key, nil)
		r.unchecked.Delete(key)
		return reconcile.Result{}, err
	}
	r.failing.Delete(key)
	r.unchecked.Delete(key)
	routine := routineWait(time.Now(), r.VerifyInterval, rand.Float64())
	wait := time.Until(result.RecheckAt)
	if !result.RecheckAt.IsZero() && wait < routine {
		return reconcile.Result{RequeueAfter: max(wait, time.Millisecond), Priority: new(priorityChange)}, nil
	}
	return reconcile.Result{RequeueAfter: routine, Priority: new(priorityRoutine)}, nil
}

// onlyOf reports whether err, and each error that is joined into err, is of one class.
// A failed write of the status comes joined to the error that stopped the repair, and must not pass for that error.
func onlyOf(err error, class func(error) bool) bool {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		return !slices.ContainsFunc(joined.Unwrap(), func(part error) bool { return !onlyOf(part, class) })
	}
	return err != nil && class(err)
}

func isCanceled(err error) bool { return errors.Is(err, context.Canceled) }

func isOutdated(err error) bool {
	return errors.Is(err, engine.ErrOutdated) || errors.Is(err, target.ErrReplaced) || apierrors.IsConflict(err)
}

// routineWait ends in the last fifth of the interval, so that the passes spread out and no pass is late.
// Passes are due in groups, because a pass that wakes an idle process costs much more CPU.
func routineWait(now time.Time, interval time.Duration, random float64) time.Duration {
	const groups = 24
	step := interval / 5 / groups
	return now.Add(interval - step*time.Duration(random*groups)).Truncate(step).Sub(now)
}

func (r *reconciler) pass(ctx context.Context, t target.Target) (engine.Result, error) {
	key, started := t.Key(), time.Now()
	overlaps := r.overlaps.findings(key, r.Lease, started)
	result, err := r.engine.Pass(ctx, t, engine.Caller{
		Mode: engine.Act, Name: "manager", Hurried: true, Lease: r.Lease.String(), Findings: overlaps,
		Stored: func(ctx context.Context, before v1alpha1.RancherImportStatus, after *v1alpha1.RancherImport) {
			r.announcer.Announce(ctx, before, after)
			r.metrics.Stored(key, before, after.Status, time.Now())
		},
	})
	if result.Taken != nil {
		r.rests.begin(ctx, key, restAfter(result, time.Since(started), time.Now()), result.Store)
	}
	switch {
	case read.AsUnreadable(err) != nil: // Its RancherImport can take no verdict, and the last one no longer holds.
		r.metrics.Stored(key, v1alpha1.RancherImportStatus{}, v1alpha1.RancherImportStatus{}, time.Now())
	case err != nil:
		r.metrics.Failed(key, time.Now())
	case !result.Covered:
		r.forget(key)
	default:
		r.metrics.Verified(key, time.Now())
	}
	return result, err
}

func (r *reconciler) forget(cluster client.ObjectKey) {
	r.children.Drop(cluster)
	r.engine.Observer.Meter.Forget(cluster)
	r.metrics.Forget(cluster)
	r.overlaps.forget(cluster)
	r.failing.Delete(cluster)
	r.unchecked.Delete(cluster)
}
