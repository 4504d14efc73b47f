package rancherside

import (
	"errors"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func parse[T any](document string) *T {
	obj := new(T)
	utilruntime.Must(yaml.UnmarshalStrict([]byte(document), obj))
	return obj
}

func condition(name, status, reason, message string, age time.Duration) rancherv3.Condition {
	return rancherv3.Condition{Type: name, Status: metav1.ConditionStatus(status), Reason: reason, Message: message,
		LastUpdateTime: noon.Add(-age).Format(time.RFC3339)}
}

// sound is a connected cluster, and a Rancher with two replicas as its chart installs it.
func sound() *Snapshot {
	pod := func(name, address string) string {
		return `{metadata: {name: ` + name + `, labels: {app: rancher}}, spec: {containers: [{name: rancher}]},
			status: {podIP: ` + address + `, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: rancher}]}}`
	}
	s := &Snapshot{
		Rancher: parse[rancherv3.Cluster](`{metadata: {name: c-abc12, creationTimestamp: "2025-01-01T00:00:00Z"},
			status: {apiEndpoint: "https://100.64.0.1:443", serviceAccountTokenSecret: cluster-serviceaccounttoken-x7k2p}}`),
		Fleet:  parse[rancherv3.FleetCluster](`metadata: {namespace: fleet-default, name: c-abc12}`),
		Server: rancher.Server{URL: "https://rancher.example.com", Version: "v2.15.0"}, StuckAfter: 10 * time.Minute, Now: noon,
	}
	s.Rancher.Status.Conditions = []rancherv3.Condition{
		condition("Connected", "True", "", "", 24*time.Hour), condition("Ready", "True", "", "", 24*time.Hour),
	}
	s.Installation = &rancher.Installation{
		Name: "rancher", Clusters: 10, Deployment: read.Found(&appsv1.Deployment{}),
		Pods: read.Found(parse[corev1.PodList](`items: [` + pod("one", "10.42.0.1") + `,` + pod("two", "10.42.1.1") + `]`)),
		Services: read.Found(parse[corev1.ServiceList](`items: [{metadata: {name: rancher}, 
			spec: {selector: {app: rancher}, ports: [{port: 80}]}}]`)),
		Ingresses: read.Found(parse[networkingv1.IngressList](`items: [{metadata: {name: rancher}, spec: {ingressClassName: nginx,
			tls: [{secretName: tls}], rules: [{host: rancher.example.com,
			http: {paths: [{backend: {service: {name: rancher, port: {number: 80}}}}]}}]}}]`)),
		Policies: read.Found(&networkingv1.NetworkPolicyList{}),
		NamespaceLabels: map[string]map[string]string{
			rancher.Namespace: {corev1.LabelMetadataName: rancher.Namespace}, rancher.FleetNamespace: {},
		},
	}
	return s
}

func TestConditions(t *testing.T) {
	const (
		none, info, warning, failing = "", v1alpha1.SeverityInfo, v1alpha1.SeverityWarning, v1alpha1.SeverityError
		day                          = 24 * time.Hour
		noTunnel                     = `Get "https://10.43.0.1:443/api": cluster agent disconnected`
	)
	for name, tc := range map[string]struct {
		rancherv3.Condition
		fleet bool
		// connected is for how long the cluster has been, if not for a day. It is negative if the cluster is not connected.
		connected time.Duration
		want      v1alpha1.Severity
	}{
		"PreBootstrapped is Unknown in healthy clusters": {condition("PreBootstrapped", "Unknown", "", "", day), false, 0, none},
		"a feature that is off is no fault":              {condition("AlertingEnabled", "False", "", "", day), false, 0, none},
		"nor is a lax agent":                             {condition("AgentTlsStrictCheck", "False", "", "x", day), false, 0, none},
		"nor Stalled=False":                              {condition("Stalled", "False", "", "", day), false, 0, none},
		"nor a fault that is denied":                     {condition("SyncFailed", "False", "Synced", "ok", day), false, 0, none},
		"nor an old message beside True":                 {condition("Updated", "True", "", "timed out", day), false, 0, none},
		"a failed deploy has its own check":              {condition("AgentDeployed", "False", "Error", "x", day), false, 0, none},
		"a failed step is an Error":                      {condition("Updated", "False", "", "quota", time.Hour), false, 0, failing},
		"but not before its next try":                    {condition("Updated", "False", "Error", "x", time.Second), false, 0, info},
		"so is an unknown type that Rancher shows":       {condition("Novel", "False", "Error", "x", time.Hour), false, 0, failing},
		"one that it does not show is a Warning":         {condition("Novel", "False", "", "x", time.Hour), false, 0, warning},
		"and without a word an Info":                     {condition("NovelSynced", "Unknown", "", "", day), false, 0, info},
		"pressure on a node is a Warning":                {condition("NoDiskPressure", "False", "", "", day), false, 0, warning},
		"a step may take its time":                       {condition("Waiting", "Unknown", "", "", time.Minute), false, 0, info},
		"and is then stuck":                              {condition("Waiting", "Unknown", "", "", time.Hour), false, 0, failing},
		"a slow upgrade is a Warning":                    {condition("Upgraded", "Unknown", "", "x", 20*time.Minute), false, 0, warning},
		"an upgrade without progress is an Error":        {condition("Upgraded", "Unknown", "", "x", time.Hour), false, 0, failing},
		"an effect of a lost tunnel is left out":         {condition("Updated", "False", "Error", noTunnel, day), false, -1, none},
		"and is no alarm just after a recovery":          {condition("Updated", "False", "Error", noTunnel, day), false, time.Minute, info},
		"unless it stays":                                {condition("Updated", "False", "Error", noTunnel, day), false, time.Hour, failing},
		"Fleet's failure is an Error":                    {condition("Processed", "False", "Error", "x", day), true, 0, failing},
		"but not without a tunnel":                       {condition("Imported", "False", "Error", "x", day), true, -1, none},
		"a user's bundle is no alarm": {
			condition("Ready", "False", "", "ErrApplied(1) [Bundle shop: password hunter2]", day), true, 0, info},
		"the agent's bundle is": {
			condition("Ready", "False", "", "ErrApplied(1) [Bundle fleet-agent-c-abc12: refused]", day), true, 0, warning},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := NewWithT(t), sound()
			if tc.connected < 0 {
				disconnected(s)
			} else if tc.connected > 0 {
				s.Rancher.Status.Conditions[0] = condition("Connected", "True", "", "", tc.connected)
			}
			if tc.fleet {
				s.Fleet.Status.Conditions = append(s.Fleet.Status.Conditions, tc.Condition)
			} else {
				s.Rancher.Status.Conditions = append(s.Rancher.Status.Conditions, tc.Condition)
			}
			found := Check(s, nil).Findings
			if tc.want == none {
				g.Expect(found).To(BeEmpty())
				return
			}
			g.Expect(found).To(ConsistOf(And(HaveField("Severity", tc.want), HaveField("Remedy", Not(ContainSubstring(cause.ClusterID))),
				HaveField("Message", And(ContainSubstring(tc.Type+"="+string(tc.Status)), Not(ContainSubstring("hunter2")))))))
		})
	}
}

func TestF61_AMissingFleetAgentIsJoinedWithFleetsError(t *testing.T) {
	s := sound()
	s.Fleet.Status.Conditions = []rancherv3.Condition{condition("Imported", "False", "Error",
		`Get "https://rancher.cattle-system/k8s/clusters/c-abc12/version?timeout=15s": x509: certificate signed by unknown authority`, time.Hour)}
	missing := finding.FleetAgentMissing.On("", "It is missing.").As(v1alpha1.SeverityInfo)
	NewWithT(t).Expect(Check(s, []finding.Finding{missing}).Findings).To(ConsistOf(And(
		HaveField("Cause", BeEquivalentTo("RancherInternalCARejected")), HaveField("Severity", v1alpha1.SeverityError),
		HaveField("ReportedOnly", true), HaveField("Message", ContainSubstring("signed by unknown authority")),
		HaveField("Remedy", And(ContainSubstring("tls-rancher-internal-ca"), ContainSubstring("cluster-name=c-abc12"))),
	)))
}

func TestWhatIsKnownElsewhereChangesACondition(t *testing.T) {
	g, s := NewWithT(t), sound()
	with := func(message string, findings ...finding.Finding) []finding.Finding {
		s.Rancher.Status.Conditions = append(s.Rancher.Status.Conditions[:2], condition("Updated", "False", "Error", message, time.Hour))
		return Check(s, findings).Findings
	}
	s.Usable = true
	g.Expect(with("cluster agent disconnected")).To(ConsistOf(HaveField("Severity", v1alpha1.SeverityWarning)))

	s.Usable, s.Unusable, s.TokenSecret = false, true, read.Absent[string]()
	wedged := finding.TunnelWedged.On("", "Requests fail.")
	wedged.Cause = cause.NoTunnelSession
	g.Expect(with(`secrets "cluster-serviceaccounttoken-x7k2p" not found`, wedged)).To(ConsistOf(And(
		HaveField("Cause", cause.TokenSecretMissing), HaveField("ReportedOnly", true),
		HaveField("Evidence", ConsistOf(ContainSubstring("Updated=False"))))))
}

func TestTheChildsRefusalOfFleetsAgentHasItsOwnRemedy(t *testing.T) {
	s := sound()
	s.Fleet.Status.Conditions = []rancherv3.Condition{condition("Imported", "False", "Error",
		`deployments.apps "fleet-agent" is forbidden: exceeded quota: none, requested: count/deployments.apps=1`, time.Hour)}
	NewWithT(t).Expect(Check(s, nil).Findings).To(ConsistOf(
		HaveField("Remedy", ContainSubstring("kubectl -n cattle-fleet-system describe resourcequota"))))
}

type damage func(*Snapshot)

func all(damages ...damage) damage {
	return func(s *Snapshot) {
		for _, do := range damages {
			do(s)
		}
	}
}

func disconnected(s *Snapshot) {
	s.Rancher.Status.Conditions[0] = condition("Connected", "False", "", "", 5*time.Minute)
}

func many(s *Snapshot) {
	disconnected(s)
	s.Installation.Losses = slices.Repeat([]time.Time{noon.Add(-4 * time.Minute)}, 5)
}

func eachPod(edit func(*corev1.Pod)) damage {
	return func(s *Snapshot) {
		for _, pod := range s.Installation.AllPods() {
			edit(pod)
		}
	}
}

var unready = eachPod(func(pod *corev1.Pod) { pod.Status.Conditions = nil })

func exited(reason string, restarts int32, ago time.Duration) damage {
	return eachPod(func(pod *corev1.Pod) {
		status := &pod.Status.ContainerStatuses[0]
		status.RestartCount = restarts
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: reason, FinishedAt: metav1.NewTime(noon.Add(-ago))}
	})
}

func proxy(noProxy string) damage {
	return eachPod(func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "HTTPS_PROXY", Value: "http://proxy:3128"}, {Name: "NO_PROXY", Value: noProxy}}
	})
}

func policy(ingress string) damage {
	return func(s *Snapshot) {
		s.Installation.Policies = read.Found(parse[networkingv1.NetworkPolicyList](
			`items: [{metadata: {name: strict}, spec: {podSelector: {}, policyTypes: [Ingress], ingress: [` + ingress + `]}}]`))
	}
}

func ingress(edit func(*networkingv1.Ingress)) damage {
	return func(s *Snapshot) {
		list, _ := s.Installation.Ingresses.Found()
		edit(&list.Items[0])
	}
}

// partly makes each list the first page of a longer list.
func partly(s *Snapshot) {
	services, _ := s.Installation.Services.Found()
	ingresses, _ := s.Installation.Ingresses.Found()
	services.Continue, ingresses.Continue = "more", "more"
	if policies, listed := s.Installation.Policies.Found(); listed {
		policies.Continue = "more"
	}
}

func line(words string, level cause.Level, ago time.Duration) cause.Signal {
	return cause.Signal{Source: cause.RancherLog, Level: level, Text: words, Time: noon.Add(-ago)}
}

func peerFails(address string, ago time.Duration) damage {
	return func(s *Snapshot) {
		s.Installation.Log.Peers = cause.Signals{line("Failed to connect to peer wss://"+address+"/v3/connect: i/o timeout", cause.Error, ago)}
	}
}

func TestASymptomIsFollowedToRanchersSide(t *testing.T) {
	with := func(entry *finding.Entry, id v1alpha1.Cause) finding.Finding {
		f := entry.On("", "It fails.").WithRemedy("Look at the child.")
		f.Cause = id
		return f
	}
	var (
		silent, refused  = with(finding.RancherDisconnected, ""), with(finding.RancherDisconnected, "RancherRefusesAgent")
		outage, notReady = with(finding.RancherUnavailable, ""), with(finding.RancherNotReady, "")
		noDNS, timeout   = with(finding.AgentNotRunning, "ClusterDNSDown"), with(finding.AgentNotRunning, "ConnectionTimesOut")
		notFound, cut    = with(finding.AgentNotRunning, cause.RancherPathNotFound), with(finding.RancherDisconnected, "WebSocketCutOff")
		noSecret         = damage(func(s *Snapshot) { s.TokenSecret = read.Absent[string]() })
		oom              = exited("OOMKilled", 1, 5*time.Minute)
	)
	for name, tc := range map[string]struct {
		symptom finding.Finding
		damage  damage
		// want is empty where the finding keeps its cause, and says is empty where it keeps its words too.
		want v1alpha1.Cause
		says string
	}{
		"a sound Rancher adds nothing": {refused, all(), "", ""},
		"F60":                          {refused, noSecret, cause.TokenSecretMissing, "cattle-global-data/cluster-serviceaccounttoken-x7k2p"},
		"a command fits an older Rancher": {refused, all(noSecret, func(s *Snapshot) { s.Server.Version = "v2.12.0" }),
			cause.TokenSecretMissing, "c-abc12 --type=merge"},
		"the child's own fault stays its own": {noDNS, all(noSecret, oom, many), "", ""},
		"a name that many cannot resolve is not put down to a restart": {with(finding.AgentNotRunning, "RancherNameNotResolved"),
			all(many, oom), "", "same time. Start at"},
		"a lost namespace": {refused, func(s *Snapshot) { s.Namespace = read.Absent[*corev1.Namespace]() },
			cause.ClusterNamespaceMissing, "namespace c-abc12"},
		"a known line about the cluster": {silent, func(s *Snapshot) {
			s.Installation.Log.About = map[string]cause.Signals{
				"c-abc12": {line(`c-abc12: secrets "cluster-serviceaccounttoken-abcde" not found`, cause.Error, 0)}}
		}, cause.TokenSecretMissing, "token-abcde"},

		"Rancher's proxy":                  {notReady, proxy("10.0.0.0/8"), cause.RancherGoesThroughProxy, "lacks 100.64.0.1"},
		"but not if NO_PROXY covers it":    {notReady, proxy("100.64.0.0/10"), "", ""},
		"nor if the kubelet fills it in":   {notReady, proxy("$(KUBERNETES_SERVICE_HOST)"), "", ""},
		"replicas that are cut off":        {silent, peerFails("10.42.1.1", 0), cause.RancherReplicasCutOff, "times out"},
		"but not a replica that has gone":  {silent, peerFails("10.42.9.9", 0), "", ""},
		"nor an old failure":               {silent, peerFails("10.42.1.1", 2*time.Minute), "", ""},
		"the policy that cuts them off":    {silent, all(peerFails("10.42.1.1", 0), policy("")), cause.RancherBehindPolicy, "strict"},
		"a policy alone is only a hint":    {silent, policy("{ports: [{port: 80}]}"), "", "which may be why"},
		"a policy that lets them through":  {silent, policy("{from: [{podSelector: {}}]}"), "", ""},
		"and keeps the ingress out":        {outage, policy("{from: [{podSelector: {}}]}"), cause.RancherBehindPolicy, "ingress controller"},
		"a policy that may let it through": {outage, policy("{from: [{namespaceSelector: {}}]}"), "", "See also that NetworkPolicy"},

		"an OOM kill ends tunnels":    {cut, all(disconnected, oom), cause.RancherOutOfMemory, "memory"},
		"and may explain one cluster": {timeout, all(disconnected, oom), "", "which may be why"},
		"and explains many":           {timeout, all(many, oom), cause.RancherOutOfMemory, "Many other clusters"},
		"but not a day later":         {cut, exited("OOMKilled", 9, 24*time.Hour), "", ""},
		"one restart is no pattern":   {cut, exited("Error", 1, time.Minute), "", ""},
		"several are":                 {cut, exited("Error", 4, time.Minute), cause.RancherRestarts, "--previous"},
		"no ready pod":                {outage, unready, cause.RancherPodsNotReady, "no ready pod"},
		"the error that ends every pod": {outage, all(unready, exited("Error", 4, 0), func(s *Snapshot) {
			s.Installation.Log.Fatal = map[string]cause.Signal{"one": line("leaderelection lost for cattle-controllers", cause.Fatal, 0)}
		}), "RancherLosesLease", "etcd"},
		"a Rancher in Docker has no pods": {outage, func(s *Snapshot) { s.Installation = &rancher.Installation{Name: "rancher"} }, "", ""},
		"a Service without pods": {outage, eachPod(func(pod *corev1.Pod) { pod.Labels = nil }),
			cause.RancherServiceWrong, "selects none"},

		"an Ingress for another host": {notFound, ingress(func(i *networkingv1.Ingress) { i.Spec.Rules[0].Host = "new.example.com" }),
			cause.RancherIngressWrong, "is for new.example.com"},
		"an Ingress without a class": {notFound, ingress(func(i *networkingv1.Ingress) { i.Spec.IngressClassName = nil }),
			cause.RancherIngressWrong, "no class"},
		"an Ingress for a port that the Service lacks": {outage, ingress(func(i *networkingv1.Ingress) {
			i.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Port.Number = 8080
		}), cause.RancherIngressWrong, "port 8080 of Service rancher"},
		"an Ingress with an allow list": {with(finding.AgentNotRunning, "FirewallInFront"), ingress(func(i *networkingv1.Ingress) {
			i.Annotations = map[string]string{"nginx.ingress.kubernetes.io/whitelist-source-range": "192.0.2.0/24"}
		}), cause.RancherIngressRestricts, "whitelist-source-range"},

		"part of the policies proves nothing": {outage, all(policy(""), partly), "", ""},
		"nor does part of the Services": {outage, all(partly, func(s *Snapshot) {
			services, _ := s.Installation.Services.Found()
			services.Items = nil
		}), "", ""},
		"or of the Ingresses": {notFound, all(partly, ingress(func(i *networkingv1.Ingress) { i.Spec.Rules[0].Host = "new.example.com" })),
			"", ""},

		"many clusters start at Rancher": {timeout, many, "", "same time. Start at what the clusters share"},
		"what could not be read is said": {silent, func(s *Snapshot) {
			s.Installation.Log.Err = apierrors.NewForbidden(corev1.Resource("pods/log"), "one", errors.New("no"))
		}, "", "could not read its log. The chart values"},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := NewWithT(t), sound()
			tc.damage(s)
			found := Check(s, []finding.Finding{tc.symptom}).Findings
			g.Expect(found).To(HaveLen(1))
			g.Expect(found[0].Message + " " + found[0].Remedy).To(ContainSubstring(tc.says))
			switch {
			case tc.says == "":
				g.Expect(found[0].Finding).To(Equal(tc.symptom.Finding))
			case tc.want == "":
				g.Expect(found[0].Cause).To(Equal(tc.symptom.Cause))
			default:
				g.Expect(found[0].Cause).To(Equal(tc.want))
				g.Expect(found[0].Remedy).NotTo(Or(ContainSubstring(tc.symptom.Remedy), ContainSubstring(cause.ClusterID)))
			}
		})
	}
}

func TestAWarningBesideAnErrorIsNotFollowed(t *testing.T) {
	s, restarts := sound(), finding.AgentRestarting.On("", "It was restarted.")
	many(s)
	restarts.Cause = "NoRouteToRancher"
	findings := []finding.Finding{finding.FeaturesMissing.On("", "It has no features."), restarts}
	NewWithT(t).Expect(Check(s, findings).Findings).To(Equal(findings))
}

func TestEverySymptomIsACause(t *testing.T) {
	for id := range symptomByCause {
		NewWithT(t).Expect(cause.Table).To(ContainElement(HaveField("ID", id)))
	}
}
