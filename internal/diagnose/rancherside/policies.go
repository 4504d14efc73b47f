package rancherside

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
)

// The ports of Rancher's pods: for the ingress, for the ingress and other replicas, and for Fleet.
const (
	httpPort     = 80
	httpsPort    = 443
	internalPort = 444
)

// closedBy names the policies that select Rancher's pods, unless one of them lets that peer through on one of the ports.
func (s *Snapshot) closedBy(direction networkingv1.PolicyType, isPeer func(networkingv1.NetworkPolicyPeer) bool, ports ...int) string {
	pods := s.Installation.AllPods()
	if len(pods) == 0 {
		return ""
	}
	opens := func(peers []networkingv1.NetworkPolicyPeer, open []networkingv1.NetworkPolicyPort) bool {
		return (len(peers) == 0 || slices.ContainsFunc(peers, isPeer)) &&
			(len(open) == 0 || slices.ContainsFunc(open, func(p networkingv1.NetworkPolicyPort) bool { return covers(p, ports) }))
	}
	var names []string
	for _, policy := range podutil.Policies(s.Installation.Policies, pods[0], direction) {
		open := slices.ContainsFunc(policy.Spec.Ingress, func(r networkingv1.NetworkPolicyIngressRule) bool { return opens(r.From, r.Ports) })
		if direction == networkingv1.PolicyTypeEgress {
			open = slices.ContainsFunc(policy.Spec.Egress, func(r networkingv1.NetworkPolicyEgressRule) bool { return opens(r.To, r.Ports) })
		}
		if open {
			return ""
		}
		names = append(names, rancher.Namespace+"/"+policy.Name)
	}
	return text.List(names, 3)
}

func covers(p networkingv1.NetworkPolicyPort, ports []int) bool {
	first, last := podutil.PortRange(p)
	return ptr.Deref(p.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP &&
		slices.ContainsFunc(ports, func(port int) bool { return first <= port && port <= last })
}

func (s *Snapshot) policyCause(names, what string) cause.Cause {
	if names == "" {
		return cause.Cause{}
	}
	why := s.because(cause.RancherBehindPolicy, "NetworkPolicy "+names+" "+what)
	why.Subject = names
	return why
}

// closedToAll does not know where the ingress controller runs, so any opening to another namespace or an address counts.
func (s *Snapshot) closedToAll() cause.Cause {
	outsider := func(peer networkingv1.NetworkPolicyPeer) bool {
		return peer.IPBlock != nil || peer.NamespaceSelector != nil &&
			peer.NamespaceSelector.MatchLabels[corev1.LabelMetadataName] != rancher.Namespace
	}
	return s.policyCause(s.closedBy(networkingv1.PolicyTypeIngress, outsider, httpPort, httpsPort),
		"lets nothing outside cattle-system, and so no ingress controller, reach Rancher's pods on port 80 or 443")
}

func (s *Snapshot) closedToFleet() cause.Cause {
	namespace, known := s.Installation.NamespaceLabels[rancher.FleetNamespace]
	fleet := func(peer networkingv1.NetworkPolicyPeer) bool {
		return peer.IPBlock != nil || peer.NamespaceSelector != nil && (!known || podutil.Selects(peer.NamespaceSelector, namespace))
	}
	return s.policyCause(s.closedBy(networkingv1.PolicyTypeIngress, fleet, httpsPort, internalPort),
		"does not let Fleet's controller reach Rancher's pods")
}

func (s *Snapshot) closedToReplicas() cause.Cause {
	pods := s.Installation.AllPods()
	if len(pods) < 2 {
		return cause.Cause{}
	}
	replica := func(peer networkingv1.NetworkPolicyPeer) bool {
		if peer.IPBlock != nil {
			block, _ := netip.ParsePrefix(peer.IPBlock.CIDR)
			address, err := netip.ParseAddr(pods[0].Status.PodIP)
			return err != nil || block.Contains(address)
		}
		return podutil.Selects(peer.NamespaceSelector, s.Installation.NamespaceLabels[rancher.Namespace]) &&
			podutil.Selects(peer.PodSelector, pods[0].Labels)
	}
	const what = "does not let Rancher's pods reach each other on port 443"
	return cause.First(s.policyCause(s.closedBy(networkingv1.PolicyTypeIngress, replica, httpsPort), what),
		s.policyCause(s.closedBy(networkingv1.PolicyTypeEgress, replica, httpsPort), what))
}

// policyNote mentions policies that let only some peers reach a Rancher that does not answer, as a sentence and a space.
func (s *Snapshot) policyNote(seen symptom) string {
	names := s.closedBy(networkingv1.PolicyTypeIngress, func(networkingv1.NetworkPolicyPeer) bool { return false }, httpPort)
	if seen != down || names == "" {
		return ""
	}
	return "See also that NetworkPolicy " + names + " lets the ingress controller reach Rancher's pods. " + cause.RancherObjects + ". "
}
