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
	// extra scenarios repeat most of another one on a real Rancher, so a run plays them only if it is asked to.
	extra bool
	// What happens during prepare is not judged.
	prepare, damage func(*play)

	// want are the findings that must come, and may those that can. Any other Error or Warning is a false alarm.
	want, may reasons
	// repairs must be made in this order, and confirmed.
	repairs actions
	// starts is how many agent pods may start, for an agent with one replica.
	starts between
	// staysConnected forbids Rancher to take Connected or Ready back. crashes lets the agent exit.
	staysConnected, crashes bool
	// mayRetry lets Remora end a back-off that the kubelet may also end in time.
	mayRetry bool
	// changesCourse lets a repair end as Superseded, because the scenario changes what is to be written.
	changesCourse bool
}

// ownDoing has the findings that are true of the scenario itself, and outlast it: so many new pods are flapping, for an hour.
func (s scenario) ownDoing() reasons {
	if s.starts.most >= 3 && s.name != firstImport {
		return reasons{"AgentFlapping"}
	}
	return nil
}

type between struct{ least, most int }

// fleetGetsProxy can come because Rancher gives the cluster's variables to the Fleet agent too.
const fleetGetsProxy = "FleetRegistrationFailing"

const (
	firstImport   = "first-import"
	envFrom       = "env-from"
	enrolled      = "enrolled"
	secondCluster = "second-cluster"
	backOff       = "back-off"
	rancherDown   = "rancher-down"
)

var (
	turtlesHooks = []hook{stopTurtles, startTurtles}
	restore      = actions{v1alpha1.RestoreObjects}
	correct      = actions{v1alpha1.CorrectAgent}
	deliver      = actions{v1alpha1.DeliverAgentSettings}

	once = between{1, 1}
)

var scenarios = []scenario{
	// Turtles' agent, Rancher's own, and Rancher's restart of a new cluster, which can overtake another.
	{name: firstImport, prepare: (*play).removeFromRancher, damage: (*play).letTurtlesImport, starts: between{2, 3}},
	// Kubernetes mends this alone, so its times are the least that a repair can take.
	{name: "pod", extra: true, damage: (*play).deletePods, starts: once},
	{name: "token-rotation", prepare: (*play).needRotation, damage: (*play).rotateToken, starts: once},
	// A pod for each of three settings, and Rancher's own. A pod can be replaced before it has started.
	// Rancher can also apply its earlier manifest once more, when the tunnel comes back.
	{
		name: "wrong-proxy", prepare: (*play).needRanchersAgent, damage: (*play).mistypeProxy, crashes: true, changesCourse: true,
		want: reasons{"AgentNotRunning", "AgentSettingsPending"}, may: reasons{"RancherDisconnected", "RepairHeld", fleetGetsProxy},
		repairs: deliver, starts: between{3, 5},
	},
	// The import manifest's pod, the same with its features, the corrected pod, and Rancher's own.
	{
		name: "wrong-server", needs: turtlesHooks, prepare: (*play).withoutTurtles, damage: (*play).mistypeServer, crashes: true,
		want: reasons{"FeaturesMissing", "AgentNotRunning", "AgentSettingsPending"}, may: reasons{"RancherDisconnected"},
		repairs: actions{v1alpha1.CorrectAgent, v1alpha1.DeliverAgentSettings}, starts: between{2, 4},
	},
	// The pod with the proxy, the pod without features, which Remora's correction can overtake, and the corrected one.
	{
		name: envFrom, prepare: (*play).needRanchersAgent, damage: (*play).moveFeaturesToConfigMap, crashes: true,
		want: reasons{"AgentNotRunning", "FeaturesMissing"}, may: reasons{"RancherDisconnected"}, repairs: correct, starts: between{2, 3},
	},
	// Two restores, and Rancher's apply after each.
	{
		name: "restore", needs: turtlesHooks, prepare: (*play).deployVariables, damage: (*play).restoreAndRemoveVariables,
		want: reasons{"NamespaceMissing", "AgentMissing", "LastAppliedOutdated"}, may: reasons{"NamespaceTerminating", "WebhookBlocking"},
		repairs: actions{v1alpha1.RestoreObjects, v1alpha1.RecordLastApplied}, starts: between{4, 4},
	},
	{
		name: "namespace", extra: true, needs: turtlesHooks, prepare: (*play).withoutTurtles, damage: (*play).deleteNamespace,
		want: reasons{"NamespaceMissing"}, may: reasons{"NamespaceTerminating", "WebhookBlocking"}, repairs: restore, starts: once,
	},
	{
		name: "secret", extra: true, needs: turtlesHooks, prepare: (*play).withoutTurtles, damage: (*play).deleteSecrets,
		want: reasons{"ObjectMissing"}, repairs: restore, staysConnected: true,
	},
	{
		name: "service-account", needs: turtlesHooks, prepare: (*play).withoutTurtles, damage: (*play).deleteServiceAccount,
		want: reasons{"ObjectMissing", "ServiceAccountReplaced"}, repairs: actions{v1alpha1.RestoreObjects, v1alpha1.CorrectAgent}, starts: once,
	},
	{
		name: "binding", needs: turtlesHooks, prepare: (*play).withoutTurtles, damage: (*play).deleteBinding,
		want: reasons{"PermissionsChanged"}, repairs: actions{v1alpha1.RestorePermissions}, staysConnected: true,
	},
	// The apply costs one or two starts, as in second-apply. The image and Rancher's two deploys cost one each.
	{
		name: "mirrored-image", prepare: (*play).needPriorityClass, damage: (*play).mirrorImage,
		want:    reasons{"FeaturesMissing", "RedeployPending"},
		repairs: actions{v1alpha1.CorrectAgent, v1alpha1.RequestRancherRedeploy}, starts: between{4, 5},
	},
	// Remora's correction can overtake the pod without features.
	{
		name: "second-apply", prepare: (*play).needRanchersAgent, damage: (*play).applyImportManifest,
		want: reasons{"FeaturesMissing"}, repairs: correct, starts: between{1, 2},
	},
	{
		name: "token-expiry", extra: true, prepare: (*play).needTurtlesToken, damage: (*play).expireToken,
		want: reasons{"CredentialsStale"}, may: reasons{"AgentTokenExpiring"}, repairs: correct, starts: once,
	},
	// Turtles acts only once Rancher misses the agent, and a running agent outlives its Secret and its binding.
	{
		name: "secret-turtles", extra: true, prepare: (*play).needRanchersAgent,
		damage: turtlesFirst((*play).secretIsBack, (*play).deleteSecrets, (*play).deletePods),
		want:   reasons{"ObjectMissing"}, repairs: restore, starts: once,
	},
	{
		name: "service-account-turtles", extra: true, damage: turtlesFirst((*play).serviceAccountIsBack, (*play).deleteServiceAccount),
		want: reasons{"ServiceAccountReplaced"}, repairs: correct, crashes: true, starts: once,
	},
	{
		name: "binding-turtles", extra: true, damage: turtlesFirst((*play).bindingIsBack, (*play).deleteBinding, (*play).deletePods),
		may: reasons{"AgentNotRunning"}, crashes: true, mayRetry: true, starts: once,
	},
	// Turtles' agent, and the same with its features.
	{
		name: "namespace-turtles", extra: true, damage: turtlesFirst((*play).rolledOut, (*play).deleteWebhooks, (*play).deleteNamespace),
		want: reasons{"FeaturesMissing"}, repairs: correct, starts: between{2, 2},
	},
	{
		name: "deployment-turtles", damage: turtlesFirst((*play).rolledOut, (*play).deleteDeployment),
		want: reasons{"FeaturesMissing"}, repairs: correct, starts: between{2, 2},
	},
	{
		name: "token-and-secret", needs: []hook{stopTurtles, startTurtles, stopRancher, startRancher},
		prepare: (*play).needTurtlesToken, damage: (*play).loseTokenAndSecret,
		want: reasons{"ObjectMissing", "CredentialsStale"}, may: reasons{"AgentTokenExpiring"},
		repairs: actions{v1alpha1.RestoreObjects, v1alpha1.CorrectAgent}, starts: once,
	},
	{name: "account-token", damage: (*play).deleteAccountToken, want: reasons{"RancherCredentialsRefused"}, repairs: correct, starts: once},
	{
		name: "agent-errors", damage: (*play).playErrors, crashes: true, want: reasons{"AgentNotRunning", "RancherDisconnected"},
		// Between two bad pods, requests fail while Rancher still says Connected.
		may: reasons{"ServerURLMismatch", "CAChecksumMismatch", "CredentialsStale", "RepairHeld", "RancherNotReady"}, starts: between{3, 5},
	},
	// The pod that meets the fault, and the pod that takes its place.
	{
		name: "mtu", needs: []hook{dropLargePackets, passLargePackets}, crashes: true, starts: between{2, 2},
		damage: spoilPath(dropLargePackets, passLargePackets, "RancherDisconnected", "hangs on a larger answer"),
		want:   reasons{"RancherDisconnected"}, may: reasons{"RepairHeld", "TunnelWedged", "RancherNotReady", "FleetAgentSilent"},
	},
	{
		name: "login-page", needs: []hook{serveLoginPage, serveRancher}, crashes: true, starts: between{2, 2},
		damage: spoilPath(serveLoginPage, serveRancher, "AgentNotRunning", "answers in Rancher's place"),
		want:   reasons{"AgentNotRunning"}, may: reasons{"RancherDisconnected", "RepairHeld", "FleetAgentSilent"},
	},
	{
		name: "own-api-proxied", needs: []hook{startProxy, stopProxy}, damage: (*play).proxyOwnAPI, crashes: true, starts: between{1, 2},
		want: reasons{"AgentNotRunning"}, may: reasons{"RancherDisconnected", "RepairHeld"},
	},
	{
		name: "fleet-agent", extra: true, prepare: (*play).needFleetAgent, damage: (*play).deleteFleetAgent,
		want: reasons{"FleetAgentMissing"}, repairs: actions{v1alpha1.RedeployFleetAgent}, staysConnected: true,
	},
	// What is wanted of Remora depends on Fleet's version, so the damage sets it. The agent's bundle is not ready for over --stuck-after.
	{
		name: "fleet-release", prepare: (*play).needFleetRelease, damage: (*play).interruptFleetUpgrade,
		may: reasons{"FleetConditionFailing"}, staysConnected: true,
	},
	{
		name: "fleet-registration", prepare: (*play).needFleetAgent, damage: (*play).misdirectFleetAgent,
		want: reasons{"FleetRegistrationFailing"}, may: reasons{"FleetAgentOutdated", "FleetAgentMissing"},
		repairs: actions{v1alpha1.RedeployFleetAgent}, staysConnected: true,
	},
	// Before a change of CA locks out its agent too.
	{
		name: enrolled, enrolled: true, damage: (*play).deleteNamespace,
		want: reasons{"NamespaceMissing"}, may: reasons{"NamespaceTerminating", "WebhookBlocking"}, repairs: restore, starts: once,
	},
	{
		name: "ten-restores", extra: true, needs: turtlesHooks, prepare: (*play).withoutTurtles, damage: (*play).restoreTenTimes,
		want: reasons{"NamespaceMissing", "AgentMissing"}, may: reasons{"NamespaceTerminating", "WebhookBlocking"},
		repairs: restore, starts: between{10, 10},
	},
	// Before the tunnel is cut: for two minutes after that, a failed request counts towards TunnelUnstable.
	{name: secondCluster, damage: (*play).lendToken, want: reasons{"RancherRecordMismatch"}, starts: once},
	{
		name: "silent-tunnel", needs: []hook{dropOpenConnections, passOpenConnections}, damage: (*play).dropOpenConnections,
		may: reasons{"TunnelWedged", "RancherDisconnected", "RancherNotReady"},
	},
	{
		name: "unstable-tunnel", needs: []hook{cutTunnels, keepTunnels}, damage: (*play).cutTunnels, want: reasons{"TunnelUnstable"},
		may: reasons{"TunnelWedged", "RancherDisconnected", "RancherNotReady", "AgentFlapping"},
	},
	{
		name: "after-outage", needs: []hook{stopIngress, startIngress}, prepare: (*play).needToken, damage: (*play).outlastOutage,
		crashes: true, want: reasons{"AgentNotRunning"}, may: reasons{"RancherUnavailable"}, starts: once,
	},
	{name: rancherDown, needs: []hook{stopRancher, startRancher}, damage: (*play).takeRancherDown, want: reasons{"RancherUnavailable"}},
	// The pod that crashes during the outage, and the pod that takes its place.
	{
		name: backOff, needs: []hook{stopIngress, startIngress}, damage: (*play).crashDuringOutage, crashes: true,
		want: reasons{"RancherUnavailable", "AgentNotRunning"}, may: reasons{"RancherDisconnected", "FleetAgentSilent"},
		repairs: actions{v1alpha1.RetryAgent}, starts: between{2, 2},
	},
	{
		name: "ca-change", needs: []hook{changeCA}, damage: (*play).rotateCA,
		want: reasons{"CAChecksumMismatch"}, may: reasons{"RancherUnavailable", "RepairHeld", "FleetAgentOutdated"},
		repairs: correct, starts: once,
	},
}
