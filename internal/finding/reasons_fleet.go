package finding

import "github.com/remora/remora/api/v1alpha1"

// Reasons about the Fleet agent.
var (
	FleetAgentMissing = &Entry{
		Reason: "FleetAgentMissing", Area: FleetAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.FleetAgentHealthyCondition, Action: v1alpha1.RedeployFleetAgent,
		Meaning: "The cluster has a Fleet Cluster and no Fleet agent, so no bundle is deployed.",
		Remedy:  "Raise spec.redeployAgentGeneration on the Fleet Cluster.",
	}
	FleetAgentSilent = &Entry{
		Reason: "FleetAgentSilent", Area: FleetAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.FleetAgentHealthyCondition, Action: v1alpha1.RedeployFleetAgent,
		Meaning: "The Fleet agent has stopped checking in.",
		Remedy:  "Raise spec.redeployAgentGeneration on the Fleet Cluster.",
	}
	FleetReleaseStuck = &Entry{
		Reason: "FleetReleaseStuck", Area: FleetAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.FleetAgentHealthyCondition, Action: v1alpha1.ResetFleetRelease,
		Meaning: "The Fleet agent's own Helm release is pending or has no deployed revision.",
		Remedy:  "Delete that release's blocking Secrets, and have the agent retry. Do not uninstall it.",
	}
	FleetRegistrationFailing = &Entry{
		Reason: "FleetRegistrationFailing", Area: FleetAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.FleetAgentHealthyCondition, Action: v1alpha1.RedeployFleetAgent,
		Meaning: "The Fleet agent has never registered. The message names the cause.",
		Remedy:  "Read the Fleet agent's log.",
	}
	FleetOwnerConflict = &Entry{
		Reason: "FleetOwnerConflict", Area: FleetAgent, Severity: v1alpha1.SeverityWarning,
		Condition: v1alpha1.FleetAgentHealthyCondition,
		Meaning:   "Two Fleet Clusters manage the child.",
		Remedy:    "Keep one of them.",
	}
)
