package cause

import (
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
)

// The causes on Rancher's side that a check asks for, or names itself.
const (
	TokenSecretMissing      v1alpha1.Cause = "TokenSecretMissing"
	ClusterNamespaceMissing v1alpha1.Cause = "ClusterNamespaceMissing"
	RancherGoesThroughProxy v1alpha1.Cause = "RancherGoesThroughProxy"
	RancherReplicasCutOff   v1alpha1.Cause = "RancherReplicasCutOff"
	RancherBehindPolicy     v1alpha1.Cause = "RancherBehindNetworkPolicy"
	RancherScaledDown       v1alpha1.Cause = "RancherScaledDown"
	RancherPodsNotReady     v1alpha1.Cause = "RancherPodsNotReady"
	RancherOutOfMemory      v1alpha1.Cause = "RancherOutOfMemory"
	RancherRestarts         v1alpha1.Cause = "RancherRestarts"
	RancherServiceWrong     v1alpha1.Cause = "RancherServiceWrong"
	RancherIngressWrong     v1alpha1.Cause = "RancherIngressWrong"
	RancherIngressRestricts v1alpha1.Cause = "RancherIngressRestricts"
	FleetCannotReachRancher v1alpha1.Cause = "FleetCannotReachRancher"
	FleetCannotReachURL     v1alpha1.Cause = "FleetCannotReachServerURL"
)

// The commands that the remedies on Rancher's side share. ClusterID stands for the Rancher cluster's ID until For fills it in.
const (
	ClusterID      = "<id>"
	inManagement   = "In the management cluster: kubectl "
	RancherLogs    = inManagement + "-n cattle-system logs -l app=rancher -c rancher --prefix --tail=-1"
	RancherObjects = inManagement + "-n cattle-system get pods,services,ingresses,networkpolicies -o wide"
	rancherPods    = inManagement + "-n cattle-system describe pod -l app=rancher"
	rancherIngress = inManagement + "-n cattle-system describe ingresses"
	renewFleets    = "Then delete the Secret that spec.kubeConfigSecret of the Fleet Cluster names, which Rancher makes anew. " +
		inManagement + "get clusters.fleet.cattle.io -A -l management.cattle.io/cluster-name=" + ClusterID + " -o yaml"

	// throughRancher matches a request of Fleet's controller for a cluster.
	throughRancher = `https://[^/\s"]+/k8s/clusters/`
	notConnected   = `\S*": (?:dial tcp|.*while waiting for connection)`
)

// rancherRows are for Rancher's own log and pods, and for the conditions of the Rancher cluster and the Fleet Cluster.
// Rancher's log is shared by all clusters, so a row that matches a line without a cluster's ID quotes nothing.
var rancherRows = []Row{
	{
		ID: TokenSecretMissing,
		When: When{From: RancherLog | ClusterCondition | FleetCondition | Ready,
			Words: `secrets? "(?:cattle-global-data/)?(cluster-serviceaccounttoken-\w+)" not found`},
		Says: "Secret cattle-global-data/{1} is missing, which the Rancher cluster's status.serviceAccountTokenSecret names " +
			"and without which Rancher has no token for the cluster",
		Remedy: "Put the Secret back from a backup, or have Rancher make a new Secret, which it does only while that field is empty. " +
			inManagement + "patch clusters.management.cattle.io " + ClusterID + " --subresource=status " +
			`--type=merge -p '{"status":{"serviceAccountTokenSecret":""}}'. ` +
			"Unless the cluster is hosted, such as EKS, then restart the agent, which hands its token over as it connects. " +
			"In the downstream cluster: kubectl -n cattle-system rollout restart deployment cattle-cluster-agent.",
		Example: `failed to start user controllers for cluster c-abc12: secrets "cattle-global-data/cluster-serviceaccounttoken-x7k2p" ` +
			`not found`,
	},
	{
		ID:   ClusterNamespaceMissing,
		Says: "the namespace in which Rancher keeps the cluster's tokens, nodes and projects is missing or being deleted",
		Remedy: "Restore that namespace and its objects from a backup of Rancher. If it is still Terminating, see what holds it first. " +
			inManagement + "describe namespace " + ClusterID + ".",
	},
	{
		ID: RancherGoesThroughProxy,
		When: When{From: Ready | ClusterCondition | RancherLog, Words: `"https://([^/\s"]+)/(?:api|version|readyz)[^\s"]*": ` +
			`(?:proxyconnect |(?:Forbidden|Proxy Authentication Required|Bad Gateway|Service Unavailable|Gateway Timeout)\b)`},
		Says: "Rancher's own pods send their requests for the cluster's API server, {1}, to their HTTPS_PROXY",
		Remedy: "Add that address to noProxy in the values of Rancher's chart: Rancher reaches it through the agent's tunnel, " +
			"and a proxy cannot. For a hosted cluster, such as EKS, let the proxy reach the address instead. " +
			inManagement + "-n cattle-system set env deployment/rancher --list.",
		Example: `Get "https://10.43.0.1:443/api/v1/namespaces/kube-system": proxyconnect tcp: dial tcp 192.0.2.8:3128: i/o timeout`,
	},
	{
		ID: "ManagementWebhookFails",
		When: When{From: ClusterCondition | FleetCondition | RancherLog,
			Words: `failed calling webhook "[\w.-]+\.(?:management|provisioning|fleet)\.cattle\.io|` +
				`^(?:BackingNamespaceCreated|CreatorMadeOwner|\w+ProjectCreated|SystemAccountCreated|InitialRolesPopulated|` +
				`\w*SecretsMigrated|Processed|Reconciled): .*(?:failed calling webhook|admission webhook "[^"]*" denied)`},
		Says: "an admission webhook of the management cluster fails or refuses a write for this cluster",
		Remedy: "Repair the webhook that the error names, or exempt Rancher from its rule. " +
			inManagement + "get validatingwebhookconfigurations,mutatingwebhookconfigurations. " +
			"For Rancher's own webhook, look at its pod. " + inManagement + "-n cattle-system describe pod -l app=rancher-webhook.",
		Example: `BackingNamespaceCreated: failed calling webhook "rancher.cattle.io.namespaces": no endpoints available`,
	},
	{
		// Any failure of a request through Rancher can start with these words, so the end of the error decides.
		ID: "RancherCannotImpersonate",
		When: When{From: RancherLog | ClusterCondition | FleetCondition | Condition | Ready, Words: `unable to create impersonator account.*` +
			`(?:waiting for the condition|(?:serviceaccount|secret)s? "[^"]*" not found|name may not be empty|invalid secret object)`},
		Says: "Rancher cannot get the token of the ServiceAccount with which it acts for a user in the cluster",
		Remedy: "Either that ServiceAccount is missing or gets no token, or Rancher's view of the cluster is stale. " +
			"In the downstream cluster: kubectl -n cattle-impersonation-system get serviceaccounts,secrets. " +
			"If a Secret is missing or empty, check the cluster's kube-controller-manager and admission webhooks. " +
			"Otherwise restart Rancher." + finding.RestartRancherCommand,
		Example: `unable to create impersonator account: error setting up impersonation for user u-abc: timed out waiting for the condition`,
	},
	{
		ID: "CloudCredentialFails",
		When: When{From: ClusterCondition | RancherLog, Words: `[Ss]ecrets? "(?:cattle-global-data/)?cc-\w+" not found|` +
			`InvalidClientTokenId|UnrecognizedClientException|SignatureDoesNotMatch|ExpiredToken|AADSTS7000\d+|invalid_grant`},
		Says: "the cloud credential with which Rancher manages the cluster is gone, or the cloud rejects it",
		Remedy: "Renew that cloud credential in Rancher, or give the cluster another. The cluster's spec names it. " +
			inManagement + "get clusters.management.cattle.io " + ClusterID + " -o yaml | grep -i credentialSecret.",
		Example: "Updated: UnrecognizedClientException: The security token included in the request is invalid",
	},
	{
		ID:   "NodesUnderPressure",
		When: When{From: ClusterCondition, Words: `^No(?:Disk|Memory)Pressure: `},
		Says: "a node of the cluster is short of disk space or memory, so its kubelet evicts pods",
		Remedy: "Find the node with DiskPressure or MemoryPressure, and free or add what it lacks. " +
			"In the downstream cluster: kubectl describe nodes.",
		Example: "NoDiskPressure: ",
	},
	{
		ID:   "UpgradeWaitsForNode",
		When: When{From: ClusterCondition, Words: `^Upgraded: .*being upgraded`},
		Says: "Rancher's upgrade of Kubernetes waits for system-upgrade-controller",
		Remedy: "See which node the upgrade waits for, and why its Job does not finish. " +
			"In the downstream cluster: kubectl -n cattle-system get plans.upgrade.cattle.io,jobs,pods -o wide.",
		Example: "Upgraded: worker node [node-1] being upgraded",
	},
	{
		ID:   RancherReplicasCutOff,
		When: When{From: RancherLog, Words: `Failed to connect to peer wss://`},
		Says: "Rancher's replicas cannot connect to each other, so only the replica that holds an agent's tunnel can reach that cluster",
		Remedy: "Let Rancher's pods reach each other on port 443. After a time-out, check the network plugin's ports between their " +
			"nodes, such as UDP 8472 for VXLAN, and NetworkPolicies. After `bad handshake`, compare the peer's address with the " +
			"`local ID`. If only the peer's is IPv6, upgrade Rancher to 2.13.6, 2.14.2 or later. Otherwise the replicas may have " +
			"different tokens: restart them. One replica works meanwhile. " + RancherLogs + " | grep 'connect to peer'.",
		Example: "Failed to connect to peer wss://10.42.2.3/v3/connect [local ID=10.42.1.5]: dial tcp 10.42.2.3:443: i/o timeout",
	},
	{
		ID:   "RancherLosesLease",
		When: When{From: RancherLog, Level: Fatal, Words: `leaderelection lost|etcdserver: `},
		Says: "the management cluster's API server answers Rancher too slowly, or not at all",
		Remedy: "Check the load of the management cluster's API server, and the disks of its etcd. " +
			inManagement + "get --raw '/readyz?verbose'.",
		Example: "[FATAL] leaderelection lost for cattle-controllers",
	},
	{
		ID:   "RancherExtensionNotCalled",
		When: When{From: RancherLog, Level: Fatal, Words: `did not contact the rancher imperative api`},
		Says: "the management cluster's API server does not reach Rancher's extension API",
		Remedy: "Let the API server reach Rancher's pods on port 6666, and see that its aggregation layer is on. " +
			inManagement + "describe apiservice v1.ext.cattle.io.",
		Example: "[FATAL] Internal error occurred: kube-apiserver did not contact the rancher imperative api in time",
	},
	{
		ID:   "RancherStartRefused",
		When: When{From: RancherLog, Level: Fatal, Words: `failed calling webhook|admission webhook "[^"]*" denied`},
		Says: "an admission webhook of the management cluster fails or refuses a write that Rancher makes as it starts",
		Remedy: "See which webhook it is, and repair or upgrade that webhook. rancher-webhook v0.11.0 refuses every new CA, " +
			"and v0.11.1 does not. " + RancherLogs + " --previous.",
		Example: `[FATAL] admission webhook "rancher.cattle.io.settings.management.cattle.io" denied the request: setting is read only`,
	},
	{
		ID:   "RancherInternalCARejected",
		When: When{From: FleetCondition, Peer: RancherService, Layer: TLS},
		Says: "Fleet does not accept the certificate of Rancher's internal address, which has to come from Rancher's internal CA",
		Remedy: "The setting internal-cacerts has to hold the CA in Secret tls-rancher-internal-ca, " +
			"and that CA has to have signed Secret tls-rancher-internal. " +
			inManagement + "get settings.management.cattle.io internal-cacerts internal-server-url. " +
			"If the certificate is another CA's, for another name or expired, delete Secret cattle-system/tls-rancher-internal, " +
			"and restart Rancher. " + renewFleets + ".",
		Example: `Get "https://rancher.cattle-system/k8s/clusters/c-abc12/version?timeout=15s": ` +
			`x509: certificate signed by unknown authority`,
	},
	{
		ID:   "FleetRejectsRanchersCertificate",
		When: When{From: FleetCondition, Layer: TLS, Words: throughRancher + `.*x509: `},
		Says: "Fleet does not accept Rancher's certificate: {how}",
		Remedy: "Rancher's ingress has to send the whole chain, and the setting internal-cacerts has to hold its CA. " +
			inManagement + "get settings.management.cattle.io internal-cacerts internal-server-url. " + renewFleets + ".",
		Example: `Get "https://rancher.example.com/k8s/clusters/c-abc12/version": x509: certificate signed by unknown authority`,
	},
	{
		ID: "FleetGoesThroughProxy",
		When: When{From: FleetCondition, Words: throughRancher +
			`\S*": (?:proxyconnect |(?:Forbidden|Proxy Authentication Required|Bad Gateway|Service Unavailable|Gateway Timeout)\b)`},
		Says: "Fleet's controller sends its requests for Rancher to its HTTPS_PROXY",
		Remedy: "Add the address in the error to noProxy in the values of Rancher's chart, which Rancher passes on to Fleet. " +
			inManagement + "-n cattle-fleet-system set env deployment/fleet-controller --list.",
		Example: `Get "https://10.43.7.9/k8s/clusters/c-abc12/version?timeout=15s": Service Unavailable`,
	},
	{
		ID:   FleetCannotReachRancher,
		When: When{From: FleetCondition, Peer: RancherService, Layer: DNS | TCP, Words: throughRancher + notConnected},
		Says: "Fleet's controller cannot reach Rancher inside the management cluster: {how}",
		Remedy: "The address in the error has to be that of Rancher's Service, and NetworkPolicies have to let cattle-fleet-system " +
			"reach it. " + RancherObjects + ". If the Service has another address now, restart Rancher. " + renewFleets + ".",
		Example: `Get "https://10.43.7.9/k8s/clusters/c-abc12/version?timeout=15s": dial tcp 10.43.7.9:443: i/o timeout`,
	},
	{
		// Rancher gives Fleet its server-url if no Deployment is named rancher: pkg/controllers/dashboard/apiservice/setting.go.
		ID:   FleetCannotReachURL,
		When: When{From: FleetCondition, Layer: DNS | TCP, Words: throughRancher + notConnected},
		Says: "Fleet's controller goes to Rancher's public address, and cannot reach it from the management cluster: {how}",
		Remedy: "If the management cluster needs a proxy for that address, set proxy in the values of Rancher's chart, and keep the " +
			"host out of noProxy. Rancher passes both on to Fleet. " +
			inManagement + "-n cattle-fleet-system set env deployment/fleet-controller --list. " +
			"Otherwise the name has to resolve in the management cluster, and Rancher's load balancer and its firewall have to accept " +
			"connections from that cluster's own nodes.",
		Example: `Get "https://rancher.example.com/k8s/clusters/c-abc12/version?timeout=15s": dial tcp 192.0.2.7:443: i/o timeout`,
	},
	{
		ID:   "FleetAddressInvalid",
		When: When{From: FleetCondition, Words: `host must be a URL or a host:port pair: "https://[\da-f]*:[\da-f]*:`},
		Says: "Fleet's kubeconfig for the cluster has Rancher's IPv6 address without brackets",
		Remedy: "Upgrade Rancher to 2.9.3 or later, which adds the brackets to the address of its Service. " +
			inManagement + "get settings.management.cattle.io internal-server-url. " + renewFleets + ".",
		Example: `host must be a URL or a host:port pair: "https://fd00:43::9be3/k8s/clusters/c-abc12"`,
	},
	{
		ID: "FleetCredentialsRefused",
		When: When{From: FleetCondition,
			Words: `^Imported: .*(?:\bUnauthorized\b|provide credentials|must authenticate|clusters\.management\.cattle\.io \S+ is forbidden)`},
		Says: "the credentials in Fleet's kubeconfig for the cluster are refused",
		Remedy: "If Rancher made the Fleet Cluster, its user for Fleet has to be an owner of the cluster. " +
			inManagement + "-n " + ClusterID + " get clusterroletemplatebindings. " + renewFleets + ".",
		Example: "Imported: the server has asked for the client to provide credentials",
	},
	{
		ID:   "FleetKubeconfigMissing",
		When: When{From: FleetCondition, Words: `[Ss]ecrets? "([\w.-]+-kubeconfig)" not found`},
		Says: "Secret {1}, with which Fleet reaches the cluster, is missing",
		Remedy: "Rancher makes that Secret once the cluster is ready. See what keeps it from doing so. " +
			RancherLogs + " | grep -e kubeconfig -e " + ClusterID + ".",
		Example: `secrets "c-abc12-kubeconfig" not found`,
	},
	{
		ID:   RancherScaledDown,
		Says: "Rancher's Deployment has 0 replicas",
		Remedy: "Unless a restore or an upgrade of Rancher is under way, scale it up. " +
			inManagement + "-n cattle-system scale deployment rancher --replicas=3.",
	},
	{
		ID:     RancherPodsNotReady,
		Says:   "Rancher has no ready pod",
		Remedy: "The Events say what keeps its pods from running. " + rancherPods + ".",
	},
	{
		ID:   RancherOutOfMemory,
		Says: "Rancher runs out of memory and is killed, which ends every tunnel of that pod",
		Remedy: "Raise resources.limits.memory in the values of Rancher's chart or, if there is no limit, give its nodes more memory. " +
			rancherPods + ".",
	},
	{
		ID:   RancherRestarts,
		Says: "Rancher keeps being restarted, which ends every tunnel of that pod",
		Remedy: "The end of the last run's log says why. " + RancherLogs + " --previous. " +
			"If that has no error, look for a failed liveness probe. " + rancherPods + ".",
	},
	{
		ID:   RancherBehindPolicy,
		Says: "a NetworkPolicy cuts Rancher's pods off",
		Remedy: "Let Rancher's pods be reached on ports 80, 443 and 444 by the ingress controller, by cattle-fleet-system and by " +
			"each other. " + inManagement + "-n cattle-system describe networkpolicies.",
	},
	{
		ID:   RancherServiceWrong,
		Says: "Rancher's Service does not lead to its pods",
		Remedy: "Put the Service back as Rancher's chart has it, as with helm upgrade. " +
			inManagement + "-n cattle-system describe service rancher.",
	},
	{
		ID:   RancherIngressWrong,
		Says: "Rancher's Ingress does not serve the host of server-url",
		Remedy: "Correct hostname, ingress.ingressClassName, ingress.servicePort or the certificate in the values of Rancher's chart. " +
			"Keep the host of server-url, which every agent uses. " + rancherIngress + ".",
	},
	{
		ID:     RancherIngressRestricts,
		Says:   "Rancher's Ingress lets only some requests through",
		Remedy: "Let the cluster's addresses through without a login, at least to /ping, /v3 and /apis. " + rancherIngress + ".",
	},
}
