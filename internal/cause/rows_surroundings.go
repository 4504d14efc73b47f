package cause

import "github.com/remora/remora/api/v1alpha1"

// The causes that no text states. Package workload proves them.
const (
	ClusterDNSNotRunning      v1alpha1.Cause = "ClusterDNSNotRunning"
	ClusterDNSUpstreamFails   v1alpha1.Cause = "ClusterDNSUpstreamFails"
	ClusterDNSBypassed        v1alpha1.Cause = "ClusterDNSBypassed"
	ClusterDomainHidesRancher v1alpha1.Cause = "ClusterDomainHidesRancher"
	PinnedAddressDiffers      v1alpha1.Cause = "PinnedAddressDiffers"
	NetworkPolicyBlocks       v1alpha1.Cause = "NetworkPolicyBlocks"
	NodeNetworkNotRunning     v1alpha1.Cause = "NodeNetworkNotRunning"
	NodeCPUExhausted          v1alpha1.Cause = "NodeCPUExhausted"
	AllConnectionsStall       v1alpha1.Cause = "AllConnectionsStall"
	CPULimitTooLow            v1alpha1.Cause = "CPULimitTooLow"
	LimitRangeStarves         v1alpha1.Cause = "LimitRangeStarves"
	CommandReplaced           v1alpha1.Cause = "CommandReplaced"
	NotScheduled              v1alpha1.Cause = "NotScheduled"
	RancherWebhookNotRunning  v1alpha1.Cause = "RancherWebhookNotRunning"
	PingHangs                 v1alpha1.Cause = "PingHangs"
	ProxyHangs                v1alpha1.Cause = "ProxyHangs"
	LargeAnswerHangs          v1alpha1.Cause = "LargeAnswerHangs"
	CANotFetched              v1alpha1.Cause = "CANotFetched"
)

// surroundingRows are found in the spec of a pod, or in the objects that the pod depends on.
var surroundingRows = []Row{
	{
		ID:     ClusterDNSNotRunning,
		Says:   "the cluster's DNS ({1}) does not run",
		Remedy: "Get the cluster's DNS running. The agent then starts by itself." + showDNS,
		Values: []string{"kube-system/coredns"},
	},
	{
		ID:   ClusterDNSUpstreamFails,
		Says: "the cluster's DNS gets no answer from its upstream server {1}",
		Remedy: "Open port 53 from the pods to that server, or name a server that works: in the nodes' resolv.conf, or in the " +
			"forward line of the Corefile." + showDNS,
		Values: []string{"192.0.2.53:53"},
	},
	{
		ID:   ClusterDNSBypassed,
		Says: "it does not ask the cluster's DNS: {1}",
		Remedy: "Give the name servers that it asks a record for Rancher's host, and open the way to them. Or have it ask the " +
			"cluster's DNS: remove dnsPolicy and dnsConfig from its spec or, if the spec has neither, correct the kubelet's " +
			"clusterDNS." + showPodSpec,
		Values: []string{"its dnsPolicy is None"},
	},
	{
		ID:     ClusterDomainHidesRancher,
		Says:   "that host is within the cluster's own domain {1}, for which the cluster's DNS asks nobody else",
		Remedy: "Add Rancher's host to the Corefile with the hosts plugin, or give the agent a host alias." + showCorefile,
		Values: []string{"example.com"},
	},
	{
		ID:   PinnedAddressDiffers,
		Says: "{2} is set to {1} in {3}, which is not where Remora finds that host",
		Remedy: "If {1} is no longer an address of Rancher, correct or remove it in {3}. In the downstream cluster: kubectl " +
			"{4} -o yaml. If the address is right:",
		Values: []string{
			"192.0.2.99", "rancher.example.com", "hostAliases of its Deployment", "-n cattle-system get deployment cattle-cluster-agent",
		},
	},
	{
		ID:   NetworkPolicyBlocks,
		Says: "NetworkPolicy {1} selects its pod, and no policy allows {2}",
		Remedy: "Add a NetworkPolicy that lets the pod reach the cluster's DNS, the cluster's API server and Rancher. In the " +
			"downstream cluster: kubectl -n {namespace} describe networkpolicies.",
		Values: []string{"default-deny", "DNS"},
	},
	{
		ID:     NodeNetworkNotRunning,
		Says:   "{1} does not run on its node {2}",
		Remedy: "The node's pods have no working network until that program runs." + showNode,
		Values: []string{"kube-system/kube-proxy", "worker-1"},
	},
	{
		ID:   NodeCPUExhausted,
		Says: "its node {1} has no CPU to spare, and it has no CPU request, so other pods crowd it out",
		Remedy: "Give it requests for CPU and memory in {customization} Also set limits on the pods that use the node's CPU, or " +
			"add capacity. In the downstream cluster: kubectl top pods -A --sort-by=cpu.",
		Values: []string{"worker-1"},
	},
	{
		ID:   AllConnectionsStall,
		Says: "its connections to its own cluster's API server stall too, so the fault is at its pod or node",
		Remedy: "If the node's CPU is used up, give the pod requests for CPU and memory in {customization} If not, look at the " +
			"node's disk, its network and the network plugin. In the downstream cluster: kubectl top nodes.",
	},
	{
		ID:     CPULimitTooLow,
		Says:   "its CPU limit is only {1}",
		Remedy: "Raise or remove its CPU limit in {customization}" + showPods,
		Values: []string{"10m"},
	},
	{
		ID:   LimitRangeStarves,
		Says: "LimitRange {1} gave its pod a {2} limit of {3}",
		Remedy: "Raise the defaults of that LimitRange or delete it, or set resources in {customization} A pod keeps its limits, " +
			"so it then has to be replaced." + showLimitRanges,
		Values: []string{"small", "memory", "32Mi"},
	},
	{
		ID:   CommandReplaced,
		Says: "its spec replaces the image's command, so the agent may not start at all",
		Remedy: "Remove command and args from the container. In the downstream cluster: kubectl -n {namespace} edit deployment " +
			"{name}.",
	},
	{
		ID:   NotScheduled,
		Says: "no scheduler has looked at its pod, which names {1}",
		Remedy: "If that is not default-scheduler, remove schedulerName from the spec, or install that scheduler. Otherwise " +
			"kube-scheduler does not run, and its Lease is old. In the downstream cluster: kubectl -n kube-system get lease " +
			"kube-scheduler -o yaml.",
		Values: []string{"default-scheduler"},
	},
	{
		ID:   RancherWebhookNotRunning,
		Says: "rancher-webhook does not run",
		Remedy: "Get the webhook running. Its configurations are left alone, since they guard the cluster. In the downstream " +
			"cluster: kubectl -n cattle-system describe deployment rancher-webhook.",
	},
}

// scriptRows are found from where the log of package/run.sh stops.
var scriptRows = []Row{
	{
		ID:   PingHangs,
		Says: "its start script gets no answer from {target}/ping",
		Remedy: "See where a request from a pod stops. If no address is found, repair the cluster's DNS. If no connection is " +
			"made, open the firewalls and network policies, or set a proxy. If it stops in the TLS handshake, lower the MTU of the " +
			"pod network." + pingFromPod,
	},
	{
		ID:     ProxyHangs,
		Says:   "its start script gets no answer from {target}/ping through {proxy}",
		Remedy: correctProxy,
	},
	{
		ID: LargeAnswerHangs,
		Says: "its start script reaches {target}/ping and then hangs on a larger answer, so small packets pass and large ones " +
			"do not: as a rule, the MTU is too high for the path",
		Remedy: "Rancher's CA is not at fault, whatever the script says later. Lower the MTU of the pod network to that of the " +
			"path (VPN, tunnel or overlay), or clamp the TCP MSS, and let ICMP `fragmentation needed` through. If other large " +
			"answers do arrive, a proxy or firewall holds back this path." + fetchCAFromPod,
	},
	{
		ID:   CANotFetched,
		Says: "it reaches {target}/ping and gets nothing from /v3/settings/cacerts, although Rancher has a CA there",
		Remedy: "Rancher's CA is not at fault. Fetch the setting from a pod. If that gives an error such as 403 or 404, let /v3 " +
			"through the proxy, firewall or ingress. If it hangs, lower the MTU of the pod network. If the value is empty, the host " +
			"name leads to another Rancher." + fetchCAFromPod,
	},
}
