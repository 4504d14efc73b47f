// Package publish shows standing Errors in Rancher's own cluster list. It follows the RancherImports, and is no part of a pass.
package publish

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/trace"
)

// +kubebuilder:rbac:groups=addons.cluster.x-k8s.io,resources=rancherimports,verbs=list;watch
// +kubebuilder:rbac:groups=management.cattle.io,resources=clusters,verbs=get;list;watch;patch

// Each write wakes Rancher's controllers, and Turtles.
const (
	// settle gathers the changes to one cluster, so that a restore has made its writes before Turtles could race it.
	settle = 3 * time.Second
	// WritesPerSecond is for all clusters together.
	WritesPerSecond = 10
)

const byRancherCluster = "status.rancherCluster"

// Options are the publisher's settings.
type Options struct {
	// Rancher is true if lines are to be published. Otherwise those that an earlier run left are cleared, once.
	Rancher bool
	// ReadOnly forbids both.
	ReadOnly bool
	// Namespace is the manager's, or empty for all, and Lease what its statuses name.
	Namespace, Lease string
}

type workQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// publisher's requests are named by a Rancher cluster's ID.
type publisher struct {
	Lines

	// cache is not that of the passes, which keeps neither messages nor long annotations.
	cache *management.Cache
	pace  *rate.Limiter
}

// Add makes the manager keep its lines true while it leads.
func Add(mgr manager.Manager, options Options) error {
	live, err := management.NewClient(mgr.GetConfig())
	if err != nil {
		return err
	}
	p := &publisher{
		Lines: Lines{Live: live, Lease: options.Lease},
		cache: &management.Cache{Config: mgr.GetConfig(), Live: live, Namespace: options.Namespace},
		pace:  rate.NewLimiter(WritesPerSecond, WritesPerSecond),
	}
	if options.Rancher && options.ReadOnly {
		mgr.GetLogger().Info("Nothing is published, since the manager is read-only")
	}
	if !options.Rancher || options.ReadOnly {
		return mgr.Add(sweeper{Lines: p.Lines, pace: p.pace, readOnly: options.ReadOnly, elected: mgr.Elected(), logger: mgr.GetLogger()})
	}
	c, err := controller.New("publish", mgr, controller.Options{
		Reconciler: p, MaxConcurrentReconciles: 4, CacheSyncTimeout: math.MaxInt64,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Second, 2*time.Minute),
	})
	if err != nil {
		return fmt.Errorf("creating the publisher: %w", err)
	}
	return c.Watch(source.Func(func(ctx context.Context, queue workQueue) error {
		ctx = log.IntoContext(ctx, mgr.GetLogger())
		err := errors.Join(
			p.follow(ctx, queue, records, func(obj client.Object) string { return rancherClusterOf(obj)[0] }),
			p.follow(ctx, queue, rancherClusters, client.Object.GetName),
		)
		if ctx.Err() != nil {
			return nil
		}
		return err
	}))
}

var (
	records = management.Kind{
		Object: &v1alpha1.RancherImport{}, Sharded: true,
		Indexes: map[string]client.IndexerFunc{byRancherCluster: rancherClusterOf},
		Trim: func(obj client.Object) {
			record, _ := obj.(*v1alpha1.RancherImport)
			status := record.Status
			record.ObjectMeta = metav1.ObjectMeta{Namespace: record.Namespace, Name: record.Name, ResourceVersion: record.ResourceVersion}
			record.Status = v1alpha1.RancherImportStatus{
				RancherCluster: status.RancherCluster, Lease: status.Lease, Memory: v1alpha1.Memory{ChildUID: status.ChildUID, Unproven: status.Unproven},
			}
			if line(status) != "" {
				record.Status.Conditions = status.Conditions
			}
		},
	}
	rancherClusters = management.Kind{
		Object: &rancherv3.Cluster{},
		Trim: func(obj client.Object) {
			cluster, _ := obj.(*rancherv3.Cluster)
			*cluster = rancherv3.Cluster{ObjectMeta: metav1.ObjectMeta{
				Name: cluster.Name, ResourceVersion: cluster.ResourceVersion, Annotations: capi.Keep(cluster.Annotations, Annotation),
			}}
		},
	}
)

func rancherClusterOf(obj client.Object) []string {
	record, _ := obj.(*v1alpha1.RancherImport)
	return []string{record.Status.RancherCluster}
}

// follow waits until the kind can be read. The passes wait for the same kinds, and log why.
func (p *publisher) follow(ctx context.Context, queue workQueue, kind management.Kind, idOf func(client.Object) string) error {
	var informers cache.Cache
	if err := wait.PollUntilContextCancel(ctx, 5*time.Second, true, func(context.Context) (_ bool, err error) {
		informers, err = p.cache.Load(ctx, kind)
		return err == nil, nil
	}); err != nil {
		return err
	}
	enqueue := func(objects ...client.Object) {
		for _, obj := range objects {
			if id := idOf(obj); id != "" {
				queue.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Name: id}}, settle)
			}
		}
	}
	return source.Kind[client.Object](informers, kind.Object, handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, _ workQueue) { enqueue(e.Object) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ workQueue) { enqueue(e.Object) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ workQueue) {
			before, _ := e.ObjectOld.DeepCopyObject().(client.Object)
			if before.SetResourceVersion(e.ObjectNew.GetResourceVersion()); !equality.Semantic.DeepEqual(before, e.ObjectNew) {
				enqueue(e.ObjectOld, e.ObjectNew)
			}
		},
	}).Start(ctx, queue)
}

// Reconcile asks the API server nothing unless a line is to change.
func (p *publisher) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	quiet := log.IntoContext(ctx, log.FromContext(ctx).V(trace.Level)) // -v is for the reads of passes.
	cluster, list := &rancherv3.Cluster{}, &v1alpha1.RancherImportList{}
	if err := read.Partly(p.cache).Get(quiet, request.NamespacedName, cluster); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := read.Partly(p.cache).List(quiet, list, client.MatchingFields{byRancherCluster: request.Name}); err != nil {
		return reconcile.Result{}, err
	}
	// Other shards keep their own lines, but for that of a cluster which has come over to this one.
	own := slices.DeleteFunc(list.Items, func(r v1alpha1.RancherImport) bool { return r.Status.Lease != p.Lease || read.Unreadable(&r) != nil })
	ours := func(e entry) bool {
		return p.has(e) || slices.ContainsFunc(own, func(r v1alpha1.RancherImport) bool { return nameOf(&r) == e.RancherImport })
	}
	want := choose(own)
	switch annotation, err := rewrite(cluster.Annotations[Annotation], ours, want); {
	case err != nil:
		return reconcile.Result{}, reconcile.TerminalError(fmt.Errorf("publishing on Rancher cluster %s: %w", request.Name, err))
	case annotation == cluster.Annotations[Annotation]:
		return reconcile.Result{}, nil
	}
	if err := p.pace.Wait(ctx); err != nil {
		return reconcile.Result{}, err
	}
	trace.Logger(ctx).Info("Publishing", "rancherCluster", request.Name, "shown", want != nil)
	return reconcile.Result{}, write(ctx, p.Live, request.Name, ours, want)
}
