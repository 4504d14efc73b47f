package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/remora/remora/internal/pass"
	"github.com/remora/remora/internal/rancher"
)

// watchRancher starts a pass for every Cluster when Rancher goes down or comes back, which changes no object.
func (r *reconciler) watchRancher(ctx context.Context) {
	wasDown := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		server, err := rancher.ReadServer(ctx, r.runner.Cache)
		if err != nil {
			return // Every pass reports that.
		}
		if down := r.runner.Liveness.Down(ctx, server, time.Now()) != nil; down != wasDown {
			wasDown = down
			r.queue.ring(priorityRoutine, pass.Clusters(ctx, r.runner.Cache, r.version)...)
		}
	}, rancher.LivenessInterval)
}
