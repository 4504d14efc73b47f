package workload

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/text"
)

// fullPercent is the share of a node's CPU or memory from which the node has none to spare.
const fullPercent = 90

func nodeCondition(node *corev1.Node, conditionType corev1.NodeConditionType) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return corev1.NodeCondition{}
}

// notReady says why a node is not ready, or nothing.
func (s Snapshot) notReady(node *corev1.Node) string {
	ready := nodeCondition(node, corev1.NodeReady)
	if ready.Status != corev1.ConditionFalse && ready.Status != corev1.ConditionUnknown {
		return ""
	}
	return fmt.Sprintf("node %s is not ready (%s)", text.Short(node.Name), s.Cite(cause.Condition, ready.Message, 300))
}

// nodeDown gives a new node the time to come up.
func (s Snapshot) nodeDown(pod *corev1.Pod) cause.Cause {
	node, found := s.Around.Node.Found()
	if !found || node.Name != pod.Spec.NodeName || s.notReady(node) == "" || s.age(node.CreationTimestamp) < min(startGrace, s.StuckAfter) {
		return cause.Cause{}
	}
	why := s.Because(cause.NodeNotReady)
	if strings.Contains(nodeCondition(node, corev1.NodeReady).Message, "NetworkPluginNotReady") {
		why = s.Because(cause.NetworkPluginNotReady)
	}
	why.What = "its " + s.notReady(node)
	if taint := toleratedForEver(pod, node); taint != "" {
		return why.Noting("the pod tolerates "+taint+" without a time limit, so Kubernetes does not move it",
			"First remove or narrow that toleration in "+s.Customization+", since a new pod may get the same node."+s.Delivery)
	}
	return why
}

// toleratedForEver is the taint of a node that is not ready, if it never evicts the pod. A pod of a DaemonSet is meant to stay.
func toleratedForEver(pod *corev1.Pod, node *corev1.Node) string {
	if ofNode(pod) {
		return ""
	}
	taint := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute}
	if nodeCondition(node, corev1.NodeReady).Status == corev1.ConditionUnknown {
		taint.Key = corev1.TaintNodeUnreachable
	}
	if t := podutil.Toleration(&pod.Spec, taint); t == nil || t.TolerationSeconds != nil {
		return ""
	}
	return taint.Key
}

// ofNode reports whether the pod belongs to a DaemonSet, or is a static pod.
func ofNode(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
}

// taints spells the taints that keep the pod off the nodes, as the scheduler did before Kubernetes 1.35.
func (s Snapshot) taints(pod *corev1.Pod) string {
	var all []string
	if nodes, listed := s.Around.Nodes.Found(); listed {
		for _, node := range nodes.Items {
			for _, taint := range node.Spec.Taints {
				if taint.Effect != corev1.TaintEffectPreferNoSchedule && podutil.Toleration(&pod.Spec, taint) == nil {
					all = append(all, text.Short(fmt.Sprintf("{%s: %s}", taint.Key, taint.Value)))
				}
			}
		}
	}
	slices.Sort(all)
	return text.List(slices.Compact(all), 4)
}

// unreadyNode says why the first node that is not ready is not, or nothing.
func (s Snapshot) unreadyNode() string {
	if nodes, listed := s.Around.Nodes.Found(); listed {
		for i := range nodes.Items {
			if why := s.notReady(&nodes.Items[i]); why != "" {
				return why
			}
		}
	}
	return ""
}

// networkProgram matches the pods of kube-proxy and of the common network plugins.
var networkProgram = regexp.MustCompile(`^(rke2-)?(kube-proxy|calico-node|canal|cilium|(kube-)?flannel|aws-node|weave-net|kube-router|` +
	`antrea-agent|kindnet|ovnkube-node|kube-ovn-cni|azure-cns|anetd)-`)

// Count adds a pod of the node.
func (n *Neighbours) Count(pod *corev1.Pod, clock Clock) {
	if pod.Status.Phase == corev1.PodSucceeded || pod.DeletionTimestamp != nil {
		return
	}
	if slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Resources.Limits.Cpu().IsZero() }) {
		n.Unlimited++
	}
	isNetwork := networkProgram.MatchString(pod.Name) && !strings.Contains(pod.Name, "termination-handler")
	if n.Network == nil && isNetwork && ofNode(pod) && pod.Spec.HostNetwork && !podutil.Ready(pod) {
		n.Network = &Component{Clock: clock, Pods: read.Found(&corev1.PodList{Items: []corev1.Pod{*pod}})}
	}
}

// nodeNetworkDown leaves out kube-proxy where the request needs no Service.
func (s Snapshot) nodeNetworkDown(symptom cause.Cause, pod *corev1.Pod) cause.Cause {
	neighbours, _ := s.Around.Neighbours.Found()
	network := neighbours.Network
	if network == nil {
		return cause.Cause{}
	}
	fits := nameFails(symptom) || unreachable(symptom) && symptom.Failure.Peer == cause.OwnAPI
	if !strings.Contains(network.String(), "kube-proxy") {
		fits = unreachable(symptom) || symptom.ID == cause.SandboxNotCreated || symptom.ID == cause.NetworkPluginNotReady
	}
	if !fits {
		return cause.Cause{}
	}
	return network.Explain(s.Because(cause.NodeNetworkNotRunning, network.String(), pod.Spec.NodeName)).Explaining(symptom)
}

// full reports whether the node's metrics show that it has none of a resource to spare.
func (s Snapshot) full(name corev1.ResourceName) bool {
	node, found := s.Around.Node.Found()
	usage, measured := s.Around.Usage.Found()
	if !found || !measured {
		return false
	}
	used, all := usage[name], node.Status.Allocatable[name]
	return !all.IsZero() && 100*used.AsApproximateFloat64() >= fullPercent*all.AsApproximateFloat64()
}

// slowOwnAPI matches a request to the pod's own API server that took ten seconds or more, or whose connection went silent.
var slowOwnAPI = regexp.MustCompile(`http2: client connection lost|\(total time: \d{5,}ms\)`)

// ownAPIStalls is the latest line that shows this, if it is recent. A program that uses Rancher's API too does not say which it means.
func (s Snapshot) ownAPIStalls() string {
	const recent = 15 * time.Minute
	lines := cause.Lines(s.Log, s.Now)
	for _, line := range slices.Backward(lines) {
		if !s.ServerHasAPI && slowOwnAPI.MatchString(line.Text) && lines.Last().Time.Sub(line.Time) < recent {
			return line.Text
		}
	}
	return ""
}

// slow reports whether a lack of CPU can give the symptom. It cannot keep a connection from being made: the kernel does that work.
func (s Snapshot) slow(symptom cause.Cause) bool {
	switch why := symptom.Failure.Why; {
	case why == cause.Stalled, symptom.ID == cause.LeaseLost, symptom.ID == cause.ProbeFails:
		return true
	case why == cause.NoHandshake:
		return strings.Contains(strings.Join(symptom.Evidence, "\n"), "timeout")
	case why == cause.Closed, why == cause.CutOff, why == cause.TimedOut, !symptom.Known():
		return s.ownAPIStalls() != ""
	}
	return false
}

func (s Snapshot) overloaded(symptom cause.Cause, pod *corev1.Pod) cause.Cause {
	if !s.slow(symptom) {
		return cause.Cause{}
	}
	requests, stalls := s.main(pod).Resources.Requests, s.ownAPIStalls()
	switch {
	case s.full(corev1.ResourceCPU) && requests.Cpu().IsZero():
		node, _ := s.Around.Node.Found()
		usage, _ := s.Around.Usage.Found()
		load := fmt.Sprintf("Node %s uses %dm of its %s CPUs", node.Name, usage.Cpu().MilliValue(), node.Status.Allocatable.Cpu())
		if neighbours, counted := s.Around.Neighbours.Found(); counted {
			load += fmt.Sprintf(", and %d of its pods have no CPU limit", neighbours.Unlimited)
		}
		return s.Because(cause.NodeCPUExhausted, node.Name).Showing(load, stalls).Explaining(symptom)
	case s.full(corev1.ResourceCPU):
		return symptom.Noting("its node "+text.Short(pod.Spec.NodeName)+" has no CPU to spare",
			"First relieve that node, or raise the pod's CPU request.")
	case stalls != "" && symptom.Failure.Peer == cause.Rancher:
		stall := s.Because(cause.AllConnectionsStall)
		why := stall.Showing(stalls).Explaining(symptom)
		why.What = symptom.What + "; " + stall.What
		return why
	}
	return cause.Cause{}
}

// notePressure adds what the node lacks, to a cause that such a lack can give.
func (s Snapshot) notePressure(why cause.Cause) cause.Cause {
	node, found := s.Around.Node.Found()
	fits := []v1alpha1.Cause{"", cause.OutOfMemory, cause.ContainerKilled, cause.SandboxNotCreated, cause.AllConnectionsStall}
	if !found || !slices.Contains(fits, why.ID) && !s.slow(why) {
		return why
	}
	var lacks []string
	for _, pressure := range []corev1.NodeConditionType{
		corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable,
	} {
		if nodeCondition(node, pressure).Status == corev1.ConditionTrue {
			lacks = append(lacks, string(pressure))
		}
	}
	if len(lacks) == 0 && s.full(corev1.ResourceMemory) {
		lacks = append(lacks, "no memory to spare")
	}
	if len(lacks) == 0 {
		return why
	}
	name := text.Short(node.Name)
	return why.Noting("its node "+name+" has "+text.List(lacks, 4),
		"First relieve that node."+finding.InDownstream+"kubectl describe node "+name+".")
}
