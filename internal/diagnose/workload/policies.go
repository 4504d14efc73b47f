package workload

import (
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/text"
)

const dnsPort = 53

// policyBlocks blames network policies only if none of their rules can allow the request that fails.
func (s Snapshot) policyBlocks(symptom cause.Cause, pod *corev1.Pod) cause.Cause {
	names, rules := s.egress(pod)
	if len(names) == 0 || !unreachable(symptom) {
		return cause.Cause{}
	}
	lacks := func(port int, external bool, to ...netip.Addr) bool {
		return !slices.ContainsFunc(rules, func(rule networkingv1.NetworkPolicyEgressRule) bool { return mayAllow(rule, port, external, to) })
	}
	var blocked string
	f, hangs := symptom.Failure, pingHangs(symptom)
	switch {
	case (nameFails(symptom) || hangs && s.ScriptRoute.NeedsDNS(s.Server())) && lacks(dnsPort, false):
		blocked = "DNS"
	case nameFails(symptom):
		return cause.Cause{}
	case atProxy(symptom):
		if lacks(0, false) {
			blocked = "its proxy"
		}
	case hangs && !s.ScriptRoute.Direct(s.Server()): // It is not known where the request goes.
	// A policy sees the API server's own port, and not that of the Service.
	case f.Peer == cause.OwnAPI && lacks(0, true):
		blocked = "the cluster's API server"
	case (f.Peer == cause.Rancher || hangs) && lacks(s.serverPort(), true):
		blocked = "Rancher"
	case f.Peer == cause.Rancher || hangs:
		// The address is no proof: the pod may resolve the name in another way, and a node may translate the address.
		if to := s.likelyAddresses(symptom, pod); len(to) > 0 && lacks(s.serverPort(), true, to...) {
			return cause.First(s.unresolved(symptom, pod), s.misdirected(symptom, pod), symptom).Noting(
				"no rule of NetworkPolicy "+text.List(names, 3)+" allows "+to[0].String()+", the address of Rancher's host",
				"If the pod uses that address, allow it in the policy."+finding.InDownstream+
					"kubectl -n "+s.Namespace+" describe networkpolicies. Otherwise:")
		}
	}
	if blocked == "" {
		symptom.Remedy += " NetworkPolicy " + text.List(names, 3) + " limits the pod's egress: see that a rule allows this request."
		return cause.First(s.unresolved(symptom, pod), s.misdirected(symptom, pod), symptom)
	}
	return s.Because(cause.NetworkPolicyBlocks, text.List(names, 3), blocked).Explaining(symptom)
}

// likelyAddresses is where the pod finds Rancher's host or, if that is not known, where Remora does.
func (s Snapshot) likelyAddresses(symptom cause.Cause, pod *corev1.Pod) []netip.Addr {
	if address := s.serverAddress(); address.IsValid() {
		return []netip.Addr{address}
	}
	if theirs, _ := s.addresses(symptom, pod); len(theirs) > 0 {
		return theirs
	}
	ours, _ := s.Around.ServerAddresses.Found()
	return ours
}

func (s Snapshot) serverPort() int {
	_, port := cause.HostPort(s.Server())
	number, _ := strconv.Atoi(port)
	return number
}

// egress gives the policies that limit where the pod may connect, and all their rules.
func (s Snapshot) egress(pod *corev1.Pod) (names []string, rules []networkingv1.NetworkPolicyEgressRule) {
	for _, policy := range podutil.Policies(s.Around.NetworkPolicies, pod, networkingv1.PolicyTypeEgress) {
		names, rules = append(names, text.Short(policy.Name)), append(rules, policy.Spec.Egress...)
	}
	return names, rules
}

// mayAllow takes the port 0 for any port but that of DNS. Only an ipBlock, or a rule without peers, reaches an external address.
// Without addresses, any ipBlock may.
func mayAllow(rule networkingv1.NetworkPolicyEgressRule, port int, external bool, to []netip.Addr) bool {
	reaches := func(peer networkingv1.NetworkPolicyPeer) bool {
		return peer.IPBlock != nil && (len(to) == 0 || slices.ContainsFunc(to, func(address netip.Addr) bool {
			return within(address, peer.IPBlock.CIDR) && !within(address, peer.IPBlock.Except...)
		}))
	}
	if external && len(rule.To) > 0 && !slices.ContainsFunc(rule.To, reaches) {
		return false
	}
	return len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool {
		first, last := podutil.PortRange(p)
		return first <= port && port <= last || port == 0 && (first != dnsPort || last != dnsPort)
	})
}

func within(address netip.Addr, blocks ...string) bool {
	return slices.ContainsFunc(blocks, func(block string) bool {
		prefix, err := netip.ParsePrefix(block)
		return err == nil && prefix.Contains(address.Unmap())
	})
}
