package kubelet

import (
	"context"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/remora/remora/test/upstream"
)

// NodeName is the one Node. It has 4 CPUs and 8 GiB. Taint it to keep new pods Pending.
const NodeName = "node-1"

func (k *Kubelet) registerNode(ctx context.Context) error {
	address, err := netip.ParseAddrPort(k.logs.Listener.Addr().String())
	if err != nil {
		return err
	}
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("8Gi")}
	node := upstream.ControlPlaneNode(NodeName)
	node.Status = corev1.NodeStatus{
		Capacity: size, Allocatable: size,
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.Addr().String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port())}},
		Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}
	_, err = k.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}

func (k *Kubelet) schedule(ctx context.Context, pod *corev1.Pod) error {
	node, err := k.client.CoreV1().Nodes().Get(ctx, NodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if why := misfit(pod, node); why != "" {
		return k.setStatus(ctx, pod, unschedulable(pod, "0/1 nodes are available: 1 "+why+
			". preemption: 0/1 nodes are available: 1 Preemption is not helpful for scheduling."))
	}
	return k.client.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: NodeName},
	}, metav1.CreateOptions{})
}

// misfit says, in the scheduler's words, why a pod cannot run on a node.
func misfit(pod *corev1.Pod, node *corev1.Node) string {
	repels := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := corev1helpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations,
		repels, false); found {
		return fmt.Sprintf("node(s) had untolerated taint {%s: %s}", taint.Key, taint.Value)
	}
	if fits, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); err != nil || !fits {
		return "node(s) didn't match Pod's node affinity/selector"
	}
	for _, c := range pod.Spec.Containers {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			if request := c.Resources.Requests[name]; request.Cmp(node.Status.Allocatable[name]) > 0 {
				return "Insufficient " + string(name)
			}
		}
	}
	return ""
}
