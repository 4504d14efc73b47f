package cause

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/remora/remora/internal/text"
)

// Peer is whom a request was for. It is zero if the error does not say.
type Peer int

// The peers.
const (
	Rancher Peer = iota + 1
	// OwnAPI is the child's API server.
	OwnAPI
	// Tunnel is the agent, as the far end of Rancher's own connection.
	Tunnel
	// RancherService is Rancher at its address inside the management cluster.
	RancherService
	// Elsewhere is an address that Remora does not know.
	Elsewhere
)

var (
	anyURL     = regexp.MustCompile(`((?:https?|wss?)://[^\s"']*[^\s"':,.)])`)
	socket     = regexp.MustCompile(`(?:dial|read|write) tcp[46]? (?:\S+->)?(\S+:\d+)`)
	hostName   = regexp.MustCompile(`(?:lookup|Could not resolve (?:host|proxy):) ([\w.-]+)`)
	anyAddress = regexp.MustCompile(anyURL.String() + "|" + socket.String())
	curlSocket = regexp.MustCompile(`Failed (?:to )?connect to (\S+) port (\d+)( via \S+)?`)
	apiPath    = regexp.MustCompile(`^/(api$|api/v1/|apis\b|version$|readyz|healthz|openapi/)`)
	// What an agent was doing says whom it asked, where the address does not.
	askingOwnAPI = regexp.MustCompile(`looking up cattle-system/cattle|failed to find service account|looking up secret |` +
		`resource lock|leaderelection\.go|look up client config|our kubeSystem\.UID|create 'fleet-agent' secret`)
	askingRancher = regexp.MustCompile(`Failed to connect to proxy\.|Failed to connect to proxy"|Remotedialer proxy error|` +
		`Certificate chain is not|getting agent config|` +
		`Failed to register agent|reregistering|cluster status|fleet\.cattle\.io/|v1alpha1\.BundleDeployment`)
)

// peer names Rancher only for one of Rancher's addresses, or for a step that goes nowhere else and names no other host.
func (p Program) peer(words string, why Why) (Peer, string) {
	words, _, _ = strings.Cut(words, "Response body:")
	request := lastURL(words)
	address := cmp.Or(request.Host, last(socket, words), last(hostName, words))
	host, _ := HostPort(address)
	for _, server := range p.Servers {
		serverHost, _ := HostPort(server)
		onlyLookedUp := request.Host == "" && host != "" && host == address
		if sameEnd(address, server) || onlyLookedUp && host == serverHost {
			return Rancher, text.URL(server)
		}
	}
	isIP := net.ParseIP(host) != nil
	proxyHost, _ := HostPort(p.Route.Proxy)
	namesNoHost := request.Host == "" && (isIP || host == "" || host == proxyHost || strings.Contains(words, "proxyconnect"))
	switch {
	case sameEnd(address, p.API), strings.HasPrefix(host, "kubernetes.default"), askingOwnAPI.MatchString(words):
		return OwnAPI, address
	case address == "localhost:8080": // client-go's default, where a pod has no token.
		return OwnAPI, address
	case isIP && apiPath.MatchString(request.Path) && !askingRancher.MatchString(words):
		return OwnAPI, address
	case namesNoHost && askingRancher.MatchString(words) && len(p.Servers) > 0:
		return Rancher, text.URL(p.Servers[0])
	case address != "":
		return Elsewhere, address
	case why == Unauthorized && !p.ServerHasAPI:
		return OwnAPI, ""
	}
	return 0, ""
}

// peerOfRancher knows that Rancher's health check asks the child's API server. An open connection
// that ends somewhere else is that of the tunnel.
func peerOfRancher(words string) (Peer, string) {
	server, farEnd := lastURL(words).Host, last(socket, words)
	if server == "" || !strings.Contains(words, "->"+farEnd+": ") || sameEnd(server, farEnd) {
		return OwnAPI, server
	}
	if _, err := netip.ParseAddrPort(server); err != nil && strings.HasSuffix(farEnd, "443") {
		return OwnAPI, server // The host name may resolve to that address.
	}
	return Tunnel, farEnd
}

// serviceURL matches a request of Fleet's controller for a cluster, to a Service's name or to an IP address, which is the group.
var serviceURL = regexp.MustCompile(`https://(?:[\w-]+\.cattle-system[\w.]*(?::\d+)?|((?:[\d.]+|\[[\w:]+\])(?::\d+)?))/k8s/clusters/`)

// peerOfFleet knows that Rancher gives Fleet either the address of its Service or its server-url, which can be an IP address too.
func (p Program) peerOfFleet(words string) Peer {
	match := serviceURL.FindStringSubmatch(words)
	if match == nil || slices.ContainsFunc(p.Servers, func(server string) bool { return sameEnd(match[1], server) }) {
		return 0
	}
	return RancherService
}

// failedAtProxy knows that neither curl nor the WebSocket's dialer says when it is the proxy that they cannot reach.
func (p Program) failedAtProxy(words string, f Failure) bool {
	curl := curlSocket.FindStringSubmatch(words)
	switch {
	case f.Layer == HTTP || f.Layer == WebSocket:
		return f.Status == http.StatusProxyAuthRequired // Only a proxy gives that answer.
	case strings.Contains(words, "proxyconnect"):
		return true
	case curl != nil: // curl names the host that it dialed, whatever the variables seem to say.
		return curl[3] != "" || !sameEnd(net.JoinHostPort(curl[1], curl[2]), f.Address)
	case p.Route.Proxied(f.Address) && (f.Peer == OwnAPI || f.Layer == TCP && f.Why != Stalled):
		return true
	case !p.Route.Direct(f.Address) && f.Layer == TCP && f.Why != Stalled && socket.MatchString(words):
		_, dialed := HostPort(last(socket, words))
		return !slices.ContainsFunc(append([]string{f.Address}, p.Servers...), func(address string) bool {
			_, port := HostPort(address)
			return port == dialed
		})
	}
	proxyHost, _ := HostPort(p.Route.Proxy)
	return proxyHost != "" && last(hostName, words) == proxyHost
}

// reasonPhrase is all that Go tells of a proxy's answer to CONNECT. Each proxy has its own words, and Go's own errors are in lower case.
var reasonPhrase = regexp.MustCompile(`(?:"https://[^"]*": |error=")[A-Z][a-z]+(?: [A-Za-z]+){0,5}"?(?: \w+=.*)?$`)

// refusedByProxy takes unknown words for the proxy's only where the variables send the request there.
func (p Program) refusedByProxy(words string) Failure {
	if p.Route.Proxy == "" || !reasonPhrase.MatchString(words) {
		return Failure{}
	}
	peer, address := p.peer(words, ProxysWords)
	if !p.Route.Proxied(address) {
		return Failure{}
	}
	return Failure{Peer: peer, Address: address, Layer: Proxy, Why: ProxysWords}
}

// last is the group of the last match, since an error ends in its cause.
func last(pattern *regexp.Regexp, words string) string {
	matches := pattern.FindAllStringSubmatch(words, -1)
	if len(matches) == 0 {
		return ""
	}
	return matches[len(matches)-1][1]
}

// lastURL gives a URL that does not parse a host that matches no other.
func lastURL(words string) *url.URL {
	u, err := url.Parse(last(anyURL, words))
	if err != nil {
		return &url.URL{Host: "an invalid URL"}
	}
	return u
}

// HostPort is how two spellings of an address are compared.
func HostPort(address string) (host, port string) {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return "", ""
	}
	port = "443"
	if u.Scheme == "http" || u.Scheme == "ws" {
		port = "80"
	}
	return strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")), cmp.Or(u.Port(), port)
}

func sameEnd(a, b string) bool {
	hostA, portA := HostPort(a)
	hostB, portB := HostPort(b)
	return hostA != "" && hostA == hostB && portA == portB
}

// IsLoopback reports whether an address leads a pod or a machine to itself.
func IsLoopback(address string) bool {
	host, _ := HostPort(address)
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || ip.IsLoopback() || ip.IsUnspecified()
}
