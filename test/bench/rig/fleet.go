// Package rig puts a fleet of simulated children into a lab, and measures the managers that run against it.
// The benchmark, the soak and the fault tests share it.
package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/rand"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/rancher"
	"github.com/remora/remora/test/simchild"
	"github.com/remora/remora/test/upstream"
)

func init() { utilruntime.Must(v1alpha1.AddToScheme(kube.Scheme)) }

const (
	// workers is how many writes to the management cluster the rig has under way.
	workers = 16
	// clustersPerNamespace spreads a large fleet as tenants would.
	clustersPerNamespace = 100
	sweepPeriod          = 250 * time.Millisecond
)

// Turtles puts this on each Rancher cluster that it creates, and reads the child for as long as it is absent.
var turtlesAnnotations = map[string]string{"cluster-api.cattle.io/fleet-namespace-migrated": upstream.FleetNamespace}

// Fleet is the simulated clusters of a lab. Rancher looks at one only when its child has changed
// or something is owed to it, so a fleet at rest costs next to nothing.
type Fleet struct {
	*lab.Lab

	roundTrip       time.Duration
	ensureWorkspace func() error
	looks           *workqueue.Typed[*Member]
	stop            context.CancelFunc
	running         sync.WaitGroup

	mu          sync.Mutex
	members     []*Member
	named       int
	credentials []string
}

// NewFleet starts an empty fleet. Close it before the lab.
func NewFleet(l *lab.Lab, roundTrip time.Duration) *Fleet {
	ctx, stop := context.WithCancel(context.Background())
	f := &Fleet{Lab: l, roundTrip: roundTrip, looks: workqueue.NewTyped[*Member](), stop: stop}
	f.ensureWorkspace = sync.OnceValue(func() error { return l.EnsureNamespace(ctx, upstream.FleetWorkspace) })
	f.running.Go(func() { wait.Until(f.sweep, sweepPeriod, ctx.Done()) })
	for range workers {
		f.running.Go(func() {
			for m, closed := f.looks.Get(); !closed; m, closed = f.looks.Get() {
				_ = m.Rancher.Look(ctx) // The next sweep sees the error.
				f.looks.Done(m)
			}
		})
	}
	return f
}

// Close stops the children. The lab runs on.
func (f *Fleet) Close() {
	f.stop()
	f.looks.ShutDown()
	f.running.Wait()
	for _, m := range f.Members() {
		m.Sim.Stop()
	}
}

// sweep finds what no write hook tells of: an agent that can connect again, a request for a redeploy, or a look that failed.
func (f *Fleet) sweep() {
	for _, m := range f.Members() {
		object := m.Rancher.Object()
		if !object.Status.Is("Connected") || object.Annotations[rancher.ForceDeployAnnotation] == "true" || m.Rancher.Err() != nil {
			f.looks.Add(m)
		}
	}
}

// LookAll has Rancher look at every cluster, as it must after a change to Rancher itself.
func (f *Fleet) LookAll() {
	for _, m := range f.Members() {
		f.looks.Add(m)
	}
}

// Members returns the clusters, oldest first.
func (f *Fleet) Members() []*Member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.members)
}

// Grow adds n healthy clusters and returns them. Names and namespaces are made up unless the options have them.
func (f *Fleet) Grow(ctx context.Context, n int, options lab.ClusterOptions) ([]*Member, error) {
	added := make([]*Member, n)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i := range added {
		group.Go(func() (err error) {
			added[i], err = f.add(ctx, options)
			return err
		})
	}
	return added, group.Wait()
}

func (f *Fleet) add(ctx context.Context, options lab.ClusterOptions) (*Member, error) {
	f.mu.Lock()
	serial := f.named
	f.named++
	f.mu.Unlock()
	if options.Namespace == "" {
		options.Namespace = fmt.Sprintf("tenant-%02d", serial/clustersPerNamespace)
	}
	options.Name, options.NoChild = cmp.Or(options.Name, fmt.Sprintf("sim-%05d", serial)), true
	// Among thousands, Rancher's five random letters would collide.
	options.Rancher.ID = cmp.Or(options.Rancher.ID, "c-"+rand.String(12))
	options.Rancher.Annotations, options.Rancher.Spec.FleetWorkspaceName = turtlesAnnotations, upstream.FleetWorkspace

	address, err := lab.FreeAddress()
	if err != nil {
		return nil, err
	}
	sim, err := simchild.New(simchild.Options{RoundTrip: f.roundTrip, Address: address})
	if err != nil {
		return nil, err
	}
	m := &Member{Sim: sim, fleet: f}
	if err := m.join(ctx, options); err != nil {
		sim.Stop()
		return nil, fmt.Errorf("adding %s: %w", options.Name, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.members = append(f.members, m)
	f.credentials = append(f.credentials, m.Rancher.ClientToken())
	for _, name := range []string{rancher.SystemToken, rancher.DefaultToken, m.Rancher.ID} {
		f.credentials = append(f.credentials, m.Rancher.Token(name))
	}
	return m, nil
}

// Remove deletes the cluster from the management cluster. The caller stops its child.
func (f *Fleet) Remove(ctx context.Context, m *Member) error {
	f.mu.Lock()
	f.members = slices.DeleteFunc(f.members, func(other *Member) bool { return other == m })
	f.mu.Unlock()
	return errors.Join(m.Delete(ctx), f.Client.Delete(ctx, fleetCluster(m.Cluster)))
}

// Credentials returns every token that a child or Rancher has ever issued for the fleet.
func (f *Fleet) Credentials() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.credentials)
}

// Each calls do for the members, several at once, and returns the first error.
func Each(members []*Member, do func(*Member) error) error {
	var group errgroup.Group
	group.SetLimit(workers)
	for _, m := range members {
		group.Go(func() error {
			if err := do(m); err != nil {
				return fmt.Errorf("%s: %w", m.Key(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// ByName orders members the same way in every run, for a seeded choice.
func ByName(a, b *Member) int { return strings.Compare(a.Name, b.Name) }
