package workload

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/rancher"
)

// Failure is a request that failed: to whom, at which layer, and why.
type Failure struct {
	Peer Peer
	// Address is the peer's, without a path, as far as the error has it.
	Address string
	Layer   Layer
	Why     Why
	// Status is that of an HTTP answer.
	Status int
	// Words is the error.
	Words string
}

// Peer is whom a request was for.
type Peer string

// The peers.
const (
	// Unnamed: the error does not say.
	Unnamed Peer = "Unnamed"
	Rancher Peer = "Rancher"
	// OwnAPI is the API server of the cluster that the agent runs in.
	OwnAPI    Peer = "OwnAPI"
	Elsewhere Peer = "Elsewhere"
)

// Layer is how far a request came.
type Layer string

// The layers.
const (
	Proxy     Layer = "Proxy"
	DNS       Layer = "DNS"
	TCP       Layer = "TCP"
	TLS       Layer = "TLS"
	HTTP      Layer = "HTTP"
	WebSocket Layer = "WebSocket"
)

// Why is what went wrong there.
type Why string

// The ways to fail. Each at DNS, TCP or TLS can also befall the way to a proxy.
const (
	NoSuchHost   Why = "NoSuchHost"
	NoResolver   Why = "NoResolver"
	Refused      Why = "Refused"
	TimedOut     Why = "TimedOut"
	Stalled      Why = "Stalled"
	NoRoute      Why = "NoRoute"
	CutOff       Why = "CutOff"
	OutOfDate    Why = "OutOfDate"
	WrongName    Why = "WrongName"
	UnknownCA    Why = "UnknownCA"
	BadCert      Why = "BadCert"
	NotTLS       Why = "NotTLS"
	NoHandshake  Why = "NoHandshake"
	Answered     Why = "Answered"
	BadHandshake Why = "BadHandshake"
	Closed       Why = "Closed"
)

// Ends is whom an agent talks to.
type Ends struct {
	// Server is its URL for Rancher, and API the address of the child's own API server, if that is known.
	Server, API string
	// Env is its variables, for the proxy.
	Env []corev1.EnvVar
	// ServerHasAPI is true if it uses Kubernetes' API at Rancher too, and not only in the child.
	ServerHasAPI bool
}

// symptoms are the words of Go, curl and client-go, the more exact ones first. A group is an HTTP status.
var symptoms = []struct {
	words  *regexp.Regexp
	layer  Layer
	why    Why
	status int
}{
	{words: regexp.MustCompile(`Failed to connect to proxy\. Response status: (\d{3})`), layer: WebSocket, why: Answered},
	{words: regexp.MustCompile(`(?:CONNECT tunnel failed, response|Received HTTP code) (\d{3})`), layer: Proxy, why: Answered},
	{words: regexp.MustCompile(`Could not resolve proxy`), layer: Proxy, why: NoSuchHost},
	{words: regexp.MustCompile(`lookup \S+( on \S+)?: (read udp|dial udp|write udp|i/o timeout|server misbehaving|[Tt]emporary failure)|Resolving timed out`), layer: DNS, why: NoResolver},
	{words: regexp.MustCompile(`no such host|Could not resolve host`), layer: DNS, why: NoSuchHost},
	{words: regexp.MustCompile(`certificate has expired or is not yet valid`), layer: TLS, why: OutOfDate},
	{words: regexp.MustCompile(`certificate is valid for |not valid for any names|cannot validate certificate for|relies on legacy Common Name`), layer: TLS, why: WrongName},
	{words: regexp.MustCompile(`signed by unknown authority|Certificate chain is not complete`), layer: TLS, why: UnknownCA},
	{words: regexp.MustCompile(`x509: |tls: failed to verify`), layer: TLS, why: BadCert},
	{words: regexp.MustCompile(`HTTP response to HTTPS client|does not look like a TLS handshake|wrong version number`), layer: TLS, why: NotTLS},
	{words: regexp.MustCompile(`TLS handshake timeout|SSL connection timeout|remote error: tls: |SSL routines|tlsv1 `), layer: TLS, why: NoHandshake},
	{words: regexp.MustCompile(`websocket: bad handshake`), layer: WebSocket, why: BadHandshake},
	{words: regexp.MustCompile(`websocket: close 1\d{3}`), layer: WebSocket, why: Closed},
	{words: regexp.MustCompile(`[Cc]onnection refused`), layer: TCP, why: Refused},
	{words: regexp.MustCompile(`[Nn]o route to host|[Nn]etwork is unreachable|connect: (operation not permitted|permission denied)|(Couldn't|Could not) connect to server`), layer: TCP, why: NoRoute},
	{words: regexp.MustCompile(`(read|write) tcp[46]? \S+ (\w+: )?(i/o timeout|connection timed out)`), layer: TCP, why: Stalled},
	{words: regexp.MustCompile(`i/o timeout|[Cc]onnection timed out|Operation timed out|Timeout was reached|Client\.Timeout exceeded|": context deadline exceeded`), layer: TCP, why: TimedOut},
	{words: regexp.MustCompile(`[Cc]onnection reset by peer|broken pipe|(": |error="?)(unexpected )?EOF\b|Empty reply from server|SSL_ERROR_SYSCALL|http2: client connection lost`), layer: TCP, why: CutOff},
	{words: regexp.MustCompile(`The requested URL returned error: (\d{3})`), layer: HTTP, why: Answered},
	{words: regexp.MustCompile(`\bUnauthorized\b|has asked for the client to provide credentials`), layer: HTTP, why: Answered, status: http.StatusUnauthorized},
	{words: regexp.MustCompile(`the server could not find the requested resource \(\w+ (?:clusterregistrations|clusters\.(?:fleet|meta))`), layer: HTTP, why: Answered, status: http.StatusNotFound},
}

var (
	// Go gives a proxy's answer to CONNECT as the bare text of its status.
	proxyAnswer = regexp.MustCompile(`(?:": |error="?)(Forbidden|Proxy Authentication Required|Bad Gateway|Service Unavailable|Gateway Timeout)"?(?: \w+=.*)?$`)
	requestURL  = regexp.MustCompile(`(?:\b(?i:Get|Post|Put|Patch|Delete|Head) "?|\burl="?|connect to |\[?ERROR\]?: )((?:https?|wss)://[^\s"]+?):?(?:["\s]|$)`)
	socket      = regexp.MustCompile(`(?:dial|read|write) tcp[46]? (?:\S+->)?(\S+:\d+)`)
	hostName    = regexp.MustCompile(`(?:lookup|Could not resolve (?:host|proxy):) ([\w.-]+)`)
	curlSocket  = regexp.MustCompile(`Failed (?:to )?connect to (\S+) port (\d+)( via \S+)?`)
	apiPath     = regexp.MustCompile(`^/(apis?|version|readyz|healthz|openapi)\b`)
	// What the agents were doing says whom they asked, where the address does not.
	askingOwnAPI = regexp.MustCompile(`looking up cattle-system/cattle|failed to find service account|looking up secret |` +
		`resource lock|leaderelection\.go|look up client config|our kubeSystem\.UID|create 'fleet-agent' secret`)
	askingRancher = regexp.MustCompile(`/ping is not accessible|connect to (proxy|https)|Remotedialer proxy error|Certificate chain is not|Server certificate |` +
		`Failed to register agent|reregistering|cluster status|fleet\.cattle\.io/`)
)

// Parse reads an error of the agent.
func (e Ends) Parse(words string) (Failure, bool) {
	f := Failure{Words: words}
	for _, symptom := range symptoms {
		if match := symptom.words.FindStringSubmatch(words); match != nil {
			f.Layer, f.Why, f.Status = symptom.layer, symptom.why, symptom.status
			if f.Why == Answered && len(match) > 1 {
				f.Status, _ = strconv.Atoi(match[1])
			}
			break
		}
	}
	if match := proxyAnswer.FindStringSubmatch(words); f.Layer == "" && match != nil {
		for f.Layer, f.Why, f.Status = Proxy, Answered, http.StatusForbidden; http.StatusText(f.Status) != match[1]; {
			f.Status++
		}
	}
	if f.Layer == "" {
		return Failure{}, false
	}
	f.Peer, f.Address = e.peer(f)
	if f.Layer != HTTP && f.Layer != WebSocket && e.failedAtProxy(f) {
		f.Layer = Proxy
	}
	return f, true
}

func last(pattern *regexp.Regexp, words string) string {
	matches := pattern.FindAllStringSubmatch(words, -1)
	if len(matches) == 0 {
		return ""
	}
	return matches[len(matches)-1][1]
}

// hostPort is how two spellings of an address are compared.
func hostPort(address string) (host, port string) {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return "", ""
	}
	return strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")), cmp.Or(u.Port(), map[string]string{"http": "80"}[u.Scheme], "443")
}

func sameEnd(a, b string) bool {
	hostA, portA := hostPort(a)
	hostB, portB := hostPort(b)
	return hostA != "" && hostA == hostB && portA == portB
}

// loopback reports whether an address leads a pod to itself.
func loopback(address string) bool {
	host, _ := hostPort(address)
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
}

func (e Ends) peer(f Failure) (Peer, string) {
	address, isAPI := last(socket, f.Words), false
	if u, err := url.Parse(last(requestURL, f.Words)); err == nil && u.Host != "" {
		address, isAPI = u.Host, apiPath.MatchString(u.Path)
	}
	host, _ := hostPort(cmp.Or(address, last(hostName, f.Words)))
	serverHost, _ := hostPort(e.Server)
	_, notIP := netip.ParseAddr(host)
	switch {
	case sameEnd(address, e.Server), address == "" && host != "" && host == serverHost:
		return Rancher, e.Server
	case sameEnd(address, e.API), strings.HasPrefix(host, "kubernetes.default"), askingOwnAPI.MatchString(f.Words):
		return OwnAPI, address
	case isAPI && (!e.ServerHasAPI || notIP == nil && !strings.Contains(f.Words, "/apis/fleet.cattle.io")):
		return OwnAPI, address
	case askingRancher.MatchString(f.Words) && requestURL.MatchString(f.Words):
		return Rancher, "https://" + address
	case askingRancher.MatchString(f.Words):
		return Rancher, e.Server
	case host != "":
		return Elsewhere, cmp.Or(address, host)
	case f.Status == http.StatusUnauthorized && !e.ServerHasAPI:
		return OwnAPI, ""
	case f.Layer == TCP:
		return Unnamed, ""
	}
	// The child's own API server needs no DNS, and its CA is mounted.
	return Rancher, e.Server
}

// proxy is the address of the agent's proxy, if it is written out.
func (e Ends) proxy() string {
	return cmp.Or(rancher.EnvValue(e.Env, "HTTPS_PROXY"), rancher.EnvValue(e.Env, "https_proxy"))
}

// proxied reports whether the agent's variables send a request for that address to its proxy.
func (e Ends) proxied(address string) bool {
	host, port := hostPort(address)
	config := httpproxy.Config{HTTPSProxy: e.proxy(), NoProxy: cmp.Or(rancher.EnvValue(e.Env, "NO_PROXY"), rancher.EnvValue(e.Env, "no_proxy"))}
	proxy, _ := config.ProxyFunc()(&url.URL{Scheme: "https", Host: net.JoinHostPort(host, port)})
	return host != "" && proxy != nil
}

// failedAtProxy knows that neither curl nor the WebSocket's dialer says when it is the proxy that it cannot reach.
func (e Ends) failedAtProxy(f Failure) bool {
	if strings.Contains(f.Words, "proxyconnect") {
		return true
	}
	if match := curlSocket.FindStringSubmatch(f.Words); match != nil {
		return match[3] != "" || !sameEnd(net.JoinHostPort(match[1], match[2]), f.Address)
	}
	proxyHost, proxyPort := hostPort(e.proxy())
	_, peerPort := hostPort(f.Address)
	_, port := hostPort(last(socket, f.Words))
	return proxyHost != "" && (last(hostName, f.Words) == proxyHost || strings.Contains(f.Words, "dial tcp") && port == proxyPort && port != peerPort)
}
