package cause

// ownAPIRows are for an agent's requests to the API server of its own cluster.
var ownAPIRows = []Row{
	{
		ID:   "OwnAPIRejectsToken",
		When: When{From: Log, Peer: OwnAPI, Why: Unauthorized},
		Says: "{api} rejects the token of its ServiceAccount (Unauthorized)",
		Remedy: "Restart it, which gives it a new token. In the downstream cluster: kubectl -n {namespace} delete pod -l " +
			"{selector}. If that token is rejected too, compare the clocks of the control plane's nodes, and their keys for " +
			"ServiceAccount tokens.",
		Example: "failed to find service account cattle-system/cattle: Unauthorized",
	},
	{
		ID:      OwnAPIBehindProxy,
		When:    When{From: Log, Peer: OwnAPI, Layer: Proxy},
		Says:    "its requests to {api} go to its proxy, and {how}",
		Remedy:  "Add the downstream cluster's Service network, .svc and .cluster.local to {noProxyVariable} in {variables}" + showVariables,
		Example: `Get "https://10.43.0.1:443/api/v1/namespaces": Forbidden`,
	},
	{
		ID:   "OwnAPITLSFails",
		When: When{From: Log, Peer: OwnAPI, Layer: TLS},
		Says: "it cannot use {api}: {how}",
		Remedy: "If the cluster's CA was rotated, restart the pod. If the evidence names a date, set the clock of the pod's " +
			"node, or renew the API server's certificate. If it names an address, add that address to the certificate. Compare the " +
			"CA that pods get with the API server's. In the downstream cluster: kubectl -n {namespace} get configmap " +
			"kube-root-ca.crt -o yaml.",
		Example: `Get "https://10.43.0.1:443/api/v1/namespaces": x509: certificate signed by unknown authority`,
	},
	{
		ID:   "OwnAPIUnreachable",
		When: When{From: Log, Peer: OwnAPI},
		Says: "it cannot reach {api}: {how}",
		Remedy: "The fault is inside the child. If Service default/kubernetes lists an address where no API server listens, " +
			"correct that API server's advertised address. If pods fail on one node only, repair kube-proxy or the network plugin " +
			"(CNI) there. If they fail in {namespace} only, a network policy is in the way. Otherwise open the firewall from the " +
			"nodes to the listed addresses. In the downstream cluster: kubectl -n default get endpointslices kubernetes.",
		Example: `Get "https://10.43.0.1:443/api/v1/namespaces": dial tcp 10.43.0.1:443: i/o timeout`,
	},
}

const correctProxy = "Correct {proxyVariable}, or add Rancher's host to {noProxyVariable}, in {variables} If the pod has other values " +
	"than Rancher, look for a hand edit of the Deployment. If the values are right, the proxy is down or cannot reach Rancher: " +
	"its log tells which." + showVariables

// proxyRows are for the proxy between an agent and Rancher.
var proxyRows = []Row{
	{
		ID:      "ProxyWantsPassword",
		When:    When{From: Log, Peer: Rancher, Layer: Proxy, Status: []int{407}},
		Says:    "{proxy} does not let it reach {target}: {how}",
		Remedy:  "Correct the user and password in {proxyVariable}, in {variables}" + showVariables,
		Example: "ERROR: https://rancher.example.com/ping is not accessible (CONNECT tunnel failed, response 407)",
	},
	{
		ID:      "ProxyForbidsRancher",
		When:    When{From: Log, Peer: Rancher, Layer: Proxy, Status: []int{403}},
		Says:    "{proxy} does not let it reach {target}: {how}",
		Remedy:  "Have the proxy allow Rancher's host, or add that host to {noProxyVariable} in {variables}" + showVariables,
		Example: "ERROR: https://rancher.example.com/ping is not accessible (CONNECT tunnel failed, response 403)",
	},
	{
		ID:      "ProxyWithoutTLS",
		When:    When{From: Log, Peer: Rancher, Layer: Proxy, Why: NotTLS},
		Says:    "{proxy} does not let it reach {target}: {how}",
		Remedy:  "Let {proxyVariable} start with http://, in {variables}" + showVariables,
		Example: `Get "https://rancher.example.com": proxyconnect tcp: tls: first record does not look like a TLS handshake`,
	},
	{
		ID:      "ProxyFails",
		When:    When{From: Log, Peer: Rancher, Layer: Proxy},
		Says:    "{proxy} does not let it reach {target}: {how}",
		Remedy:  correctProxy,
		Example: "ERROR: https://rancher.example.com/ping is not accessible (Could not resolve proxy: proxy.example.com)",
	},
}

// routeRows are for DNS and TCP on the way to Rancher.
var routeRows = []Row{
	{
		ID:   "ClusterDNSDown",
		When: When{From: Log, Peer: Rancher, Why: NoResolver},
		Says: "DNS in the child does not answer, so it cannot resolve the host of {target}",
		Remedy: "Fix the child's DNS. If CoreDNS has no ready pod, start there. If its log has errors for that name, its " +
			"upstream servers fail. If its log has none, queries from the pod's node do not arrive: check the network plugin, and " +
			"the firewall between the nodes." + showDNS,
		Example: `Get "https://rancher.example.com": dial tcp: lookup rancher.example.com on 10.43.0.10:53: server misbehaving`,
	},
	{
		ID:   "RancherNameNotResolved",
		When: When{From: Log, Peer: Rancher, Why: NoSuchHost},
		Says: "DNS in the child cannot resolve the host of {target}",
		Remedy: "Either the name has no record, or the cluster's DNS does not work. Ask for another name. In the downstream " +
			"cluster: {curl} https://kubernetes.default/version. If that name resolves, add a record for Rancher's host to the DNS " +
			"servers of the nodes, or a host alias to the agent. If not, repair CoreDNS or the network between the nodes.",
		Example: "ERROR: https://rancher.example.com/ping is not accessible (Could not resolve host: rancher.example.com)",
	},
	{
		ID:   "ConnectionGoesSilent",
		When: When{From: Log, Peer: Rancher, Why: Stalled},
		Says: "its connection to {target} is made, and then goes silent",
		Remedy: "Something on the way drops packets of an open connection, or one end is too busy. If it happens after the same " +
			"time each time, raise the idle limits of firewalls, NAT, proxies and Rancher's load balancer. If it happens with large " +
			"answers, lower the MTU of the child's network. If other clusters have it too, look at the load on Rancher." + pingFromPod,
		Example: `msg="Remotedialer proxy error" error="read tcp 10.42.0.9:39022->192.0.2.7:443: i/o timeout"`,
	},
	{
		ID:   "ServerURLIsLoopback",
		When: When{From: Log, Peer: Rancher, Why: Loopback},
		Says: "it cannot reach {target} from the child: {how}",
		Remedy: "That address leads to its own pod. Set Rancher's server-url to an address that the child's pods can reach, and " +
			"on whose port Rancher listens. The agent then needs that address too. In the management cluster: kubectl edit " +
			"settings.management.cattle.io server-url.",
		Example: "ERROR: https://localhost:8443/ping is not accessible (Failed to connect to localhost port 8443: Connection refused)",
	},
	{
		ID:   "ConnectionRefused",
		When: When{From: Log, Peer: Rancher, Why: Refused},
		Says: "it cannot reach {target} from the child: {how}",
		Remedy: "See which address a pod tries. If that is not Rancher's load balancer, correct the DNS record: pods do not read " +
			"their node's /etc/hosts. If it is, the load balancer does not listen on that port, or a firewall rejects this cluster, " +
			"which a try from another network tells apart." + pingFromPod,
		Example: `Get "https://rancher.example.com": dial tcp 192.0.2.7:443: connect: connection refused`,
	},
	{
		ID:   "ConnectionTimesOut",
		When: When{From: Log, Peer: Rancher, Why: TimedOut},
		Says: "it cannot reach {target} from the child: {how}",
		Remedy: "Try from a pod and from its node. If only the pod fails, check network policies, and the NAT of the network " +
			"plugin. If both fail, open the firewalls to Rancher or, if the child needs a proxy, set HTTPS_PROXY in {variables}" +
			pingFromPod,
		Example: `Get "https://rancher.example.com": dial tcp 192.0.2.7:443: i/o timeout`,
	},
	{
		ID:   "NoRouteToRancher",
		When: When{From: Log, Peer: Rancher, Why: NoRoute},
		Says: "it cannot reach {target} from the child: {how}",
		Remedy: "See which address a pod tries. If that is not Rancher's load balancer, correct the DNS record. If the pod's " +
			"node reaches the address, check network policies and the node's firewall. If not, add a route, or have the load " +
			"balancer listen on that port." + pingFromPod,
		Example: `Get "https://rancher.example.com": dial tcp 192.0.2.7:443: connect: no route to host`,
	},
	{
		ID:   "ConnectionCutOff",
		When: When{From: Log, Peer: Rancher, Why: CutOff},
		Says: "it cannot reach {target} from the child: {how}",
		Remedy: "Something on the way accepts the connection and ends it. If that also happens from other networks, check the " +
			"backends of Rancher's load balancer. If it happens only from this cluster, look for a firewall that inspects TLS." +
			pingFromPod,
		Example: "ERROR: https://rancher.example.com/ping is not accessible (Empty reply from server)",
	},
}

// tlsRows are for TLS between an agent and Rancher.
var tlsRows = []Row{
	{
		ID:     "NodeClockAhead",
		When:   When{From: Log, Peer: Rancher, Why: WrongClock, Words: `is after (\d{4}-\d\d-\d\d)`},
		Says:   "the clock of its node is ahead, so it takes the certificate of {target} for expired, which is valid until {1}",
		Remedy: "Set the clock of the pod's node, and keep it right with NTP." + showNode,
		Example: `Get "https://rancher.example.com": x509: certificate has expired or is not yet valid: ` +
			`current time 2030-03-01T00:00:00Z is after 2026-06-01T00:00:00Z`,
	},
	{
		ID:     "NodeClockBehind",
		When:   When{From: Log, Peer: Rancher, Why: WrongClock},
		Says:   "the clock of its node is behind, so it takes the certificate of {target} for not yet valid",
		Remedy: "Set the clock of the pod's node, and keep it right with NTP." + showNode,
		Example: `Get "https://rancher.example.com": x509: certificate has expired or is not yet valid: ` +
			`current time 1970-01-01T00:10:00Z is before 2025-06-01T00:00:00Z`,
	},
	{
		ID:   "CertificateExpired",
		When: When{From: Log, Peer: Rancher, Why: Expired, Words: `is after (\d{4}-\d\d-\d\d)`},
		Says: "the certificate of {target} expired on {1}",
		Remedy: "Renew the certificate of Rancher's ingress or load balancer, and any CA in its chain that has expired." +
			pingFromPod,
		Example: `Get "https://rancher.example.com": x509: certificate has expired or is not yet valid: ` +
			`current time 2026-01-01T11:59:00Z is after 2025-12-24T00:00:00Z`,
	},
	{
		ID:     "CertificateNotYetValid",
		When:   When{From: Log, Peer: Rancher, Why: NotYetValid, Words: `is before (\d{4}-\d\d-\d\d)`},
		Says:   "the certificate of {target} is not valid before {1}",
		Remedy: "Set the clock of whatever issued the certificate, and have the certificate issued again." + pingFromPod,
		Example: `Get "https://rancher.example.com": x509: certificate has expired or is not yet valid: ` +
			`current time 2026-01-01T11:59:00Z is before 2026-02-01T00:00:00Z`,
	},
	{
		ID:   "CertificateForOtherName",
		When: When{From: Log, Peer: Rancher, Why: WrongName, Words: `x509: (?:certificate is valid for )?(.*?)(?:, not |"|$)`},
		Says: "the certificate at {target} is for another host name ({1})",
		Remedy: "See which address a pod reaches. If that is not Rancher's ingress or load balancer, correct the DNS record. If " +
			"it is, give it a certificate for that host name: an ingress serves a default certificate where its own is missing or " +
			"not valid." + pingFromPod,
		Example: `Get "https://rancher.example.com": x509: certificate is valid for ingress.local, not rancher.example.com`,
	},
	{
		ID:      "CertificateNotTrusted",
		When:    When{From: Log, Peer: Rancher, Why: UnknownCA},
		Says:    "it does not trust the TLS certificate of {target}, whose CA it does not know",
		Remedy:  "{trust}" + pingFromPod,
		Example: `Get "https://rancher.example.com": x509: certificate signed by unknown authority`,
	},
	{
		ID:      "ServerWithoutTLS",
		When:    When{From: Log, Peer: Rancher, Why: NotTLS},
		Says:    "{target} does not speak TLS",
		Remedy:  "Correct the port in server-url, or have the load balancer serve TLS on that port." + pingFromPod,
		Example: `Get "https://rancher.example.com": http: server gave HTTP response to HTTPS client`,
	},
	{
		ID:   "TLSHandshakeFails",
		When: When{From: Log, Peer: Rancher, Why: NoHandshake},
		Says: "the TLS handshake with {target} fails",
		Remedy: "If the handshake times out, check the MTU of the child's network, and firewalls that inspect TLS. If it ends " +
			"with an alert, see that the load balancer serves that host name and asks for no client certificate." + pingFromPod,
		Example: `Get "https://rancher.example.com": net/http: TLS handshake timeout`,
	},
	{
		ID:   "CertificateNotAccepted",
		When: When{From: Log, Peer: Rancher, Layer: TLS},
		Says: "it cannot use {target}: {how}",
		Remedy: "If the evidence names a date, first check the clock of the pod's node. If it names the system's roots, the pod has " +
			"no CAs: check its SSL_CERT_DIR and its volumes. Otherwise give Rancher a certificate without that fault." + pingFromPod,
		Example: `Get "https://rancher.example.com": x509: certificate specifies an incompatible key usage`,
	},
}
