package pass

import (
	"context"
	"fmt"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/agent"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/fleet"
)

// observeFleet gives nil for a cluster without a Fleet Cluster, whose child is asked nothing.
func (p *pass) observeFleet(ctx context.Context, v *view, child fleet.Child) (*fleet.Snapshot, error) {
	clusters, err := fleet.Find(ctx, p.Cache, p.Cluster, v.link.Cluster)
	if err != nil || len(clusters) == 0 {
		return nil, err
	}
	s := &fleet.Snapshot{Clusters: clusters, Rancher: v.link.Cluster, Server: v.server, Previous: p.status, StuckAfter: p.StuckAfter}
	fleet.Observe(ctx, s, child, p.Live, v.now)
	return s, nil
}

// checkFleet comes after the cluster agent's check, whose findings can forbid its actions.
func (v *view) checkFleet() {
	if v.fleet == nil {
		if v.agent != nil {
			v.inapplicable[v1alpha1.FleetAgentHealthyCondition] = "The cluster has no Fleet Cluster."
		}
		return
	}
	verdict := fleet.Check(v.fleet, v.now)
	if why := v.fleetOffLimits(); why != "" {
		for i, f := range verdict.Findings {
			if f.Action != "" {
				verdict.Findings[i] = f.ReportOnly(why + " " + f.Remedy)
			}
		}
	}
	v.take(v1alpha1.FleetAgentHealthyCondition, verdict)
	v.awaited = fleet.Awaited(v.fleet, v.now)
}

// explainSilence finds the outage in which Rancher's pods are all down: nothing is left to mark
// clusters disconnected, and every Fleet agent falls silent.
func (p *pass) explainSilence(ctx context.Context, v *view) {
	if !finding.Has(v.findings, finding.FleetAgentSilent) || finding.Has(v.findings, finding.RancherUnavailable) {
		return
	}
	if err := p.Web.Ping(ctx, v.server); err != nil {
		v.add(finding.RancherUnavailable.On("", "The Fleet agent is silent, and Rancher does not answer Remora either: %v.", err))
	}
}

// fleetOffLimits says why no Fleet action may run on this cluster, or nothing.
func (v *view) fleetOffLimits() string {
	if !v.selected && !v.link.Managed {
		return "The Cluster is not selected for auto-import, so Remora leaves its Fleet agent alone."
	}
	if blocker := agent.Blocker(v.findings); blocker != nil {
		return fmt.Sprintf("Nothing is repaired while %s stands.", blocker.Reason)
	}
	// Both actions delete: a redeploy has Fleet do it.
	if finding.Has(v.findings, finding.HostsRancher) {
		return "The child runs its own Rancher, and a Fleet with it, so Remora has nothing deleted there."
	}
	// A tenant can forge a link, and show any child behind it, but cannot give that child another cluster's token.
	if owner, _ := v.agent.TokenOwner.Found(); fleet.MadeByRancher(v.fleet.Cluster()) && owner != v.link.Cluster.Name {
		return fmt.Sprintf("Remora waits until the cluster agent has a token of Rancher cluster %s, which shows that the Fleet Cluster is this child's.", v.link.Cluster.Name)
	}
	return ""
}

// take adds the verdict of the checks behind a condition.
func (v *view) take(condition string, verdict finding.Verdict) {
	v.findings = append(v.findings, verdict.Findings...)
	v.checked[condition] = !verdict.Undecided
	v.rechecks = append(v.rechecks, verdict.RecheckAt)
}
