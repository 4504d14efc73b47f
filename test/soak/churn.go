package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
)

const (
	churnNamespace = "churn"
	// maxLifetime is short enough that some clusters go in the middle of their first pass.
	maxLifetime = 3 * time.Second
)

// startChurn creates and deletes one healthy cluster after another. Their children run on, so that
// a connection that the manager forgot stays to be seen.
func (r *Run) startChurn(ctx context.Context) {
	random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
	running, stop := context.WithCancel(ctx)
	done := make(chan error, 1)
	var gone []*rig.Member
	go func() {
		var err error
		for err == nil && running.Err() == nil {
			var m *rig.Member
			m, err = r.comeAndGo(ctx, func() { _ = rig.Sleep(running, time.Duration(random.Int64N(int64(maxLifetime)))) })
			if m != nil {
				gone = append(gone, m)
			}
		}
		done <- err
	}()
	r.stopChurn = sync.OnceValue(func() error {
		stop()
		err := <-done
		err = errors.Join(err, rig.Until(ctx, gone, func(m *rig.Member) error {
			if writes, open := m.Activity().Writes, m.Sim.Connections(); writes > 0 || open > 0 {
				return fmt.Errorf("the child of a deleted cluster has had %d writes and has %d connections", writes, open)
			}
			return nil
		}))
		for _, m := range gone {
			m.Sim.Stop()
		}
		return err
	})
}

func (r *Run) comeAndGo(ctx context.Context, live func()) (*rig.Member, error) {
	r.managementUp.Lock()
	added, err := r.fleet.Grow(ctx, 1, lab.ClusterOptions{Namespace: churnNamespace})
	r.managementUp.Unlock()
	if err != nil {
		return nil, err
	}
	live()
	r.managementUp.Lock()
	defer r.managementUp.Unlock()
	return added[0], r.fleet.Remove(ctx, added[0])
}
