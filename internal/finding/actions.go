package finding

import "github.com/remora/remora/api/v1alpha1"

// ActionEntry declares an action.
type ActionEntry struct {
	Action v1alpha1.Action
	// OptIn actions run only where --allow or a policy allows them.
	OptIn bool
	// Instant actions end their finding with the write itself, so its return means that
	// something undid them. The others set something else in motion.
	Instant bool
	// NeedsAgent actions are confirmed only by a rolled-out agent that stays connected.
	NeedsAgent bool
	// Does says what is written.
	Does string
}

// Actions lists every action, in the order in which one pass takes them.
var Actions = []ActionEntry{
	{
		Action: v1alpha1.AdoptRebuiltCluster, OptIn: true, NeedsAgent: true,
		Does: "Accepts the new child as the Rancher cluster, with the role bindings and projects of the old one. Other repairs then resume.",
	},
	{
		Action: v1alpha1.DeleteStuckCleanupJob, OptIn: true,
		Does: "Deletes Rancher's cleanup Job and its pods.",
	},
	{
		Action: v1alpha1.UnblockNamespace,
		Does:   "Deletes Rancher's two webhook configurations once their webhook is gone, and removes Rancher's own finalizers from a terminating cattle-system and the objects in it.",
	},
	{
		Action: v1alpha1.RepointAgent, OptIn: true, Instant: true, NeedsAgent: true,
		Does: "Gives the agent this Rancher's URL, CA checksum, install UUID and token, in one patch.",
	},
	{
		Action: v1alpha1.RestoreObjects, NeedsAgent: true,
		Does: "Creates the absent objects from Rancher's import manifest. A Deployment has its features and image override from the first write.",
	},
	{
		Action: v1alpha1.RecreateImmutable, OptIn: true, Instant: true, NeedsAgent: true,
		Does: "Deletes the ClusterRoleBinding and creates it again as Rancher's manifest has it.",
	},
	{
		Action: v1alpha1.RestorePermissions, OptIn: true, Instant: true, NeedsAgent: true,
		Does: "Creates the absent role or binding, or adds back the rules or the subject that it lacks.",
	},
	{
		Action: v1alpha1.CorrectAgent, Instant: true, NeedsAgent: true,
		Does: "Patches the wrong fields of the agent's Deployment, all in one write, and creates a credentials Secret if one is needed.",
	},
	{
		Action: v1alpha1.ScaleUpAgent, OptIn: true, Instant: true, NeedsAgent: true,
		Does: "Sets the agent's replicas to 1.",
	},
	{
		Action: v1alpha1.RequestRancherRedeploy, NeedsAgent: true,
		Does: "Sets io.cattle.agent.force.deploy on the Rancher cluster, once, so that Rancher applies its own agent.",
	},
	{
		Action: v1alpha1.ResetFleetRelease, OptIn: true,
		Does: "Deletes the Helm Secrets that block the Fleet agent's own release, and has the agent try again. Nothing is uninstalled.",
	},
	{
		Action: v1alpha1.RedeployFleetAgent, OptIn: true,
		Does: "Raises redeployAgentGeneration on the Fleet Cluster, so that Fleet installs its agent afresh.",
	},
}

// ActionOf returns an action's entry. An action that this release does not know counts as opt-in.
func ActionOf(action v1alpha1.Action) ActionEntry {
	for _, e := range Actions {
		if e.Action == action {
			return e
		}
	}
	return ActionEntry{Action: action, OptIn: true}
}

// Disruptive reports whether a repair could hurt a working agent, and so passes through the brake.
func Disruptive(reason v1alpha1.Reason, action v1alpha1.Action) bool {
	return action != v1alpha1.RestoreObjects && action != v1alpha1.UnblockNamespace && reason != FeaturesMissing.Reason
}
