package podutil

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/internal/read"
)

// Policies lists the network policies that limit the pod's traffic in that direction.
// Part of a list gives none, since a policy in the rest may allow the traffic.
func Policies(
	result read.Result[*networkingv1.NetworkPolicyList], pod *corev1.Pod, direction networkingv1.PolicyType,
) []networkingv1.NetworkPolicy {
	list, listed := result.Found()
	if !listed || list.Continue != "" || pod.Spec.HostNetwork {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(list.Items), func(policy networkingv1.NetworkPolicy) bool {
		return !slices.Contains(policy.Spec.PolicyTypes, direction) || !Selects(&policy.Spec.PodSelector, pod.Labels)
	})
}

// Selects is true of a selector that is left out. An API server stores no selector that is not valid.
func Selects(selector *metav1.LabelSelector, of map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err != nil || parsed.Matches(labels.Set(of))
}

// PortRange is the ports that a rule may open. A named port may be any.
func PortRange(p networkingv1.NetworkPolicyPort) (first, last int) {
	if p.Port == nil || p.Port.Type == intstr.String {
		return 0, math.MaxUint16
	}
	return int(p.Port.IntVal), int(ptr.Deref(p.EndPort, p.Port.IntVal))
}
