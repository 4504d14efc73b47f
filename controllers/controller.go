// Package controllers watches the management cluster and the children, and runs a pass for each
// Cluster that a change concerns. It holds no diagnosis.
//
// Its names are exported for internal/cli alone, and use internal types: they are not an API.
package controllers

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/engine"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/report"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/remote"
)

// Options are the controller's settings.
type Options struct {
	engine.Setup

	Web *rancher.Web

	// Namespace and WatchFilter choose this manager's share of the Clusters.
	Namespace      string
	WatchFilter    string
	VerifyInterval time.Duration
	Concurrency    int
	// RateLimiter, if set, paces the passes' requests to the management cluster.
	RateLimiter flowcontrol.RateLimiter
}

// Add makes the manager run the controller while it leads.
func Add(mgr manager.Manager, options Options) error {
	metrics := report.NewMetrics(options.VerifyInterval)
	if err := ctrlmetrics.Registry.Register(metrics); err != nil {
		return fmt.Errorf("registering the metrics: %w", err)
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if err := run(log.IntoContext(ctx, mgr.GetLogger()), mgr, options, metrics); ctx.Err() == nil {
			return err
		}
		return nil
	}))
}

func run(ctx context.Context, mgr manager.Manager, options Options, metrics *report.Metrics) error {
	paced := rest.CopyConfig(mgr.GetConfig()) // The Lease must not queue behind the passes.
	paced.RateLimiter = options.RateLimiter
	live, err := management.NewClient(paced)
	if err != nil {
		return err
	}
	r := &reconciler{
		Options:   options,
		queue:     newQueue(options.Namespace),
		announcer: report.NewAnnouncer(mgr.GetEventRecorder("remora")),
		metrics:   metrics,
		outdated:  workqueue.NewTypedItemExponentialFailureRateLimiter[client.ObjectKey](100*time.Millisecond, 30*time.Second),
	}
	if err := await(ctx, capi.ClusterKind.String(), func() (err error) {
		r.version, err = capi.Discover(live.RESTMapper())
		return err
	}); err != nil {
		return err
	}
	cached := &management.Cache{Config: mgr.GetConfig(), Live: live, Namespace: options.Namespace}
	r.children = remote.NewPool(live, r.childChanged)
	wake := func(cluster client.ObjectKey) { r.queue.add(priorityChange, cluster) }
	if r.engine, err = engine.New(ctx, options.Setup, target.Management{Cache: cached, Live: live}, options.Web, wake); err != nil {
		return err
	}
	if err := r.watchKinds(ctx, cached); err != nil {
		return err
	}
	secrets, err := metadata.NewForConfig(mgr.GetConfig())
	if err != nil {
		return err
	}
	r.watchSecrets(ctx, secrets)

	workers, err := controller.NewUnmanaged(controllerName, controller.Options{
		Reconciler:              r,
		MaxConcurrentReconciles: options.Concurrency,
		LogConstructor:          func(*reconcile.Request) logr.Logger { return mgr.GetLogger() },
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			return r.queue
		},
	})
	if err != nil {
		return fmt.Errorf("creating the controller: %w", err)
	}
	log.FromContext(ctx).Info("Verifying imports", "clusterAPI", r.version, "mode", options.Mode, "readOnly", options.ReadOnly)
	metrics.Start(report.Sources{Lanes: r.engine.Brake.Lanes, Connections: r.children.Count})
	go r.watchRancher(ctx)
	return workers.Start(ctx)
}
