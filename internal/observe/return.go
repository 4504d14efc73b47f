package observe

import (
	"context"

	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/timeutil"
)

// rancherReturn tells the agents that are in a crash loop whether Rancher answers, and since when.
func (o *Observer) rancherReturn(ctx context.Context, seen *Observation) {
	crashing := seen.Agent.Crashing(seen.Time) || seen.Fleet != nil && seen.Fleet.Crashing(seen.Time)
	if !crashing || seen.Agent.Outage != nil || o.Ping(ctx, seen, false) != nil {
		return
	}
	at := o.Liveness.Returned()
	if at.IsZero() && seen.Memory.Stood(finding.RancherUnavailable) {
		at = seen.Time // Another process saw the outage.
	}
	at = timeutil.Latest(at, o.Liveness.Started(ctx))
	seen.Agent.Return = workload.RancherReturn{Answers: true, At: at}
	if seen.Fleet != nil {
		seen.Fleet.Return = seen.Agent.Return
	}
}
