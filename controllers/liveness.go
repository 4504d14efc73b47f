package controllers

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
)

// returnInterval is the time between two pings during an outage that a pass has met.
const returnInterval = 2 * time.Second

// watchRancher starts a pass for every target when Rancher goes down or comes back, which changes no object.
func (r *reconciler) watchRancher(ctx context.Context) {
	go wait.UntilWithContext(ctx, r.wakeAfterOutage, returnInterval)
	wasDown := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		server, err := rancher.ReadServer(ctx, r.cache)
		if err != nil {
			return // Every pass reports that.
		}
		down := r.engine.Observer.Liveness.Down(ctx, server, time.Now()) != nil
		if down != wasDown {
			wasDown = down
			r.enqueueAll(ctx)
		}
	}, rancher.LivenessInterval)
}

// wakeAfterOutage starts a pass for each target that waits for Rancher, as soon as Rancher answers again.
func (r *reconciler) wakeAfterOutage(ctx context.Context) {
	server, err := rancher.ReadServer(ctx, r.cache)
	if err != nil || !r.engine.Observer.Liveness.Poll(ctx, server) {
		return
	}
	var records v1alpha1.RancherImportList
	if r.cache.List(ctx, &records) != nil {
		return // Each of them is checked again by itself.
	}
	waiting := []*finding.Entry{finding.RancherUnavailable, finding.AgentNotRunning, finding.FleetAgentNotRunning}
	for i := range records.Items {
		record := &records.Items[i]
		if slices.ContainsFunc(waiting, func(e *finding.Entry) bool { return e.In(record.Status.Findings) }) {
			r.enqueue(priorityChange, client.ObjectKeyFromObject(record))
		}
	}
}
