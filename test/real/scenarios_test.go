package realtest

import "github.com/remora/remora/api/v1alpha1"

type (
	reasons = []v1alpha1.Reason
	actions = []v1alpha1.Action
)

// scenario is one kind of damage. Each starts from a healthy cluster, and has to end with one.
type scenario struct {
	name  string
	needs []hook
	// enrolled scenarios are played on the cluster that was imported by hand.
	enrolled bool
	// What happens during prepare is not judged.
	prepare, damage func(*play)

	// want are the findings that must come, and may those that can. Any other Error or Warning is a false alarm.
	want, may reasons
	// repairs must be made in this order, and confirmed.
	repairs actions
	// staysConnected forbids Rancher to take Connected or Ready back. crashes lets the agent exit.
	staysConnected, crashes bool
}

// agentStarts is how many agent pods each scenario may start, for an agent with one replica.
var agentStarts = map[string]struct{ least, most int }{
	// Turtles' agent, Rancher's own, and Rancher's restart of a new cluster, which can overtake another.
	firstImport:  {2, 3},
	"pod":        {1, 1},
	"namespace":  {1, 1},
	"deployment": {1, 1},
	// Turtles' agent, the same with its features, and Rancher's own, which has the token that Rancher follows.
	"namespace-turtles":       {3, 3},
	"deployment-turtles":      {3, 3},
	"secret":                  {0, 0},
	"secret-turtles":          {1, 1},
	"service-account":         {1, 1},
	"service-account-turtles": {1, 1},
	"binding":                 {0, 0},
	"binding-turtles":         {1, 1},
	// Remora's correction can overtake the pod without features.
	"second-apply":   {2, 3},
	"token-rotation": {1, 1},
	"token-expiry":   {1, 1},
	"account-token":  {1, 1},
	"agent-errors":   {3, 5},
	"fleet-agent":    {0, 0},
	enrolled:         {1, 1},
	secondCluster:    {1, 1},
	rancherDown:      {0, 0},
	"ca-change":      {1, 1},
	// The pod with the wrong proxy, and the corrected one, which Rancher's own deployment leaves as it is.
	"wrong-proxy": {2, 2},
}

const firstImport, enrolled, secondCluster, rancherDown = "first-import", "enrolled", "second-cluster", "rancher-down"

var (
	turtlesHooks = []hook{stopTurtles, startTurtles}
	restore      = actions{v1alpha1.RestoreObjects}
	correct      = actions{v1alpha1.CorrectAgent}

	correctAndRedeploy = actions{v1alpha1.CorrectAgent, v1alpha1.RequestRancherRedeploy}
)

var scenarios = []scenario{
	{name: firstImport, prepare: (*play).removeFromRancher, damage: (*play).letTurtlesImport},
	// Kubernetes mends this alone, so its times are the least that a repair can take.
	{name: "pod", damage: (*play).deletePods},
	{name: "token-rotation", prepare: (*play).needRotation, damage: (*play).rotateToken},
	{
		name: "second-apply", prepare: (*play).needRanchersAgent, damage: (*play).applyImportManifest,
		want: reasons{"FeaturesMissing"}, repairs: correctAndRedeploy,
	},
	{
		name: "wrong-proxy", prepare: (*play).needRanchersAgent, damage: (*play).mistypeProxy, crashes: true,
		want: reasons{"AgentNotRunning", "AgentSettingsPending"}, may: reasons{"RancherDisconnected"}, repairs: actions{v1alpha1.DeliverAgentSettings},
	},
	{
		name: "token-expiry", prepare: (*play).needTurtlesToken, damage: (*play).expireToken,
		want: reasons{"CredentialsStale"}, may: reasons{"AgentTokenExpiring"}, repairs: correct,
	},
	{
		name: "namespace", needs: turtlesHooks, prepare: (*play).withoutTurtles, damage: (*play).deleteNamespace,
		want: reasons{"NamespaceMissing"}, may: reasons{"NamespaceTerminating", "WebhookBlocking"}, repairs: restore,
	},
	{
		name: "deployment", needs: turtlesHooks, prepare: (*play).withoutTurtles, damage: (*play).deleteDeployment,
		want: reasons{"AgentMissing"}, repairs: restore,
	},
	{
		name: "secret", needs: turtlesHooks, prepare: (*play).withoutTurtles, damage: (*play).deleteSecrets,
		want: reasons{"ObjectMissing"}, repairs: restore, staysConnected: true,
	},
	{
		name: "service-account", needs: turtlesHooks, prepare: (*play).withoutTurtles, damage: (*play).deleteServiceAccount,
		want: reasons{"ObjectMissing", "ServiceAccountReplaced"}, repairs: actions{v1alpha1.RestoreObjects, v1alpha1.CorrectAgent},
	},
	{
		name: "binding", needs: turtlesHooks, prepare: (*play).withoutTurtles, damage: (*play).deleteBinding,
		want: reasons{"PermissionsChanged"}, repairs: actions{v1alpha1.RestorePermissions}, staysConnected: true,
	},
	// Turtles acts only once Rancher misses the agent, and a running agent outlives its Secret and its binding.
	{
		name: "secret-turtles", prepare: (*play).needRanchersAgent, damage: turtlesFirst((*play).secretIsBack, (*play).deleteSecrets, (*play).deletePods),
		want: reasons{"ObjectMissing"}, repairs: restore,
	},
	{
		name: "service-account-turtles", damage: turtlesFirst((*play).serviceAccountIsBack, (*play).deleteServiceAccount),
		want: reasons{"ServiceAccountReplaced"}, repairs: correct, crashes: true,
	},
	{
		name: "binding-turtles", damage: turtlesFirst((*play).bindingIsBack, (*play).deleteBinding, (*play).deletePods),
		may: reasons{"AgentNotRunning"}, crashes: true,
	},
	{
		name: "deployment-turtles", damage: turtlesFirst((*play).rolledOut, (*play).deleteDeployment),
		want: reasons{"FeaturesMissing"}, repairs: correctAndRedeploy,
	},
	{
		name: "namespace-turtles", damage: turtlesFirst((*play).rolledOut, (*play).deleteWebhooks, (*play).deleteNamespace),
		want: reasons{"FeaturesMissing"}, repairs: correctAndRedeploy,
	},
	{name: "account-token", damage: (*play).deleteAccountToken, want: reasons{"RancherCredentialsRefused"}, repairs: correct},
	{
		name: "agent-errors", damage: (*play).playErrors, crashes: true, want: reasons{"AgentNotRunning", "RancherDisconnected"},
		may: reasons{"ServerURLMismatch", "CAChecksumMismatch", "CredentialsStale", "AgentFlapping", "RepairHeld"},
	},
	{
		name: "fleet-agent", prepare: (*play).needFleetAgent, damage: (*play).deleteFleetAgent,
		want: reasons{"FleetAgentMissing"}, repairs: actions{v1alpha1.RedeployFleetAgent}, staysConnected: true,
	},
	// Before a change of CA locks out its agent too.
	{
		name: enrolled, enrolled: true, damage: (*play).deleteNamespace,
		want: reasons{"NamespaceMissing"}, may: reasons{"NamespaceTerminating", "WebhookBlocking"}, repairs: restore,
	},
	{name: secondCluster, damage: (*play).lendToken, want: reasons{"RancherRecordMismatch"}},
	{name: rancherDown, needs: []hook{stopRancher, startRancher}, damage: (*play).takeRancherDown, want: reasons{"RancherUnavailable"}},
	{
		name: "ca-change", needs: []hook{changeCA}, damage: func(p *play) { p.must(p.call(p.ctx, changeCA)) },
		want: reasons{"CAChecksumMismatch"}, may: reasons{"RancherUnavailable", "RepairHeld", "FleetAgentOutdated"}, repairs: correct,
	},
}
