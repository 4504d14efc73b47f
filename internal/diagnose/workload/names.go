package workload

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/text"
)

func (s Snapshot) serverHost() string {
	host, _ := cause.HostPort(s.Server())
	return host
}

// serverAddress is valid if the URL of Rancher has an address in place of a name.
func (s Snapshot) serverAddress() netip.Addr {
	address, _ := netip.ParseAddr(s.serverHost())
	return address
}

// unresolved says why a name does not resolve in the pod.
func (s Snapshot) unresolved(symptom cause.Cause, pod *corev1.Pod) cause.Cause {
	hangs := pingHangs(symptom) && s.ScriptRoute.NeedsDNS(s.Server())
	if !nameFails(symptom) && !hangs {
		return cause.Cause{}
	}
	dns, found := s.Around.DNS.Found()
	resolver := s.resolver()
	domain, _ := resolver.domains()
	bypass, cached := s.bypass(pod, resolver)
	switch {
	case bypass != "" && !hangs:
		return s.Because(cause.ClusterDNSBypassed, bypass).Explaining(symptom)
	case bypass == "" && !cached && s.Around.DNS.Absent() && !hangs:
		return symptom.Noting("kube-system has no Service for the cluster's DNS",
			"Unless the cloud provides the cluster's DNS, first install CoreDNS, or put its Service back. Otherwise:")
	case bypass != "" || cached || !found:
		return cause.Cause{}
	case dns.Down():
		return dns.Explain(s.Because(cause.ClusterDNSNotRunning, dns.String())).Explaining(symptom)
	case hangs:
		return cause.Cause{}
	case domain != "" && symptom.Failure.Layer == cause.DNS && strings.HasSuffix(s.serverHost(), "."+domain):
		return s.Because(cause.ClusterDomainHidesRancher, domain).Explaining(symptom)
	}
	for _, line := range slices.Backward(cause.Lines(dns.Log, s.Now)) {
		if match := upstreamFails.FindStringSubmatch(line.Text); match != nil && line.Has(" "+s.serverHost()+".") {
			return s.Because(cause.ClusterDNSUpstreamFails, match[1]).Showing(line.Text).Explaining(symptom)
		}
	}
	if dns.Endpoints.Exists() {
		symptom.What += ", although the cluster's DNS has a ready pod"
	}
	return symptom
}

// upstreamFails matches a line of CoreDNS's plugin errors.
var upstreamFails = regexp.MustCompile(`plugin/errors: .*: (?:read|dial|write) (?:udp|tcp) (?:\S+->)?(\S+:\d+): `)

// bypass says why the pod does not ask the cluster's DNS. cached is true if it asks a cache on its node, which may ask any server.
func (s Snapshot) bypass(pod *corev1.Pod, r resolver) (why string, cached bool) {
	switch policy := pod.Spec.DNSPolicy; {
	case policy == corev1.DNSNone && pod.Spec.DNSConfig != nil:
		if !s.isClusterDNS(pod.Spec.DNSConfig.Nameservers) {
			return "its dnsConfig names the servers " + text.List(pod.Spec.DNSConfig.Nameservers, 3), false
		}
	case policy == corev1.DNSDefault:
		return "its dnsPolicy is Default, so it asks the servers of its node", false
	case pod.Spec.HostNetwork && policy != corev1.DNSClusterFirstWithHostNet:
		return "it has hostNetwork, so it asks the servers of its node", false
	case len(r.servers) > 0 && !s.isClusterDNS(r.servers):
		address, err := netip.ParseAddr(r.servers[0])
		if err != nil || address.IsLinkLocalUnicast() {
			return "", true
		}
		if s.Around.DNS.Exists() {
			return "the kubelet gives it the name server " + address.String() + ", which is not the Service of the cluster's DNS", false
		}
	}
	return "", false
}

func (s Snapshot) isClusterDNS(servers []string) bool {
	dns, found := s.Around.DNS.Found()
	return found && (slices.Contains(servers, dns.Service.Spec.ClusterIP) ||
		slices.ContainsFunc(dns.Service.Spec.ClusterIPs, func(ip string) bool { return slices.Contains(servers, ip) }))
}

var dialed = regexp.MustCompile(`dial tcp[46]? \[?([\da-f.:]+?)\]?:\d+: `)

// mayBeMisdirected reports whether the symptom may come from a wrong address for Rancher's host. A proxy resolves that name itself.
func (s Snapshot) mayBeMisdirected(symptom cause.Cause) bool {
	f := symptom.Failure
	fits := f.Peer == cause.Rancher && f.Layer != cause.DNS && f.Why != cause.Stalled && f.Why != cause.Closed &&
		f.Status < http.StatusInternalServerError || slices.Contains(wrongAnswers, symptom.ID) || symptom.ID == cause.PingHangs
	return fits && !s.serverAddress().IsValid() && s.Route.Direct(s.Server()) && s.ScriptRoute.Direct(s.Server())
}

// Corefiles are the ConfigMaps in kube-system in which kubeadm, K3s and RKE2 let people add hosts to CoreDNS.
var Corefiles = []Source{{Name: "coredns"}, {Name: "coredns-custom"}, {Name: "rke2-coredns-rke2-coredns"}}

// place is where someone has set Rancher's address: its name in a sentence, and kubectl's arguments that show it.
type place struct{ name, get string }

// pinned is the addresses that someone has set for Rancher's host, and where.
func (s Snapshot) pinned(pod *corev1.Pod) (addresses []string, where place) {
	isHost := func(name string) bool { return strings.EqualFold(strings.TrimSuffix(name, "."), s.serverHost()) }
	for _, alias := range pod.Spec.HostAliases {
		if slices.ContainsFunc(alias.Hostnames, isHost) {
			addresses = append(addresses, alias.IP)
			where = place{"hostAliases of its Deployment", "-n " + s.Namespace + " get deployment " + s.Name}
		}
	}
	if bypass, _ := s.bypass(pod, resolver{}); where.name != "" || bypass != "" {
		return addresses, where
	}
	for _, source := range Corefiles {
		files, _ := s.Around.Corefiles[source].Found()
		for _, file := range files {
			for line := range strings.Lines(file) {
				line, _, _ = strings.Cut(line, "#")
				if words := strings.Fields(line); len(words) > 1 && slices.ContainsFunc(words[1:], isHost) && net.ParseIP(words[0]) != nil {
					addresses = append(addresses, words[0])
					where = place{"ConfigMap kube-system/" + source.Name, "-n kube-system get configmap " + source.Name}
				}
			}
		}
	}
	return addresses, where
}

// addresses is where the pod finds Rancher's host, as far as that is known. where is set if someone has pinned them.
func (s Snapshot) addresses(symptom cause.Cause, pod *corev1.Pod) (found []netip.Addr, where place) {
	words, where := s.pinned(pod)
	dial, logged := dialed.FindStringSubmatch(strings.Join(symptom.Evidence, "\n")), resolvesTo.FindStringSubmatch(s.Log)
	switch {
	case where.name != "":
	case logged != nil:
		words = strings.Fields(logged[1])
	case dial != nil:
		words = dial[1:]
	}
	for _, word := range words {
		if address, err := netip.ParseAddr(word); err == nil {
			found = append(found, address.WithZone(""))
		}
	}
	slices.SortFunc(found, netip.Addr.Compare)
	return found, where
}

// ComparesServerAddress reports whether there is something to compare Rancher's address with: the pod's, or a network policy.
func (s Snapshot) ComparesServerAddress() bool {
	pod := cmp.Or(s.suspect(), &corev1.Pod{})
	addresses, _ := s.addresses(s.symptom(), pod)
	policies, _ := s.egress(pod)
	return len(addresses) > 0 || len(policies) > 0
}

// misdirected finds that the pod may not be talking to Rancher at all. Another address than Remora's is no proof of that:
// many networks give Rancher's name one address inside and another outside.
func (s Snapshot) misdirected(symptom cause.Cause, pod *corev1.Pod) cause.Cause {
	if !s.mayBeMisdirected(symptom) {
		return cause.Cause{}
	}
	theirs, where := s.addresses(symptom, pod)
	ours, known := s.Around.ServerAddresses.Found()
	if slices.ContainsFunc(theirs, func(address netip.Addr) bool { return slices.Contains(ours, address) }) {
		return cause.Cause{}
	}
	why, host := symptom, text.Short(s.serverHost())
	differs := known && len(theirs) > 0
	if differs {
		why.Evidence = slices.Concat([]string{"Remora resolves " + host + " to " + ours[0].String()}, why.Evidence)
	}
	switch {
	case where.name != "" && len(theirs) > 0 && !known:
		return why.Noting(host+" is set to "+theirs[0].String()+" in "+where.name,
			"If that address is no longer Rancher's, correct or remove it there. Otherwise:")
	case where.name != "" && differs:
		pin := s.Because(cause.PinnedAddressDiffers, theirs[0].String(), host, where.name, where.get)
		why = why.Noting(pin.What, pin.Remedy)
		why.ID, why.Subject = pin.ID, pin.Subject
		return why
	}
	var hints, remedies []string
	if differs {
		hints = []string{"it resolves " + host + " to " + theirs[0].String() + ", which is not where Remora finds that host"}
		remedies = []string{"If that address is not Rancher's, correct the record in the DNS that the cluster asks."}
	}
	_, searched := s.resolver().domains()
	if len(searched) > 0 && (differs || symptom.Failure.Why == cause.WrongName || symptom.ID == cause.RancherPathNotFound) {
		hints = append(hints, "the pod first tries that name with the search domain "+text.List(searched, 3)+" added, "+
			"where a wildcard record would lead it to another server")
		remedies = append(remedies, "If "+host+"."+text.Short(searched[0])+" resolves, remove that search domain from the nodes' "+
			"resolv.conf, or set ndots to 1 in the pod's dnsConfig.")
	}
	if len(hints) == 0 {
		return why
	}
	return why.Noting(strings.Join(hints, "; "), strings.Join(remedies, " ")+" Otherwise:")
}

// wrongAnswers are the causes in which a server answers the start script, and not as this Rancher would.
var wrongAnswers = []v1alpha1.Cause{cause.PageInPlaceOfRancher, cause.ServedCADiffers, cause.CANotFetched}
