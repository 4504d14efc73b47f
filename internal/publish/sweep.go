package publish

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/meta"
)

// sweeper clears the lines of an earlier run, which nothing would keep true any more.
type sweeper struct {
	Lines

	pace     *rate.Limiter
	readOnly bool
	elected  <-chan struct{}
	logger   logr.Logger
}

// NeedLeaderElection lets a standby look at its start, so that its takeover usually lists nothing.
func (sweeper) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable. A failure is no reason to stop the manager.
func (s sweeper) Start(ctx context.Context) error {
	if err := s.sweep(ctx); err != nil && !meta.IsNoMatchError(err) && ctx.Err() == nil {
		s.logger.Error(err, "Lines that an earlier run published in Rancher's cluster list may be left; `remora unpublish` clears them")
	}
	return nil
}

func (s sweeper) sweep(ctx context.Context) error {
	if ids, err := s.Find(ctx); err != nil || len(ids) == 0 {
		return err
	}
	select {
	case <-s.elected:
	case <-ctx.Done():
		return nil
	}
	ids, err := s.Find(ctx) // The last leader has gone on publishing meanwhile.
	if s.readOnly && len(ids) > 0 {
		return fmt.Errorf("a read-only manager may not clear those of %d clusters", len(ids))
	}
	for _, id := range ids {
		if err := s.pace.Wait(ctx); err != nil {
			return err
		}
		err = cmp.Or(err, s.Clear(ctx, id))
	}
	return err
}
