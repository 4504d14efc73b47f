package remote

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxWatchDelay is how long a child's further watches give way to passes.
	maxWatchDelay = time.Minute
	// They then open for this many children a second, so that a repair still gets its turn.
	watchedPerSecond = 200
)

// watchOrder has watches open after the passes that are waiting. They are a third of the cost of a
// start, and miss nothing by coming late, since each begins from the version that was read.
type watchOrder struct {
	// turn lets one child at a time ask whether passes wait.
	turn sync.Mutex
	pace *rate.Limiter
}

func newWatchOrder() *watchOrder {
	return &watchOrder{pace: rate.NewLimiter(watchedPerSecond, watchedPerSecond/4)}
}

// await returns when it is the turn of a child's watches, or ctx has ended.
func (o *watchOrder) await(ctx context.Context, busy func() bool) {
	latest := time.Now().Add(maxWatchDelay)
	o.turn.Lock()
	defer o.turn.Unlock()
	for busy() && time.Now().Before(latest) && sleep(ctx, 100*time.Millisecond) {
	}
	_ = o.pace.Wait(ctx) // It fails only if ctx has ended.
}
