// Package controllers watches the management cluster and the children, and runs a pass for each
// target that a change concerns. It holds no diagnosis.
//
// Its names are exported for internal/cli alone, and use internal types: they are not an API.
package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/remora/remora/internal/engine"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/policies"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/report"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/remote"
)

// The back-off after a failed pass. Its upper limit is how late a repair can be after an outage of the management cluster.
const (
	minRetry = 100 * time.Millisecond
	maxRetry = 15 * time.Second
)

// Options are the controller's settings.
type Options struct {
	engine.Setup

	Web *rancher.Web

	// Namespace and WatchFilter choose this manager's share of the targets. With a Namespace it has no enrolled clusters.
	Namespace      string
	WatchFilter    string
	VerifyInterval time.Duration
	Concurrency    int
	// RateLimiter, if set, paces the passes' requests to the management cluster.
	RateLimiter flowcontrol.RateLimiter
	// Lease is renewed for as long as this manager keeps its verdicts current.
	Lease client.ObjectKey
	// Publish shows each standing Error in Rancher's cluster list.
	Publish bool
}

// Add makes the manager fill its cache at once, and make passes while it leads.
func Add(mgr manager.Manager, options Options) error {
	paced := rest.CopyConfig(mgr.GetConfig())
	paced.RateLimiter = options.RateLimiter
	live, err := management.NewClient(paced)
	if err != nil {
		return err
	}
	unpaced, err := management.NewClient(mgr.GetConfig()) // The Leases must not queue behind the passes.
	if err != nil {
		return err
	}
	r := &reconciler{
		Options:      options,
		cache:        &management.Cache{Config: mgr.GetConfig(), Live: live, Namespace: options.Namespace},
		loader:       loader{awaited: map[string]awaitedKind{}},
		announcer:    report.NewAnnouncer(mgr.GetEventRecorder("remora")),
		metrics:      report.NewMetrics(options.VerifyInterval),
		synced:       make(chan struct{}),
		firstRenewal: make(chan struct{}),
		policyEvents: make(chan struct{}, 1),
	}
	r.children = remote.NewPool(live, r.childChanged)
	c, err := controller.New("rancherimport", mgr, controller.Options{
		Reconciler:              r,
		MaxConcurrentReconciles: options.Concurrency,
		UsePriorityQueue:        new(true),
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](minRetry, maxRetry),
		EnableWarmup:            new(true),
		CacheSyncTimeout:        math.MaxInt64, // Remora may be installed long before Rancher.
		LogConstructor:          func(*reconcile.Request) logr.Logger { return mgr.GetLogger() },
	})
	if err != nil {
		return fmt.Errorf("creating the controller: %w", err)
	}
	return errors.Join(
		ctrlmetrics.Registry.Register(r.metrics),
		mgr.AddReadyzCheck("caches", r.ready),
		// One source starts the others, since the version of Cluster API and the kinds that exist are not known yet.
		c.Watch(source.Func(func(ctx context.Context, queue workQueue) error {
			r.queue, _ = queue.(priorityqueue.PriorityQueue[reconcile.Request])
			err := r.startSources(log.IntoContext(ctx, mgr.GetLogger()))
			if ctx.Err() != nil {
				return nil
			}
			return err
		})),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			r.lead(log.IntoContext(ctx, mgr.GetLogger()), unpaced)
			return nil
		})),
		mgr.Add(&r.rests),
		r.addPublisher(mgr, unpaced),
	)
}

// startSources runs on a standby too, and only reads the management cluster. No pass begins before it returns.
func (r *reconciler) startSources(ctx context.Context) error {
	kinds, err := r.loadFirstKinds(ctx)
	if err != nil {
		return err
	}
	m := target.Management{Cache: r.cache, Live: r.cache.Live, SecretVersion: r.cache.SecretVersion, Log: r.cache.Log}
	r.engine, err = engine.New(ctx, r.Setup, m, r.Web)
	if err != nil {
		return err
	}
	r.engine.Observer.Meter.Follow(ctx, func(key client.ObjectKey) { r.enqueue(priorityChange, key) })
	r.engine.Policies.Lease = client.ObjectKey{Namespace: r.Lease.Namespace, Name: policies.LeaseName}
	if r.WatchFilter != "" {
		r.engine.Brake.Shard = client.MatchingLabels{clusterv1.WatchLabel: r.WatchFilter}
	}
	if err := r.watch(ctx, kinds); err != nil {
		return err
	}
	log.FromContext(ctx).Info("The caches have synced", "clusterAPI", cmp.Or(r.loader.version, "none"))
	close(r.synced)
	go r.loadLaterKinds(ctx)
	return nil
}

// lead is what the leader does beside its passes.
func (r *reconciler) lead(ctx context.Context, leases client.Client) {
	select {
	case <-r.synced:
	case <-ctx.Done():
		return
	}
	log.FromContext(ctx).Info("Verifying imports", "mode", r.Mode, "readOnly", r.ReadOnly, "lease", r.Lease.String())
	lanes := func(now time.Time) []report.Lane { return r.engine.Brake.Figures(ctx, now) }
	sources := report.Sources{Lanes: lanes, Connections: r.children.Count}
	if r.Namespace == "" { // Otherwise it cannot tell what the Clusters of other namespaces cover.
		sources.Uncovered = func() ([]target.Uncovered, error) { return target.FindUncovered(ctx, r.cache) }
		sources.Refused = func() (map[string]target.Refusal, error) { return target.FindRefused(ctx, r.cache) }
	}
	r.metrics.Start(sources)
	go r.watchRancher(ctx)
	go r.guardPolicies(ctx)
	r.renewLease(ctx, leases)
}
