package finding

import "github.com/remora/remora/api/v1alpha1"

const redeployFleetAgent = "To have Fleet install the agent afresh, with a new token, " +
	"raise spec.redeployAgentGeneration on the Fleet Cluster. What the agent has deployed stays." +
	InManagement + "kubectl get clusters.fleet.cattle.io -A."

// Reasons about the Fleet agent.
var (
	FleetAgentMissing = &Entry{
		Reason: "FleetAgentMissing", Area: FleetAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.FleetAgentHealthyCondition,
		Meaning: "The cluster has a Fleet Cluster, and the downstream cluster has no fleet-agent workload, so no bundle is deployed. " +
			"Fleet does not notice, and does not put it back. It is an Info during --stuck-after.",
		Remedy: redeployFleetAgent,
	}
	FleetAgentNotRunning = &Entry{
		Reason: "FleetAgentNotRunning", Area: FleetAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.FleetAgentHealthyCondition,
		Meaning: "The Fleet agent has no ready pod, whenever it last checked in. The message names the cause, as for AgentNotRunning. " +
			"It is a Warning for an agent that is ready and keeps being restarted, or that checks in while a sidecar fails.",
		Remedy: podDoesNotRun + InDownstream + "kubectl -n cattle-fleet-system describe pod -l app=fleet-agent.",
	}
	FleetAgentSilent = &Entry{
		Reason: "FleetAgentSilent", Area: FleetAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.FleetAgentHealthyCondition,
		Meaning: "The Fleet agent exists, and its check-in (every 15 minutes by default) is late by a whole interval and by " +
			"--stuck-after. The message names the cause, such as `Unauthorized` after a restore of Rancher. " +
			"It is not redeployed for a fault of its pod or of the network. " +
			"A new pod that has not checked in after two minutes, and logs a known error, gives a Warning before then.",
		Remedy: redeployFleetAgent,
	}
	FleetAgentOutdated = &Entry{
		Reason: "FleetAgentOutdated", Area: FleetAgent, Severity: v1alpha1.SeverityWarning,
		Condition: v1alpha1.FleetAgentHealthyCondition,
		Meaning: "By Fleet's record, its agent was deployed with another address than server-url, or another CA than cacerts, " +
			"and is cut off once those stop working. It is an Info where Fleet itself is configured so, which may be deliberate.",
		Remedy: "Fleet redeploys the agent by itself, through Rancher's tunnel. " +
			"If this lasts in a connected cluster, restart Deployment cattle-fleet-system/fleet-controller in the management cluster, " +
			"which then looks at every cluster again.",
	}
	FleetReleaseStuck = &Entry{
		Reason: "FleetReleaseStuck", Area: FleetAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.FleetAgentHealthyCondition,
		Meaning: "An upgrade of the Fleet agent's own Helm release was interrupted, " +
			"and left a history that this version of Fleet cannot get past. " +
			"Its bundle fails for ever with `cannot re-use a name that is still in use` or `release has no N version`. " +
			"Raising redeployAgentGeneration does not clear it.",
		Remedy: "Delete that release's Secrets that are newer than its deployed revision, or all of them if none is deployed, " +
			"and restart the agent. Do not uninstall the release: that removes the agent.",
	}
	FleetRegistrationFailing = &Entry{
		Reason: "FleetRegistrationFailing", Area: FleetAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.FleetAgentHealthyCondition,
		Meaning: "The Fleet agent loops on `Failed to register agent`, although its pod may be Ready. " +
			"In `the server could not find the requested resource (post clusterregistrations.meta.k8s.io)` the group is an artefact: " +
			"it means a plain 404 from the agent's apiServerURL. The message names the cause. " +
			"A redeploy is offered unless the cause is known to lie elsewhere. " +
			"While the workload is newer than --stuck-after, it is only reported.",
		Remedy: redeployFleetAgent,
	}
	FleetOwnerConflict = &Entry{
		Reason: "FleetOwnerConflict", Area: FleetAgent, Severity: v1alpha1.SeverityWarning,
		Condition: v1alpha1.FleetAgentHealthyCondition,
		Meaning: "Two Fleet Clusters put their agents in the same namespace of the downstream cluster, as a rule one made by Rancher " +
			"and one by the Fleet add-on provider. The agents replace each other, so neither is repaired. Agents in different namespaces " +
			"are no conflict.",
		Remedy: "Keep Rancher's Fleet Cluster, since Rancher does not let a cluster go without a workspace. " +
			"Move your bundles' targets to it first: deleting a Fleet Cluster can remove what it deployed. " +
			"Label the Cluster cluster-api.cattle.io/disable-fleet-auto-import=true. " +
			"If its namespace has the auto-import label, label that too; the add-on provider then keeps only those Clusters there that " +
			"have the auto-import label themselves. Then delete the add-on provider's Fleet Cluster, " +
			"and raise spec.redeployAgentGeneration on Rancher's.",
	}
)
