package controllers

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-api/util/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/pass"
	"github.com/remora/remora/internal/repair"
	"github.com/remora/remora/internal/report"
	"github.com/remora/remora/remote"
)

// +kubebuilder:rbac:groups=addons.cluster.x-k8s.io,resources=rancherimports,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=addons.cluster.x-k8s.io,resources=rancherimports/status,verbs=update
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const maxSentBack = 10 * time.Second

// reconciler runs a pass for each Cluster that is rung for, and stores what it finds.
type reconciler struct {
	Options

	runner    *pass.Runner
	version   capi.Version
	queue     queue
	announcer *report.Announcer
	metrics   *report.Metrics
	// outdated paces the tries at a repair that a lagging cache keeps from running. Each costs a download.
	outdated workqueue.TypedRateLimiter[client.ObjectKey]
	// unsaved has the RancherImports of passes that yielded. Their repairs are stored as Started, which is enough after a crash.
	unsaved sync.Map
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("Cluster", klog.KRef(key.Namespace, key.Name)))

	obj := r.version.NewCluster()
	err := r.runner.Cache.Get(ctx, key, obj)
	if apierrors.IsNotFound(err) || err == nil && r.WatchFilter != "" && !labels.HasWatchLabel(obj, r.WatchFilter) {
		r.forget(key)
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	recheckAt, err := r.verify(ctx, capi.View(obj))
	if err != nil {
		r.metrics.Failed(key, time.Now())
	}
	switch {
	case errors.Is(err, remote.ErrConnecting) || ctx.Err() != nil:
		return reconcile.Result{}, nil // The pool rings when it knows more.
	case errors.Is(err, pass.ErrOutdated) || apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: r.outdated.When(key)}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	r.outdated.Forget(key)
	// Spread over the last fifth of the interval, clusters drift apart and none is late.
	routine := wait.Jitter(r.VerifyInterval*4/5, 0.25)
	if wait := time.Until(recheckAt); !recheckAt.IsZero() && wait < routine {
		return reconcile.Result{RequeueAfter: max(wait, time.Millisecond), Priority: new(priorityChange)}, nil
	}
	return reconcile.Result{RequeueAfter: routine, Priority: new(priorityRoutine)}, nil
}

// verify returns when the Cluster needs its next look, or zero.
func (r *reconciler) verify(ctx context.Context, cluster capi.Cluster) (time.Time, error) {
	record, err := report.Open(ctx, r.runner.Live, cluster)
	if err != nil {
		return time.Time{}, err
	}
	key, known := cluster.Key(), record.Object.Status
	value, _ := r.unsaved.Load(key)
	if newer, ok := value.(*v1alpha1.RancherImport); ok && newer.ResourceVersion == record.Object.ResourceVersion {
		known = newer.Status
	}
	announce := func(obj *v1alpha1.RancherImport) {
		r.announcer.Announce(ctx, known, obj)
		r.metrics.Stored(key, known, obj.Status, time.Now())
		known = obj.Status
	}
	save := func(ctx context.Context, status v1alpha1.RancherImportStatus) error {
		if err := record.Save(ctx, status); err != nil {
			return err
		}
		r.unsaved.Delete(key)
		announce(record.Object)
		return nil
	}

	started := time.Now()
	result, err := r.runner.Run(ctx, pass.Request{
		Cluster:  cluster,
		Previous: known,
		Approve:  func(pass.Step) bool { return true },
		Save:     save,
		Yield:    true,
	})
	switch {
	case err != nil:
	case !result.Covered || cluster.DeletionTimestamp != nil && !record.Stored():
		r.forget(key)
		return time.Time{}, record.Delete(ctx)
	case result.Yielded:
		restored := record.Object.DeepCopy()
		restored.Status = result.Status
		announce(restored)
		r.unsaved.Store(key, restored)
		// A slow restore means a busy manager, and the new agent needs time to start anyway.
		r.queue.sendBack(key, priorityChange, min(3*time.Since(started), maxSentBack))
	default:
		if err = save(ctx, result.Status); err == nil {
			r.metrics.Verified(key, time.Now())
		}
	}
	if len(result.Steps) > 0 && repair.History(result.Status.Repairs).Contested(time.Now()) {
		r.queue.sendBack(key, priorityRoutine, maxSentBack) // Each round of such a fight costs Rancher a download.
	}
	// Whatever the brake admitted and the stored status does not show was never started.
	r.queue.ring(priorityChange, r.runner.Brake.Record(key, record.Object.Status, time.Now())...)
	return result.RecheckAt, err
}

func (r *reconciler) childRang(cluster client.ObjectKey) {
	if r.runner.Children.Troublesome(cluster) {
		r.queue.ringTroubled(cluster)
	} else {
		r.queue.ring(priorityChild, cluster)
	}
}

func (r *reconciler) forget(cluster client.ObjectKey) {
	r.runner.Children.Drop(cluster)
	r.metrics.Forget(cluster)
	r.unsaved.Delete(cluster)
	r.outdated.Forget(cluster)
	r.queue.ring(priorityChange, r.runner.Brake.Forget(cluster, time.Now())...)
}
