package finding

import "github.com/remora/remora/api/v1alpha1"

// Reasons about the cluster agent.
var (
	NamespaceMissing = &Entry{
		Reason: "NamespaceMissing", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning:   "Namespace cattle-system is gone, and the agent with it. Rancher has no tunnel through which to put it back.",
		Remedy:    "Restore the agent from Rancher's import manifest, with CATTLE_FEATURES added.",
	}
	AgentMissing = &Entry{
		Reason: "AgentMissing", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning:   "The agent's Deployment is gone. Rancher has no tunnel through which to put it back.",
		Remedy:    "Restore the agent from Rancher's import manifest, with CATTLE_FEATURES added.",
	}
	ObjectMissing = &Entry{
		Reason: "ObjectMissing", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning:   "The agent's ServiceAccount, RBAC, credentials Secret or Service is gone. A running pod may last until it restarts.",
		Remedy:    "Create the object again from Rancher's import manifest. Give a Secret the name that the message has.",
	}
	NamespaceTerminating = &Entry{
		Reason: "NamespaceTerminating", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "Namespace cattle-system is being deleted, and nothing can be created in it. Rancher's own finalizers are removed by " +
			"the agent, which is gone, so they would block it for ever.",
		Remedy: "If it is still there after --stuck-after, remove Rancher's finalizers, and no others. " +
			"The agent is restored once the namespace is gone.",
	}
	WebhookBlocking = &Entry{
		Reason: "WebhookBlocking", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "The webhook configurations rancher.cattle.io call a webhook that is not there, " +
			"so namespaces cannot be created or changed. The API server says `service \"rancher-webhook\" not found`.",
		Remedy: "Delete both webhook configurations; Rancher's webhook creates them again when it is installed.",
	}
	FeaturesMissing = &Entry{
		Reason: "FeaturesMissing", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "The agent has no CATTLE_FEATURES, as when it comes from the import manifest. " +
			"It runs and opens its tunnel, but never counts as connected.",
		Remedy: "Set CATTLE_FEATURES on container cluster-register.",
	}
	FeaturesInvalid = &Entry{
		Reason: "FeaturesInvalid", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "CATTLE_FEATURES does not parse, has a key that the agent does not know, " +
			"or has a wrong value for a key that is the same on every cluster. " +
			"One bad entry makes the agent discard them all and log `failed to apply feature args`.",
		Remedy: "Set the whole of CATTLE_FEATURES on container cluster-register.",
	}
	FeaturesOverridden = &Entry{
		Reason: "FeaturesOverridden", Area: ClusterAgent, Severity: v1alpha1.SeverityWarning,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "CATTLE_FEATURES comes from the Rancher cluster's agentEnvVars, or from a reference, " +
			"and replaces Rancher's own value whole. It is an Error when that value cannot work.",
		Remedy: "Remove CATTLE_FEATURES from the cluster's agent environment variables in Rancher.",
	}
	PermissionsChanged = &Entry{
		Reason: "PermissionsChanged", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "The agent's roles or bindings were narrowed, or removed while it was connected, perhaps on purpose. " +
			"It is a Warning while the cluster stays connected.",
		Remedy: "If this was not meant, put back the rules or the subject of Rancher's manifest.",
	}
	CredentialsStale = &Entry{
		Reason: "CredentialsStale", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "Rancher no longer accepts the agent's token, the agent was not restarted after its Secret got a new token, " +
			"or CATTLE_CREDENTIAL_NAME differs from the mounted Secret, which the agent's hourly sweep then deletes.",
		Remedy: "Give the agent a current token, in a Secret that its volume and CATTLE_CREDENTIAL_NAME both name. " + RestartAgent,
	}
	CAChecksumMismatch = &Entry{
		Reason: "CAChecksumMismatch", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "CATTLE_CA_CHECKSUM differs from the cacerts setting, so the agent exits at start or does not trust Rancher. " +
			"While the cluster is connected it is a Warning, and the agent is restarted only if Remora has verified Rancher with " +
			"cacerts, as the agent will.",
		Remedy: "Set CATTLE_CA_CHECKSUM to the second checksum in the message.",
	}
	ServiceAccountReplaced = &Entry{
		Reason: "ServiceAccountReplaced", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning:   "The running pod is older than its ServiceAccount, so the downstream cluster rejects its token as `Unauthorized`.",
		Remedy:    "Restart the agent once.",
	}
	AgentScaledDown = &Entry{
		Reason: "AgentScaledDown", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning:   "The agent has 0 replicas, so Rancher cannot reach the cluster. Someone may have done that on purpose.",
		Remedy:    "Scale it up." + InDownstream + "kubectl -n cattle-system scale deployment cattle-cluster-agent --replicas=1.",
	}
	ServerURLMismatch = &Entry{
		Reason: "ServerURLMismatch", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Blocks:    Block{Order: 5, As: v1alpha1.HeldByIdentity},
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "The agent belongs to this Rancher installation and uses another URL than server-url. " +
			"A copy of this Rancher, restored elsewhere, looks the same, so nothing else is repaired. " +
			"While the cluster is connected it is a Warning, and RepointAgent leaves the agent alone.",
		Remedy: "If server-url is where the cluster belongs, put it into CATTLE_SERVER and into the key url of the agent's " +
			"credentials Secret. " + RestartAgent,
	}
	ForeignAgent = &Entry{
		Reason: "ForeignAgent", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Blocks:    Block{Order: 4, As: v1alpha1.HeldByIdentity},
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning:   "The agent belongs to another Rancher, or to another live cluster of this one. Nothing else is repaired.",
		Remedy: "If the cluster was moved, annotate the Cluster `imported=true`. " +
			"If it belongs here, apply this Rancher's import manifest to it.",
	}
	AgentVersionSkew = &Entry{
		Reason: "AgentVersionSkew", Area: ClusterAgent, Severity: v1alpha1.SeverityWarning,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "The agent is connected, and older than the server. For --stuck-after this is an upgrade in progress, and only Info. " +
			"Where Rancher has already deployed a newer agent, someone has chosen the older image, and it is only reported. So is an agent " +
			"whose image was changed by hand.",
		Remedy: "Ask Rancher to redeploy it: annotate the Rancher cluster io.cattle.agent.force.deploy=true.",
	}
	RedeployPending = &Entry{
		Reason: "RedeployPending", Area: ClusterAgent, Severity: v1alpha1.SeverityInfo,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "The agent comes from the import manifest or from another Rancher, " +
			"and lacks something that only Rancher's own deployment gives it: its priority class, " +
			"tolerations for the control plane's taints, or the authorized cluster endpoint. " +
			"Where a redeploy would undo a hand edit of the image or the tolerations, it is only reported.",
		Remedy: "Once it is connected, ask Rancher to redeploy it: annotate the Rancher cluster io.cattle.agent.force.deploy=true.",
	}
	RancherDeployFailing = &Entry{
		Reason: "RancherDeployFailing", Area: ClusterAgent, Severity: v1alpha1.SeverityWarning,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "Rancher's own attempt to deploy the agent failed (AgentDeployed=False). The message quotes Rancher's error. Asking " +
			"again would not help.",
		Remedy: "Fix what Rancher's error names; Rancher retries by itself. " +
			"If the error names a field, correct the agent's customization in Rancher. If it names a webhook or a right, " +
			"the downstream cluster refuses the write. Read the whole error in the condition AgentDeployed." +
			InManagement + "kubectl describe clusters.management.cattle.io ID.",
	}
	AgentNotRunning = &Entry{
		Reason: "AgentNotRunning", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "The Deployment has no ready pod of its current spec. " +
			"The message names the cause: admission, quota, scheduling, image pull, an Event, memory, a panic, or a request that fails. " +
			"An error that Remora does not know is in the evidence. A rollout in progress is not reported. " +
			"It is a Warning if the cluster works, and only a sidecar fails or the rollout is paused or has not begun.",
		Remedy: podDoesNotRun + DescribeCommand,
	}
	CleanupInProgress = &Entry{
		Reason: "CleanupInProgress", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Blocks:    Block{Order: 3, As: v1alpha1.HeldByFinding},
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "Rancher's cleanup Job, from an earlier removal, is running in the downstream cluster. It sleeps for a minute and then " +
			"deletes cattle-system, so nothing is written until it ends.",
		Remedy: "Wait for the Job to end. The agent is then restored.",
	}
	CleanupJobStuck = &Entry{
		Reason: "CleanupJobStuck", Area: ClusterAgent, Severity: v1alpha1.SeverityWarning,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "Rancher's cleanup Job failed or could not start, for longer than --stuck-after. " +
			"Turtles will not import while it exists, and if it ever runs it deletes the agent.",
		Remedy: "Delete the Job and its pods.",
	}
	ImmutableFieldConflict = &Entry{
		Reason: "ImmutableFieldConflict", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.AgentHealthyCondition,
		Meaning: "One of the agent's bindings refers to another role, perhaps as a deliberate restriction. " +
			"A roleRef cannot be patched. It is a Warning while the cluster stays connected.",
		Remedy: "If this was not meant, delete the binding and create it again from Rancher's manifest.",
	}
	AgentConnecting = &Entry{
		Reason: "AgentConnecting", Area: ClusterAgent, Severity: v1alpha1.SeverityInfo, Undecided: true, Recheck: Slowly,
		Meaning: "The agent is being rolled out, or its pod started less than --import-grace ago, and no request through Rancher has " +
			"worked yet. Where no request can be made, Rancher has yet to say Connected and Ready of this pod. Every import and every " +
			"restart goes through this. After an outage of Rancher, the agent gets 30 seconds to connect again.",
		Remedy: "Nothing to do. If it does not connect, RancherDisconnected or AgentNotRunning follows.",
	}
	RancherDisconnected = &Entry{
		Reason: "RancherDisconnected", Area: ClusterAgent, Severity: v1alpha1.SeverityError,
		Condition: v1alpha1.RancherConnectedCondition,
		Meaning: "Nothing is wrong with the agent in the downstream cluster, and Rancher answers, yet Rancher says that the cluster is " +
			"not connected, or requests through Rancher fail. The message has the cause from the agent's log, and the evidence any error " +
			"there that Remora does not know.",
		Remedy: "Find the last line about the proxy in the agent's log. If the agent never tries to connect, the lines before say why. " +
			"If it tries and fails, check the child's DNS, proxy and firewall, and that Rancher's load balancer forwards WebSockets. " +
			"If it has connected, Rancher's log for this cluster's ID says why that does not count." +
			InDownstream + "kubectl -n cattle-system logs -l app=cattle-cluster-agent --tail=-1.",
	}
)

// RestartAgent ends a remedy that changes the agent's Secret, which it reads only as it starts.
const RestartAgent = "Then restart the agent." + RestartCommand

// podDoesNotRun is the remedy where the cause is not known.
const podDoesNotRun = "Without a pod, the Events of its ReplicaSet say what refuses it. If the pod is Pending, its Events say " +
	"what the scheduler or the node lacks. If a container has ended, its last state and its log say why."
