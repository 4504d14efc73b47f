package action

import (
	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/finding"
)

var redeployFleetAgent = &Action{
	Name:    "RedeployFleetAgent",
	Does:    "Raises redeployAgentGeneration on the Fleet Cluster, so that Fleet installs its agent afresh.",
	Repairs: []*finding.Entry{finding.FleetAgentMissing, finding.FleetAgentSilent, finding.FleetRegistrationFailing},
	// Fleet deletes the agent first, and the new one passes through other faults on its way up.
	OptIn: true, Destructive: true, OneAtATime: true,
	AlsoProvisioned: true, NeedsFleetCluster: true,

	Guard: func(d *diagnose.Diagnosis) (v1alpha1.Hold, string) {
		if hold, why := guardFleet(d); hold != "" {
			return hold, why
		}
		return guardTunnel(d)
	},
	Plan: func(d *diagnose.Diagnosis, _ Task) []change.Change {
		return change.InManagement(change.Edit(d.Fleet.Cluster(), func(c *rancherv3.FleetCluster) { c.Spec.RedeployAgentGeneration++ }))
	},
	// A new workload ends the finding for a while, whether or not it works.
	Progress: func(d *diagnose.Diagnosis, r v1alpha1.Repair) Progress {
		progress := setsInMotion(d, r)
		if progress == Done && !d.Fleet.CheckedInSinceDeploy(d.Time) {
			return Awaited
		}
		return progress
	},
}
