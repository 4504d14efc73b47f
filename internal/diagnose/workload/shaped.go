package workload

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
)

// limitRanger is where admission notes the resources that a LimitRange gave a pod.
const limitRanger = "kubernetes.io/limit-ranger"

// With lowCPU, in millicores, an agent misses its deadlines under load. With less than tinyCPU it hardly starts.
const lowCPU, tinyCPU = 100, 50

// limited finds a limit that the pod cannot work with, and the LimitRange that set it.
func (s Snapshot) limited(symptom cause.Cause, pod *corev1.Pod) cause.Cause {
	limits := s.main(pod).Resources.Limits
	cpu, name := limits.Cpu().MilliValue(), corev1.ResourceCPU
	silent := !symptom.Known() || pingHangs(symptom) || symptom.ID == cause.LargeAnswerHangs
	var why cause.Cause
	switch {
	case symptom.ID == cause.OutOfMemory && !limits.Memory().IsZero():
		name = corev1.ResourceMemory
	case cpu > 0 && (cpu <= lowCPU && s.slow(symptom) || cpu < tinyCPU && silent && s.Started()):
		why = s.Because(cause.CPULimitTooLow, limits.Cpu().String())
	default:
		return why
	}
	if defaulted(pod, s.Container, name) {
		limit := limits[name]
		why = s.Because(cause.LimitRangeStarves, s.limitRange(name, limit), string(name), limit.String())
	}
	if !why.Known() {
		return why
	}
	if silent { // The script is slow, and does not hang.
		why.Passing, symptom.What = s.age(pod.CreationTimestamp) < surelyHangsAfter, "it starts very slowly"
	}
	return why.Explaining(symptom)
}

// defaulted reports whether a LimitRange gave the container that limit.
// It reads a note such as "LimitRanger plugin set: cpu request for container a; cpu, memory limit for init container b".
func defaulted(pod *corev1.Pod, container string, name corev1.ResourceName) bool {
	return slices.ContainsFunc(strings.Split(pod.Annotations[limitRanger], ";"), func(part string) bool {
		resources, owner, _ := strings.Cut(part, " limit for ")
		return strings.Contains(resources, string(name)) && strings.HasSuffix(owner, "container "+container)
	})
}

// limitRange names the LimitRange with that default.
func (s Snapshot) limitRange(name corev1.ResourceName, limit resource.Quantity) string {
	list, listed := s.Around.LimitRanges.Found()
	if !listed {
		return "(not read)"
	}
	for _, limitRange := range list.Items {
		if slices.ContainsFunc(limitRange.Spec.Limits, func(item corev1.LimitRangeItem) bool { return limit.Equal(item.Default[name]) }) {
			return limitRange.Name
		}
	}
	return "(since changed or deleted)"
}

// limitRanges names those that a refusal can come from, since its message names none.
func (s Snapshot) limitRanges() string {
	var names []string
	if list, listed := s.Around.LimitRanges.Found(); listed {
		for _, limitRange := range list.Items {
			names = append(names, text.Short(limitRange.Name))
		}
	}
	return text.List(names, 3)
}

// noteAdmission adds how a mutating webhook or policy has changed the pod, if that change can give the cause.
func (s Snapshot) noteAdmission(why cause.Cause, pod *corev1.Pod) cause.Cause {
	declared, live := named(s.Declared, s.Container), named(pod.Spec.Containers, s.Container)
	if declared == nil || live == nil || s.Rolling {
		return why
	}
	var added []string
	for _, c := range podutil.Containers(pod.Spec) {
		if named(s.Declared, c.Name) == nil {
			added = append(added, text.Short(c.Name))
		}
	}
	_, notPulled := s.first(container.notPulled)
	differs := func(a, b any) bool { return !equality.Semantic.DeepEqual(a, b) }
	var change string
	switch {
	case notPulled && live.Image != declared.Image:
		change = "replaced its image " + text.Short(declared.Image)
	case (why.ID == cause.OutOfMemory || why.ID == cause.CPULimitTooLow) && pod.Annotations[limitRanger] == "" &&
		differs(live.Resources.Limits, declared.Resources.Limits):
		change = "set its limits"
	case (why.ID == cause.MayNotWrite || why.ID == cause.MustNotRunAsRoot) && differs(live.SecurityContext, declared.SecurityContext):
		change = "changed its securityContext"
	case atProxy(why) && differs(proxyVariables(*live), proxyVariables(*declared)):
		change = "set its proxy variables"
	// The sidecar of a service mesh takes over all connections.
	case why.Failure.Layer != 0 && !nameFails(why) && slices.ContainsFunc(added, isMesh):
		change = "added container " + text.List(added, 3)
	default:
		return why
	}
	return why.Noting("admission has "+change, "First exempt namespace "+s.Namespace+" from the mutating webhook or policy that does so, "+
		"and replace the pod."+finding.InDownstream+"kubectl get mutatingwebhookconfigurations. If that does not help:")
}

func isMesh(container string) bool {
	return slices.ContainsFunc([]string{"istio", "linkerd", "envoy", "consul", "kuma"},
		func(mesh string) bool { return strings.Contains(container, mesh) })
}

// fromSpec is a fault that the pod's spec proves. It explains a pod whose log says nothing that is known.
func (s Snapshot) fromSpec(pod *corev1.Pod) cause.Cause {
	c := s.main(pod)
	began := strings.Contains(s.Log, "INFO: ") || strings.Contains(s.Log, "level=")
	if s.Container == rancher.AgentContainer && len(c.Command) > 0 && s.LogErr == nil && !began {
		return s.Because(cause.CommandReplaced)
	}
	// Pods are told the address of Service default/kubernetes, unless a variable says otherwise.
	if api := s.apiService(); api != "" && s.Route.Proxied(api) && rancher.Env(c.Env, "KUBERNETES_SERVICE_HOST") == nil {
		why := s.Because(cause.OwnAPIBehindProxy)
		why.What = "NO_PROXY does not cover its own cluster's API server at " + api + ", so those requests go to its proxy"
		return why
	}
	return cause.Cause{}
}

// apiService is the address at which pods reach their API server, if that is known.
func (s Snapshot) apiService() string {
	service, found := s.Around.APIService.Found()
	if !found {
		return ""
	}
	address, err := netip.ParseAddr(service.Spec.ClusterIP)
	if err != nil {
		return ""
	}
	return netip.AddrPortFrom(address, 443).String()
}
