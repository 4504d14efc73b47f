package cause

import "github.com/remora/remora/internal/finding"

// admissionRows are for a pod that the child does not create. A webhook comes first, since its name and its message can have any words.
var admissionRows = []Row{
	{
		ID:      "WebhookDenies",
		When:    When{From: Admission | Condition, Words: `admission webhook "([\w.-]+)" denied`},
		Says:    "admission webhook {1} refuses it",
		Remedy:  "Exempt the namespace from the rule that the message names, or change the pod to meet that rule." + showWebhooks,
		Example: `admission webhook "validation.gatekeeper.sh" denied the request: container has no resource limits`,
	},
	{
		ID:   "PodSecurityRefuses",
		When: When{From: Admission, Words: `^violates PodSecurity`},
		Says: "Pod Security admission refuses it",
		Remedy: "If what the message lists is acceptable, exempt namespace {namespace}. The level comes from the namespace's " +
			"labels or, if it has none, from the cluster's Pod Security admission configuration. In the downstream cluster: kubectl " +
			"get namespace {namespace} --show-labels.",
		Example: `violates PodSecurity "restricted:latest": allowPrivilegeEscalation != false`,
	},
	{
		ID:   "PolicyRefuses",
		When: When{From: Admission | Condition, Words: `ValidatingAdmissionPolicy '([\w.-]+)'`},
		Says: "ValidatingAdmissionPolicy {1} refuses it",
		Remedy: "Exempt the namespace in the policy's binding, or change the pod to meet the policy. In the downstream cluster: " +
			"kubectl describe validatingadmissionpolicy {1}.",
		Example: "ValidatingAdmissionPolicy 'limits' with binding 'all' denied request: every container needs limits",
	},
	{
		ID: LimitRangeRefuses,
		When: When{From: Admission,
			Words: `(?:maximum|minimum) \S+ usage per (?:Container|Pod)|max limit to request ratio|must be less than or equal to \w+ limit`},
		Says:    "a LimitRange refuses it",
		Remedy:  "Change or delete the LimitRange, or set resources within its bounds in {customization}" + showLimitRanges,
		Example: "maximum memory usage per Container is 512Mi, but limit is 1Gi",
	},
	{
		ID:   "ReferenceMissing",
		When: When{From: Admission, Words: `no (PriorityClass) with name|(serviceaccount|RuntimeClass) "[^"]*" not found`},
		Says: "it names a {1}{2} that does not exist",
		Remedy: "Create the object that the message names, or remove the name from the pod's spec. In the downstream cluster: " +
			"kubectl get {1}{2} -A.",
		Example: "no PriorityClass with name cattle-cluster-agent-priority-class was found",
	},
	{
		ID:   "QuotaRefuses",
		When: When{From: Admission, Words: `^(?:exceeded|failed|insufficient|status unknown for) quota`},
		Says: "a ResourceQuota refuses it",
		Remedy: "If the message says `must specify`, set those resources in {customization} Otherwise raise the quota of " +
			"namespace {namespace}. In the downstream cluster: kubectl -n {namespace} describe resourcequota.",
		Example: "exceeded quota: small, requested: pods=1, used: pods=4, limited: pods=4",
	},
}

// schedulerRows are for a pod that no node can take.
var schedulerRows = []Row{
	{
		ID:      "CloudControllerMissing",
		When:    When{From: Scheduler, Words: `node\.cloudprovider\.kubernetes\.io/uninitialized`},
		Says:    "the nodes wait for a cloud controller manager",
		Remedy:  "The nodes wait for a cloud controller manager. Install or fix it in the child." + showNodes,
		Example: "node(s) had untolerated taint {node.cloudprovider.kubernetes.io/uninitialized: true}",
	},
	{
		ID: "NoReadyNode",
		When: When{From: Scheduler,
			Words: `node\.kubernetes\.io/(?:not-ready|unreachable|\w+-pressure)|were unschedulable|no nodes available`},
		Says: "no node is ready and open to pods",
		Remedy: "The child lacks a node that is ready and open to pods. Uncordon a node that is cordoned. For any other node, " +
			"its conditions say whether the kubelet, the network plugin, memory or the disk is at fault." + showNodes,
		Example: "node(s) had untolerated taint {node.kubernetes.io/not-ready: }",
	},
	{
		ID:      "NoCapacity",
		When:    When{From: Scheduler, Words: `Insufficient|Too many pods`},
		Says:    "no node has room for it",
		Remedy:  "Add capacity, or lower its requests in {customization}" + showNodes,
		Example: "Insufficient memory",
	},
	{
		ID:      "TaintNotTolerated",
		When:    When{From: Scheduler, Words: `taint`},
		Says:    "the nodes have a taint that it does not tolerate",
		Remedy:  "Add a node without that taint, or add a toleration for the taint to {customization}" + showNodes,
		Example: "node(s) had untolerated taint {example.com/dedicated: true}",
	},
	{
		ID:   "AffinityNotMet",
		When: When{From: Scheduler, Words: `affinity|node selector`},
		Says: "no node matches its affinity",
		Remedy: "Add a node that its affinity and nodeSelector match, or correct them in {customization} In the downstream " +
			"cluster: kubectl get nodes --show-labels.",
		Example: "node(s) didn't match Pod's node affinity/selector",
	},
}

// pullRows are for an image that cannot be pulled.
var pullRows = []Row{
	{
		ID:      "RegistryLimitsPulls",
		When:    When{From: Pull, Words: `(?i)toomanyrequests|429 Too Many|rate limit`},
		Says:    "the registry limits the rate of pulls",
		Remedy:  "Give the nodes a login for the registry or a mirror, or set another registry in {images}.{delivery}" + showPods,
		Example: "toomanyrequests: You have reached your pull rate limit",
	},
	{
		ID:      "RegistryNameNotResolved",
		When:    When{From: Pull, Layer: DNS},
		Says:    "the node cannot resolve the registry's name",
		Remedy:  "Fix DNS on the nodes, or correct the registry in {images}.{delivery}" + showPods,
		Example: "dial tcp: lookup mirror.example.com: no such host",
	},
	{
		ID:      "RegistryWithoutTLS",
		When:    When{From: Pull, Why: NotTLS},
		Says:    "the registry does not speak TLS",
		Remedy:  "Give the registry TLS, or tell the nodes' container runtime to use HTTP for it." + showPods,
		Example: "http: server gave HTTP response to HTTPS client",
	},
	{
		ID:      "RegistryCertificateRejected",
		When:    When{From: Pull, Layer: TLS, Words: `x509: `},
		Says:    "the node does not accept the registry's certificate",
		Remedy:  "Give the nodes' container runtime the registry's CA, or correct the registry's certificate." + showPods,
		Example: "tls: failed to verify certificate: x509: certificate signed by unknown authority",
	},
	{
		ID:   "RegistryUnreachable",
		When: When{From: Pull, Layer: Proxy | TCP | TLS},
		Says: "the node cannot reach the registry",
		Remedy: "Open the way from the nodes to the registry, give their container runtime a proxy, " +
			"or set a registry that they can reach in {images}.{delivery}" + showPods,
		Example: "dial tcp 192.0.2.5:443: i/o timeout",
	},
	{
		ID: "RegistryRefusesLogin",
		When: When{From: Pull,
			Words: `(?i)unauthorized|authorization failed|authentication required|no basic auth|access denied|403 Forbidden`},
		Says: "the registry refuses the login, or does not have the image: many registries give the same answer for both",
		Remedy: "Pull the image by hand, with a login that works. If that fails too, copy the image to that path, or correct the " +
			"registry or the image override. If it works, correct the registry's pull secret. These are set in {images}.{delivery}" + showPods,
		Example: "failed to authorize: failed to fetch anonymous token: 401 Unauthorized",
	},
	{
		ID:   "ImageForOtherPlatform",
		When: When{From: Pull, Words: `no match for platform|no matching manifest`},
		Says: "it is not built for the node's architecture",
		Remedy: "Copy the image to the registry with all its architectures. If it is not published for that architecture, " +
			"run the pod on a node of another architecture. In the downstream cluster: kubectl get nodes -L kubernetes.io/arch.",
		Example: "no match for platform in manifest: not found",
	},
	{
		ID:      "ImageNotInRegistry",
		When:    When{From: Pull, Words: `not found|manifest unknown`},
		Says:    "the registry does not have it",
		Remedy:  "Copy the image to that registry, or correct the registry or the image override in {images}.{delivery}" + showPods,
		Example: `failed to resolve reference "mirror.example.com/rancher/rancher-agent:v2.15.1": not found`,
	},
	{
		ID:      "NodeDiskFull",
		When:    When{From: Pull, Words: `no space left`},
		Says:    "the node's disk is full",
		Remedy:  "Free space on the node." + showNode,
		Example: "failed to extract layer: no space left on device",
	},
}

// podRows are for the states and Events of pods.
var podRows = []Row{
	{
		ID:   OutOfMemory,
		When: When{From: State | Event, Words: `^OOMKilled|container init was OOM-killed`},
		Says: "it runs out of memory (OOMKilled)",
		Remedy: "Raise its memory limit in {customization} If it has no limit, its node is short of memory: add memory, or give " +
			"it a memory request. If its use of memory grows without end, look for a release that fixes the leak." + showPods,
		Example: "OOMKilled: exit code 137",
	},
	{
		ID:   MustNotRunAsRoot,
		When: When{From: State, Words: `runAsNonRoot and image|breaks non-root policy`},
		Says: "its securityContext forbids the user that its image runs as",
		Remedy: "Rancher's agent runs as root. Remove runAsNonRoot, or exempt namespace {namespace} from the policy that adds it." +
			showPodSpec,
		Example: "CreateContainerConfigError: container has runAsNonRoot and image will run as root",
	},
	{
		ID:   "VariableSourceMissing",
		When: When{From: State, Words: `^CreateContainerConfigError: (?:(?:secret|configmap) "|couldn't find key)`},
		Says: "a Secret or ConfigMap that its variables come from is missing or lacks a key",
		Remedy: "Create what the message names in namespace {namespace}, or remove the reference from {variables} In the " +
			"downstream cluster: kubectl -n {namespace} get secrets,configmaps.",
		Example: `CreateContainerConfigError: secret "proxy" not found`,
	},
	{
		ID:   "CommandNotStarted",
		When: When{From: State, Words: `executable file not found|exec: "[^"]*": (?:stat |permission denied)`},
		Says: "its command cannot be started",
		Remedy: "If the spec sets a command, remove it. If not, the image is not the right one: correct it in {images}.{delivery}" +
			showPodSpec,
		Example: `StartError: exit code 128: exec: "run.sh": executable file not found in $PATH`,
	},
	{
		ID:      ContainerKilled,
		When:    When{From: State, Words: `exit code 137$`},
		Says:    "something kills it (exit code 137)",
		Remedy:  "Look in the kernel's and the kubelet's log on its node, above all for a lack of memory." + showNode,
		Example: "Error: exit code 137",
	},
	{
		ID:      "ContainerStopped",
		When:    When{From: State, Words: `exit code 143$`},
		Says:    "something stops it (exit code 143)",
		Remedy:  "Look in the kubelet's log on its node for the cause, and for restarts of the container runtime." + showNode,
		Example: "Error: exit code 143",
	},
	{
		ID:   ProbeFails,
		When: When{From: Event, Words: `^Unhealthy: (?:Liveness|Startup)`},
		Says: "the kubelet kills it, because a probe fails",
		Remedy: "If the probe times out, give the pod more CPU, or loosen the probe. If it is refused, the program does not " +
			"start: read its log. Rancher gives its own agent no such probe, so remove one that was added there." + showPods,
		Example: "Unhealthy: Liveness probe failed: HTTP probe failed with statuscode: 503",
	},
	{
		ID:      "Evicted",
		When:    When{From: Event, Words: `^Evicted: `},
		Says:    "a node has evicted it",
		Remedy:  "Relieve the node of what it lacks, or give the pod resource requests in {customization}" + showNodes,
		Example: "Evicted: The node was low on resource: memory.",
	},
	{
		ID:   SandboxNotCreated,
		When: When{From: Event, Words: `^FailedCreatePodSandBox: `},
		Says: "the node cannot create the pod's sandbox",
		Remedy: "No pod can start on that node until what the Event names is fixed, " +
			"as a rule its network plugin (CNI) or its container runtime." + showNode,
		Example: "FailedCreatePodSandBox: stat /var/lib/calico/nodename: no such file or directory",
	},
	{
		ID:      NetworkPluginNotReady,
		When:    When{From: Event, Words: `^NetworkNotReady: `},
		Says:    "the node's network is not ready",
		Remedy:  "Install or fix the child's network plugin (CNI). In the downstream cluster: kubectl get daemonsets -A.",
		Example: "NetworkNotReady: network is not ready: cni plugin not initialized",
	},
	{
		ID:      "VolumeNotMounted",
		When:    When{From: Event, Words: `^FailedMount: `},
		Says:    "a volume cannot be mounted",
		Remedy:  "Create or fix what the Event names, and the kubelet goes on." + showPods,
		Example: `FailedMount: MountVolume.SetUp failed for volume "cattle-credentials": secret not found`,
	},
	{
		ID:      NodeNotReady,
		When:    When{From: Event, Words: `^NodeNotReady: `},
		Says:    "the pod's node is not ready",
		Remedy:  "Bring the pod's node back, or delete the pod so that another node takes it." + showNode,
		Example: "NodeNotReady: Node is not ready",
	},
	{
		ID:   BackOffOutlastsCause,
		Says: "its pod only waits out the kubelet's back-off, and the cause of its last failure has gone",
		Remedy: "Wait up to five minutes for the kubelet, or end the wait." + finding.InDownstream +
			"kubectl -n {namespace} delete pod -l app={name}.",
	},
	{
		ID:      RolloutPaused,
		Says:    "the Deployment's rollout is paused",
		Remedy:  "Resume it. In the downstream cluster: kubectl -n {namespace} rollout resume deployment {name}.",
		Example: "DeploymentPaused: Deployment is paused",
	},
	{
		ID:   RolloutNotBegun,
		Says: "Kubernetes has not begun its rollout",
		Remedy: "If this lasts, check the downstream cluster's kube-controller-manager, which begins each rollout. In the " +
			"downstream cluster: kubectl -n kube-system get lease kube-controller-manager -o yaml.",
		Example: "generation: 5, observedGeneration: 4",
	},
	{
		ID:   SidecarFails,
		Says: "container {1} of its pod fails",
		Remedy: "That container's state, Events and log say why. Its settings are in the manifest or the mutating webhook that " +
			"adds the container." + showPods,
		Example: "istio-proxy: CrashLoopBackOff", Values: []string{"istio-proxy"},
	},
	{
		ID:   SpecIncomplete,
		Says: "the Deployment lacks something that every agent needs",
		Remedy: "Put it back, or delete the Deployment, and it is restored. In the downstream cluster: kubectl -n {namespace} " +
			"edit deployment {name}.",
		Example: "ERROR: --server is a required option",
	},
}
