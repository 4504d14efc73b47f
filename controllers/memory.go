package controllers

import (
	"context"
	"os"
	"runtime/debug"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// gcPercent is how far memory may grow between collections. Nearly all that a manager holds is
// its connections, and Go's default would let the garbage of an outage grow as large.
const gcPercent = 50

// collectSooner waits for the end of the first round of passes, which needs the CPU more than the memory.
func (r *reconciler) collectSooner(ctx context.Context) {
	idle := func(context.Context) (bool, error) { return r.queue.Len() == 0, nil }
	if os.Getenv("GOGC") == "" {
		_ = wait.PollUntilContextTimeout(ctx, time.Second, 5*time.Minute, false, idle) // Late is as good as idle.
		debug.SetGCPercent(gcPercent)
	}
}
