package pass

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/repair"
	"github.com/remora/remora/remote"
)

// Setup is the settings that all passes share.
type Setup struct {
	repair.Flags
	repair.Limits

	Web          *rancher.Web
	RepairWindow int
	ImportGrace  time.Duration
	StuckAfter   time.Duration
	// Outside is true where Remora does not run in the management cluster.
	Outside bool
}

// Runner runs passes. Those for different clusters may run at once.
type Runner struct {
	Setup

	// Cache has the kinds of Kinds. Live is the same cluster, uncached.
	Cache    client.Reader
	Live     client.Client
	Children *remote.Pool
	Brake    *repair.Brake
	Liveness *rancher.Liveness

	tokens    *rancher.Tokens
	liveRules *singleflight.Group
	// managementUID tells a kubeconfig that leads back to the management cluster.
	managementUID string
}

// NewRunner takes a cache that is to be loaded with Kinds before the first pass. ring is as for remote.NewPool.
func NewRunner(ctx context.Context, setup Setup, cache *management.Cache, ring func(client.ObjectKey)) (*Runner, error) {
	var kubeSystem corev1.Namespace
	if err := cache.Live.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &kubeSystem); err != nil {
		return nil, fmt.Errorf("identifying the management cluster: %w", err)
	}
	children := remote.NewPool(cache.Live, ring)
	if setup.Outside {
		children.Route = func(config *rest.Config) {
			if server, err := rancher.ReadServer(ctx, cache); err == nil {
				setup.Web.RouteFromOutside(server, config)
			}
		}
	}
	return &Runner{
		Setup:         setup,
		Cache:         cache,
		Live:          cache.Live,
		Children:      children,
		Brake:         repair.NewBrake(setup.RepairWindow),
		Liveness:      &rancher.Liveness{Live: cache.Live, Web: setup.Web},
		tokens:        &rancher.Tokens{Live: cache.Live},
		liveRules:     &singleflight.Group{},
		managementUID: string(kubeSystem.UID),
	}, nil
}

// LoadBrake tells the brake of the repairs that are stored. It must come before the first repair.
func (r *Runner) LoadBrake(ctx context.Context, opts ...client.ListOption) error {
	return read.Pages(ctx, r.Live, &v1alpha1.RancherImportList{}, read.Paging{Size: 500}, func(page *v1alpha1.RancherImportList) {
		for i := range page.Items {
			r.Brake.Record(client.ObjectKeyFromObject(&page.Items[i]), page.Items[i].Status, time.Now())
		}
	}, opts...)
}
