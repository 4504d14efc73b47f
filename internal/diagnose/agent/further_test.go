package agent

import (
	"cmp"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
)

// The lines of package/run.sh, each with those before it.
const (
	asksPing = "INFO: Using resolv.conf: search cattle-system.svc.cluster.local svc.cluster.local cluster.local corp.test " +
		"nameserver 10.43.0.10 options ndots:5\n"
	asksCA = asksPing + "INFO: https://rancher.example.com/ping is accessible\nINFO: rancher.example.com resolves to 192.0.2.7\n"
	noCA   = asksCA + "ERROR: The environment variable CATTLE_CA_CHECKSUM is set but there is no CA certificate configured at " +
		"https://rancher.example.com/v3/settings/cacerts\n"
)

func decode[T any](document string) *T {
	obj := new(T)
	utilruntime.Must(yaml.UnmarshalStrict([]byte(document), obj))
	return obj
}

// pod gives the pod its template's spec and a node, and then lays the document over it, as admission would.
func pod(document string) edit {
	return func(w *world) {
		template := w.objects[Ref].(*appsv1.Deployment).Spec.Template.DeepCopy()
		w.pods[0].Labels, w.pods[0].Spec = template.Labels, template.Spec
		w.pods[0].Spec.NodeName = "worker"
		utilruntime.Must(yaml.Unmarshal([]byte(document), &w.pods[0]))
	}
}

func component(pod string) *workload.Component {
	c := &workload.Component{Clock: workload.Clock{Now: noon, StuckAfter: time.Minute}, Pods: read.Found(&corev1.PodList{})}
	if pod != "" {
		c.Pods = read.Found(decode[corev1.PodList](`items: [` + pod + `]`))
	}
	return c
}

func coreDNS(replicas int32, pod, log string) edit {
	return func(w *world) {
		c := component(pod)
		c.Service = decode[corev1.Service](`{metadata: {namespace: kube-system, name: kube-dns},
  spec: {clusterIP: 10.43.0.10, selector: {k8s-app: kube-dns}}}`)
		c.Deployment = read.Found(&appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Name: "coredns"}, Spec: appsv1.DeploymentSpec{Replicas: &replicas},
		})
		c.Log, c.Endpoints = log, read.Found(&discoveryv1.EndpointSliceList{})
		if pod == readyPod {
			c.Endpoints = read.Found(decode[discoveryv1.EndpointSliceList](`items: [{endpoints: [{addresses: [10.42.0.2]}]}]`))
		}
		w.Around.DNS = read.Found(c)
	}
}

const (
	readyPod    = `{status: {conditions: [{type: Ready, status: "True"}]}}`
	crashingPod = `{metadata: {namespace: kube-system, name: kube-proxy-x}, spec: {containers: [{name: main}]},
  status: {containerStatuses: [{name: main, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}}]}}`
	taintedOut = `{status: {conditions: [{type: PodScheduled, status: "False",
  message: "0/1 nodes are available: 1 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: }."}]}}`
)

func node(status string) edit {
	return func(w *world) {
		w.Around.Node = read.Found(decode[corev1.Node](`{metadata: {name: worker}, status: ` + status + `}`))
	}
}

func usesCPU(cpu string) edit {
	return all(node(`{allocatable: {cpu: "2"}}`), func(w *world) {
		w.Around.Usage = read.Found(*decode[corev1.ResourceList](`cpu: ` + cpu))
		w.Around.Neighbours = read.Found(workload.Neighbours{Unlimited: 20})
	})
}

var unreadSource = container(func(c *corev1.Container) {
	c.EnvFrom = []corev1.EnvFromSource{*decode[corev1.EnvFromSource](`secretRef: {name: unread}`)}
})

func policy(spec string) edit {
	return func(w *world) {
		w.Around.NetworkPolicies = read.Found(decode[networkingv1.NetworkPolicyList](`items: [{metadata: {name: deny}, spec: ` + spec + `}]`))
	}
}

func remoraResolves(address string) edit {
	return func(w *world) { w.Around.ServerAddresses = read.Found([]netip.Addr{netip.MustParseAddr(address)}) }
}

func lastRun(reason string, code int32, took time.Duration) edit {
	return func(w *world) {
		w.pods[0].Status.ContainerStatuses[0].LastTerminationState = exited(reason, code, took, time.Second)
	}
}

func limits(resources string) string {
	return `spec: {containers: [{name: cluster-register, resources: {limits: {` + resources + `}}}]}`
}

// A row named F.. is that case from the field.
func TestAFaultIsFollowedToItsCause(t *testing.T) {
	fails := func(curl string) edit {
		return crashes(asksPing + "ERROR: https://rancher.example.com/ping is not accessible (" + curl + ")")
	}
	runs := func(age time.Duration, log string) edit {
		return all(disconnected, startedAt(noon.Add(-age)), logs(log))
	}
	const (
		silent = `level=error msg="Remotedialer proxy error" error="read tcp 10.42.0.9:39022->192.0.2.7:443: i/o timeout"` + "\n"
		lost   = `W0101 11:58:00.1 39 reflector.go:462] watch of *v1.Secret ended with: an error on the server ` +
			`("unable to decode an event from the watch stream: http2: client connection lost")` + "\n"
		alias     = `spec: {hostAliases: [{ip: 192.0.2.99, hostnames: [rancher.example.com]}]}`
		defaulted = `metadata: {annotations: {kubernetes.io/limit-ranger: ` +
			`"LimitRanger plugin set: cpu, memory limit for container cluster-register"}}` + "\n"
		onlyDNS = `{podSelector: {}, policyTypes: [Egress], egress: [{ports: [{port: 53}]}]}`
	)
	var (
		unresolved, timedOut = fails("Could not resolve host: rancher.example.com"), fails("Connection timed out after 9 milliseconds")
		withCA               = all(newCA, env(rancher.EnvCAChecksum, rancher.Server{CACerts: someCA}.CAChecksum()))
		proxy                = env("HTTPS_PROXY", "http://bob:hunter22@proxy.example.com:3128")
		plain                = pod(`{}`)
	)
	toBlock := func(block string) string {
		return `{podSelector: {}, policyTypes: [Egress], egress: [{ports: [{port: 53}]}, {to: [{ipBlock: ` + block + `}]}]}`
	}
	apiService := func(w *world) {
		w.Around.APIService = read.Found(decode[corev1.Service](`spec: {clusterIP: 10.43.0.1}`))
	}
	limitRange := func(w *world) {
		w.Around.LimitRanges = read.Found(decode[corev1.LimitRangeList](
			`items: [{metadata: {name: small}, spec: {limits: [{type: Container, default: {cpu: 10m, memory: 32Mi}}]}}]`))
	}
	noKubeProxy := func(w *world) { w.Around.Neighbours = read.Found(workload.Neighbours{Network: component(crashingPod)}) }
	for name, tc := range map[string]struct {
		edit  edit
		cause v1alpha1.Cause
		// says and never are patterns for the first finding's message, remedy and evidence, in that order.
		says, never string
	}{
		"F57 CoreDNS cannot be scheduled": {all(unresolved, plain, coreDNS(1, taintedOut, "")), "ClusterDNSNotRunning",
			"kube-system/coredns.*taint {node-role.*toleration.*manifest of coredns", "record|customization"},
		"CoreDNS is scaled down": {all(unresolved, plain, coreDNS(0, "", "")), "ClusterDNSNotRunning",
			"0 replicas.*scale deployment coredns", ""},
		"CoreDNS crashes": {all(unresolved, plain, coreDNS(1, crashingPod, `[FATAL] plugin/loop: Loop (127.0.0.1:5 -> :53) detected`)),
			"ClusterDNSNotRunning", "forwards queries to itself.*resolvConf", ""},
		"CoreDNS has no upstream": {all(unresolved, plain, coreDNS(1, readyPod,
			"[ERROR] plugin/errors: 2 rancher.example.com. A: read udp 10.42.0.2:4000->192.0.2.53:53: i/o timeout")),
			"ClusterDNSUpstreamFails", "upstream server 192.0.2.53:53", ""},
		"a CoreDNS that runs is not blamed": {all(unresolved, plain, coreDNS(1, readyPod, "")), "RancherNameNotResolved", "has a ready pod", ""},
		"nor is one that the pod does not ask": {all(unresolved, coreDNS(0, "", ""),
			pod(`spec: {dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.53]}}`)), "ClusterDNSBypassed", "dnsConfig.*192.0.2.53", "replicas"},
		"nor is one behind a cache on the node": {all(unresolved, plain, coreDNS(0, "", ""),
			func(w *world) { w.Log = strings.Replace(w.Log, "10.43.0.10", "169.254.20.10", 1) }), "RancherNameNotResolved", "", "replicas"},
		"Rancher's name is in the cluster's domain": {all(unresolved, plain, coreDNS(1, readyPod, ""),
			func(w *world) { w.Log = strings.ReplaceAll(w.Log, "cluster.local", "example.com") }), "ClusterDomainHidesRancher", "", ""},
		"a forbidden read is named": {all(unresolved, plain, func(w *world) {
			w.Around.DNS = read.Failed[*workload.Component](errors.New("reading Service kube-system/kube-dns: forbidden"))
		}), "RancherNameNotResolved", "could not look further: reading Service kube-system/kube-dns", ""},

		"F58 the node's CPU is used up": {all(runs(time.Hour, lost+silent), plain, usesCPU("1998m")), "NodeCPUExhausted",
			`node worker has no CPU to spare.*\. Give it requests.*1998m of its 2 CPUs, and 20`, "drops packets"},
		"without metrics, two silent peers point at the node": {all(runs(time.Hour, lost+silent), plain), "AllConnectionsStall", "top nodes", ""},
		"an idle node is not blamed": {all(runs(time.Hour, silent), plain, usesCPU("300m")),
			"ConnectionGoesSilent", "", "CPU"},
		"a busy node does not stop a connection": {all(timedOut, plain, usesCPU("1998m")), "ConnectionTimesOut", "", "CPU"},
		"the node's pressure is named": {all(crashes(""), lastRun("OOMKilled", 137, time.Second), plain,
			node(`{conditions: [{type: MemoryPressure, status: "True"}]}`)), "OutOfMemory", "worker has MemoryPressure", ""},
		"the node is gone": {all(disconnected, pod(`status: {conditions: [{type: Ready, status: "False"}]}`),
			node(`{conditions: [{type: Ready, status: Unknown, message: Kubelet stopped posting node status.}]}`)),
			"NodeNotReady", "worker is not ready .Kubelet stopped", ""},
		"kube-proxy crashes": {all(crashes(getSelf+`dial tcp `+ownAPI+`: i/o timeout"`), plain, noKubeProxy),
			"NodeNetworkNotRunning", "kube-proxy-x does not run on its node worker: container main keeps crashing", ""},
		"kube-proxy is not on the way to Rancher": {all(timedOut, plain, noKubeProxy), "ConnectionTimesOut", "", "kube-proxy"},
		"the scheduler names no taint": {all(disconnected,
			pod(`status: {conditions: [{type: PodScheduled, status: "False", message: "1 node(s) had untolerated taint(s)."}]}`),
			func(w *world) {
				w.Around.Nodes = read.Found(decode[corev1.NodeList](
					`items: [{spec: {taints: [{key: node.cloudprovider.kubernetes.io/uninitialized, effect: NoSchedule}]}}]`))
			}), "CloudControllerMissing", "", ""},

		"a policy denies DNS": {all(unresolved, plain, policy(`{podSelector: {}, policyTypes: [Egress]}`)), "NetworkPolicyBlocks",
			"NetworkPolicy deny.*allows DNS", ""},
		"a policy allows only DNS": {all(timedOut, plain, policy(onlyDNS)), "NetworkPolicyBlocks", "allows Rancher", ""},
		"and so does not stop DNS": {all(unresolved, plain, policy(onlyDNS)), "RancherNameNotResolved", "", "NetworkPolicy"},
		"a policy that may allow the request is only named": {all(timedOut, plain,
			policy(`{podSelector: {}, policyTypes: [Egress], egress: [{to: [{ipBlock: {cidr: 192.0.2.0/24}}]}]}`)),
			"ConnectionTimesOut", "NetworkPolicy deny limits", ""},
		"a policy whose addresses leave Rancher out comes first": {all(runs(time.Minute, asksPing), plain, remoraResolves("192.0.2.7"),
			policy(toBlock(`{cidr: 0.0.0.0/0, except: [192.0.2.0/24]}`))), "PingHangs",
			`NetworkPolicy deny allows 192.0.2.7, the address of Rancher's host\. If the pod uses`, ""},
		"but not if they include Rancher": {all(runs(time.Minute, asksPing), plain, remoraResolves("192.0.2.7"),
			policy(toBlock(`{cidr: 192.0.2.0/24}`))), "PingHangs", "NetworkPolicy deny limits", "no rule"},
		"a Service's variable in NO_PROXY does not cover Rancher's name": {all(runs(time.Minute, asksPing), proxy,
			env("NO_PROXY", "$(KUBERNETES_SERVICE_HOST)"), plain, policy(onlyDNS)), "NetworkPolicyBlocks", "allows its proxy", ""},
		"with an unread NO_PROXY, the policy is only named": {all(runs(time.Minute, asksPing), proxy, unreadSource, plain, policy(onlyDNS)),
			"PingHangs", "NetworkPolicy deny limits", ""},
		"curl knows no wildcard, so the script hangs on the proxy": {all(runs(time.Minute, asksPing), proxy,
			env("NO_PROXY", "*.example.com"), plain, policy(onlyDNS)), "NetworkPolicyBlocks", "allows its proxy; curl.*has \\* or a port", ""},
		"a proxy that both use is not put down to curl": {all(proxy, fails("CONNECT tunnel failed, response 403"), plain),
			"ProxyForbidsRancher", "", "curl in"},
		"curl prefers no_proxy, so the proxy is not blamed": {all(proxy, env("NO_PROXY", ".svc"), env("no_proxy", "example.com"),
			fails("Connection timed out after 300000 milliseconds"), plain), "ConnectionTimesOut", "", "its proxy"},
		"but the agent prefers NO_PROXY": {all(proxy, env("NO_PROXY", ".svc"), env("no_proxy", "example.com"),
			crashes(`level=error msg="Failed to connect to proxy" error="dial tcp 192.0.2.9:443: i/o timeout"`), plain), "ProxyFails", "", ""},
		"only curl obeys ALL_PROXY": {all(env("ALL_PROXY", "http://other.example.com:3128"),
			fails("Connection timed out after 300000 milliseconds"), plain), "ProxyFails", "proxy other.example.com:3128", ""},
		"a hang names the proxy": {all(runs(time.Minute, asksPing), proxy, plain), "ProxyHangs", "through its proxy.*Correct HTTPS_PROXY", "MTU"},
		"a proxy with an address needs no DNS": {all(runs(time.Minute, asksPing), env("HTTPS_PROXY", "http://192.0.2.9:3128"), plain,
			policy(`{podSelector: {}, policyTypes: [Egress], egress: [{ports: [{port: 3128}]}]}`)), "ProxyHangs", "", "DNS"},
		"a proxy with a name does": {all(runs(time.Minute, asksPing), env("HTTPS_PROXY", "http://proxy.example.com:3128"), plain,
			policy(`{podSelector: {}, policyTypes: [Egress], egress: [{ports: [{port: 3128}]}]}`)), "NetworkPolicyBlocks", "allows DNS", ""},
		"the host that curl names outweighs the variables": {all(proxy, plain,
			fails("Failed to connect to rancher.example.com port 443 after 3 ms: Couldn't connect to server")), "NoRouteToRancher", "", "its proxy"},
		"a list with spaces gives no route": {all(runs(time.Minute, asksPing), proxy, env("NO_PROXY", ".svc rancher.example.com"), plain),
			"PingHangs", "", "its proxy"},
		"the remedy names the variables in effect": {all(proxy, env("https_proxy", "http://other:1"), env("NO_PROXY", "a"), env("no_proxy", "b"),
			fails("Could not resolve proxy: other"), plain), "ProxyFails", "proxy other:1.*Correct https_proxy.*to NO_PROXY and no_proxy", ""},
		"and the dialed port shows the proxy": {all(proxy, unreadSource, crashes(`level=error msg="Failed to connect to proxy" `+
			`error="dial tcp 192.0.2.9:3128: connect: connection refused"`), plain), "ProxyFails", "", ""},
		"a policy for other pods is not": {all(timedOut, plain, policy(`{podSelector: {matchLabels: {a: b}}, policyTypes: [Egress]}`)),
			"ConnectionTimesOut", "", "NetworkPolicy"},

		"a LimitRange sets too little memory": {all(crashes(""), lastRun("OOMKilled", 137, time.Second), limitRange,
			pod(defaulted+limits("memory: 32Mi"))), "LimitRangeStarves", "out of memory.*LimitRange small.*memory limit of 32Mi", ""},
		"or too little CPU, which looks like a hang": {all(withCA, runs(time.Minute, asksCA), limitRange, pod(defaulted+limits("cpu: 10m"))),
			"LimitRangeStarves", "cpu limit of 10m", "MTU"},
		"a quota that demands limits is not cured by a larger quota": {all(disconnected, func(w *world) {
			w.pods = nil
			w.objects[Ref].(*appsv1.Deployment).Status = *decode[appsv1.DeploymentStatus](`conditions: [{type: ReplicaFailure, status: "True",
  message: 'pods "a" is forbidden: failed quota: limits: must specify limits.cpu for: cluster-register'}]`)
		}), "QuotaRefuses", "set those resources.*Otherwise raise the quota", ""},
		"a webhook sets the limit": {all(crashes(""), lastRun("OOMKilled", 137, time.Second), pod(limits("memory: 32Mi"))),
			"OutOfMemory", "admission has set its limits", "LimitRange"},
		"a webhook hardens the pod": {all(crashes(asksCA+"mktemp: failed to create file via template '/tmp/tmp.X': Read-only file system"),
			pod(`spec: {containers: [{name: cluster-register, securityContext: {readOnlyRootFilesystem: true}}]}`)),
			"MayNotWrite", "admission has changed its securityContext", ""},
		"a mesh takes the connections": {all(fails("Recv failure: Connection reset by peer"),
			pod(`spec: {containers: [{name: cluster-register}, {name: istio-proxy}]}`)), "ConnectionCutOff", "added container istio-proxy", ""},

		"F62 the script hangs on the CA": {all(withCA, runs(time.Minute, asksCA)), "LargeAnswerHangs", "MTU.*resolves to", "has no error"},
		"F62 and then says what is untrue": {all(withCA, crashes(noCA), lastRun("Error", 1, 2*time.Minute)), "LargeAnswerHangs",
			"MTU.*CA is not at fault", "does not match"},
		"a download that fails at once is no hang":   {all(withCA, crashes(noCA)), "CANotFetched", "let /v3 through", ""},
		"a script that has just begun does not hang": {all(withCA, runs(5*time.Second, asksCA)), "", "", "MTU"},
		"nor does an agent that has started":         {all(withCA, runs(time.Hour, asksCA+"level=info msg=start")), "", "", "MTU"},
		"the script hangs on the ping":               {runs(time.Minute, asksPing), "PingHangs", "", ""},
		"a restart after a hang does not hide the next hang": {
			all(runs(5*time.Second, asksPing), restarted(1, exited("Error", 1, 130*time.Second, 5*time.Second))), "PingHangs", "", ""},
		"a restart after a long run is no such sign": {
			all(runs(5*time.Second, asksPing), restarted(1, exited("Error", 1, time.Hour, 5*time.Second))), "", "", "no answer"},
		"F63 a page in Rancher's place": {all(withCA, crashes(asksCA+"parse error: Invalid numeric literal at line 1, column 18")),
			"PageInPlaceOfRancher", "answers in Rancher's place.*login", ""},
		"F63 without a log":           {all(withCA, crashes(""), lastRun("Error", 4, time.Second)), "PageInPlaceOfRancher", "", ""},
		"F64 the proxy's own words":   {all(proxy, crashes(getSelf+`Unable to connect"`)), "OwnAPIBehindProxy", "NO_PROXY", ""},
		"F64 the spec alone shows it": {all(proxy, crashes(""), apiService), "OwnAPIBehindProxy", "NO_PROXY does not cover.*10.43.0.1", ""},
		"a NO_PROXY that covers the Service is right": {all(proxy, env("NO_PROXY", "10.0.0.0/8"), crashes(getSelf+`Unable to connect"`),
			apiService), "", "", "NO_PROXY"},
		"a NO_PROXY that only the kubelet can fill in proves nothing": {
			all(proxy, env("NO_PROXY", "localhost,$(KUBERNETES_SERVICE_HOST)"), crashes(""), apiService), "", "", "NO_PROXY"},
		"a NO_PROXY that was not read proves nothing": {all(proxy, crashes(""), apiService, unreadSource), "", "", "NO_PROXY"},
		"another command never starts the agent": {all(container(func(c *corev1.Container) { c.Command = []string{"sleep"} }),
			runs(time.Hour, "")), "CommandReplaced", "", ""},

		"a host alias is out of date": {all(timedOut, pod(alias), remoraResolves("192.0.2.7")), "PinnedAddressDiffers",
			"192.0.2.99 in hostAliases.*Remora resolves rancher.example.com to 192.0.2.7", ""},
		"so is a host in the Corefile": {all(timedOut, plain, remoraResolves("192.0.2.7"), func(w *world) {
			w.Around.Corefiles = workload.Environment{
				{Name: "coredns"}: read.Found(map[string]string{"Corefile": "hosts {\n 192.0.2.99 rancher.example.com\n}"}),
			}
		}), "PinnedAddressDiffers", "192.0.2.99 in ConfigMap kube-system/coredns", ""},
		"a host alias is right": {all(timedOut, pod(alias), remoraResolves("192.0.2.99")), "ConnectionTimesOut", "", "hostAliases"},
		"another address is only a hint": {all(withCA,
			crashes(asksCA+"ERROR: Configured cacerts checksum (a) does not match given --ca-checksum"),
			remoraResolves("192.0.2.8")), "ServedCADiffers", "resolves rancher.example.com to 192.0.2.7.*search domain corp.test", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), healthy("v2.15.0", tc.edit)
			findings := w.findings()
			g.Expect(findings).NotTo(BeEmpty())
			f := findings[0].Redacted(w.snapshot().KnownSecrets())
			words := strings.Join(append([]string{f.Message, f.Remedy}, f.Evidence...), " ")
			g.Expect(f.Cause).To(Equal(tc.cause), words)
			g.Expect(words).To(And(MatchRegexp(tc.says), Not(MatchRegexp(cmp.Or(tc.never, "hunter22")))))
			g.Expect(f.Remedy).To(MatchRegexp(`In the (downstream|management) cluster\S* ?\S*: kubectl `))
		})
	}
}

func TestOnlyTroubleCostsFurtherReads(t *testing.T) {
	for name, tc := range map[string]struct {
		edit edit
		want workload.SurroundingsNeeds
	}{
		"a healthy agent": {edit: startedAt(noon.Add(-time.Hour))},
		"a new pod": {edit: all(disconnected, startedAt(noon), logs(asksPing),
			func(w *world) { w.pods[0].CreationTimestamp.Time = noon })},
		"an answer from Rancher's end": {edit: ping("The requested URL returned error: 503")},
		"a name that does not resolve": {ping("Could not resolve host: rancher.example.com"),
			workload.SurroundingsNeeds{Node: "worker", DNS: true, Policies: true, Usage: true, Neighbours: true}},
	} {
		needs := healthy("v2.15.0", tc.edit, pod(`{}`)).snapshot().NeedsSurroundings(noon)
		needs.Clock, needs.Namespace = workload.Clock{}, ""
		NewWithT(t).Expect(needs).To(Equal(tc.want), name)
	}
}
