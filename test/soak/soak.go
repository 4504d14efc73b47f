// Package soak strikes a manager and its fleet with faults, and checks what must hold after each and at the end.
// The tests of test/e2e/faults run every fault once on a small fleet. `make soak` draws them from a seed on a large one.
package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
)

// MinClusters is enough for every fault to have its victims and leave some clusters alone.
const MinClusters = 14

// Fault makes trouble, damages some clusters meanwhile, and ends the trouble.
type Fault struct {
	Name   string
	strike func(*Run, context.Context) error
}

// Run is a fleet under fire. Call its methods one at a time.
type Run struct {
	fleet   *rig.Fleet
	members []*rig.Member
	real    *lab.Cluster
	random  *rand.Rand

	// manager leads. managers also has the earlier ones, for their logs.
	manager  *rig.Manager
	managers []*rig.Manager
	baseline baseline

	// spare holds the clusters that the present fault has not picked, and damaged those that may be written to.
	spare, damaged []*rig.Member
	realDamaged    bool

	// managementUp is held while a cluster comes or goes, and while the management cluster is down.
	managementUp sync.Mutex
	stopChurn    func() error
}

// Start fills an empty lab with one real child and many simulated ones. Close the run before the lab.
func Start(ctx context.Context, l *lab.Lab, clusters int, roundTrip time.Duration, seed uint64) (_ *Run, err error) {
	if clusters < MinClusters {
		return nil, fmt.Errorf("a soak needs at least %d clusters", MinClusters)
	}
	r := &Run{fleet: rig.NewFleet(l, roundTrip), random: rand.New(rand.NewPCG(seed, 0)), stopChurn: func() error { return nil }}
	if r.real, err = r.fleet.ImportReal(ctx); err == nil {
		r.members, err = r.fleet.Grow(ctx, clusters, lab.ClusterOptions{})
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	slices.SortFunc(r.members, rig.ByName)
	return r, nil
}

// Close stops the managers and the simulated children.
func (r *Run) Close() {
	_ = r.stopChurn() // Finish reports it.
	for _, m := range r.managers {
		m.Kill()
	}
	r.fleet.Close()
}

// Begin starts a new manager in place of the last, takes its baseline, and has clusters come and go from then on.
func (r *Run) Begin(ctx context.Context, leaderElect bool) (err error) {
	if err := r.stopChurn(); err != nil {
		return err
	}
	if r.manager != nil {
		r.manager.Stop()
	}
	if r.manager, err = r.startManager(ctx, leaderElect); err != nil {
		return err
	}
	if err := r.settle(ctx); err != nil {
		return err
	}
	if r.baseline, err = r.takeBaseline(ctx); err != nil {
		return err
	}
	r.startChurn(ctx)
	return nil
}

func (r *Run) startManager(ctx context.Context, leaderElect bool) (*rig.Manager, error) {
	// A crash may leave a repair unconfirmed for a while, and the brake is not what is tested here.
	m, err := r.fleet.Start(ctx, lab.ManagerOptions{Args: []string{fmt.Sprint("--leader-elect=", leaderElect), "--repair-window=50"}})
	if err == nil {
		r.managers = append(r.managers, m)
	}
	return m, err
}

// Strike runs one fault. It returns nil once every cluster is healthy again, if none that was healthy was written to.
func (r *Run) Strike(ctx context.Context, fault Fault) error {
	r.spare, r.damaged, r.realDamaged = slices.Clone(r.members), nil, false
	r.random.Shuffle(len(r.spare), func(i, j int) { r.spare[i], r.spare[j] = r.spare[j], r.spare[i] })
	rig.Reset(r.members...)
	management, realChild := r.fleet.Management.Mark(), r.real.Child.Server.Mark()

	err := fault.strike(r, ctx)
	if err == nil {
		err = r.settle(ctx)
	}
	if !r.manager.Running() {
		err = errors.Join(err, errors.New("the manager has ended"))
	}
	if err := errors.Join(err, r.noStrayWrites(management, realChild)); err != nil {
		log := r.manager.Log()
		return fmt.Errorf("%s: %w\nThe end of the manager's log:\n%s", fault.Name, err, log[max(0, len(log)-4000):])
	}
	return nil
}

// pick takes one cluster in fifty, and at least one, that the present fault has not used.
func (r *Run) pick() []*rig.Member {
	n := max(1, len(r.members)/50)
	picked := r.spare[:n:n]
	r.spare = r.spare[n:]
	return picked
}

// damage does to each cluster one of the things that need the manifest to repair.
func (r *Run) damage(members []*rig.Member) error {
	r.damaged = append(r.damaged, members...)
	var errs []error
	for _, m := range members {
		errs = append(errs, []func() error{m.Wipe, m.DeleteAgent}[r.random.IntN(2)]())
	}
	return errors.Join(errs...)
}

// damageAndWait shows that the manager still does its job.
func (r *Run) damageAndWait(ctx context.Context) error {
	victims := r.pick()
	if err := r.damage(victims); err != nil {
		return err
	}
	return rig.Until(ctx, victims, rig.Restored)
}

func (r *Run) settle(ctx context.Context) error {
	// Until a damaged cluster is restored, its status may still be the Ready one of before.
	if err := errors.Join(rig.Until(ctx, r.damaged, rig.Restored), r.fleet.Settle(ctx, r.members)); err != nil {
		return err
	}
	return lab.Wait(ctx, func(ctx context.Context) error {
		if err := r.real.Healthy(ctx); err != nil {
			return err
		}
		var record v1alpha1.RancherImport
		if err := r.fleet.Client.Get(ctx, r.real.Key(), &record); err != nil || rig.Settled(record.Status) {
			return err
		}
		return fmt.Errorf("the real cluster has not settled: %+v", record.Status)
	})
}
