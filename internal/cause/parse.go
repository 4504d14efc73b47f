package cause

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/remora/remora/internal/fault"
)

// Failure is a request that failed: to whom, at which layer, and why. The zero value is no failure.
type Failure struct {
	Peer Peer
	// Address is the peer's, as far as the error has it.
	Address string
	Layer   Layer
	Why     Why
	// Status is that of an HTTP answer.
	Status int
}

// Layer is how far a request came. A row of the table can match several.
type Layer int

// The layers.
const (
	Proxy Layer = 1 << iota
	DNS
	TCP
	TLS
	HTTP
	WebSocket
)

// Why is what went wrong at a layer, as a clause.
type Why string

// The ways to fail. Those of DNS, TCP and TLS can also happen on the way to a proxy.
const (
	NoSuchHost   Why = "its name does not resolve"
	NoResolver   Why = "DNS does not answer"
	Refused      Why = "the connection is refused"
	Loopback     Why = "the connection is refused, at an address of the pod itself"
	TimedOut     Why = "the connection times out"
	Stalled      Why = "the connection is made, and then goes silent"
	NoRoute      Why = "no connection can be made"
	CutOff       Why = "the connection is cut off"
	OutOfDate    Why = "its certificate is out of date, or a clock is wrong"
	Expired      Why = "its certificate has expired"
	NotYetValid  Why = "its certificate is not valid yet"
	WrongClock   Why = "its certificate is valid, and the node's clock is wrong"
	WrongName    Why = "its certificate is for another name"
	UnknownCA    Why = "its certificate is not trusted"
	BadCert      Why = "its certificate is not accepted"
	NotTLS       Why = "it does not speak TLS"
	NoHandshake  Why = "the TLS handshake fails"
	Answered     Why = "it answers"
	Unauthorized Why = "it rejects the credentials"
	ProxysWords  Why = "the proxy answers with an error"
	BadHandshake Why = "the WebSocket is refused"
	Closed       Why = "the WebSocket is cut off"
)

func (f Failure) how() string {
	if f.Why == Answered {
		return string(f.Why) + " " + fault.Status(f.Status)
	}
	return string(f.Why)
}

type symptom struct {
	layer Layer
	why   Why
	words *regexp.Regexp
}

func on(layer Layer, why Why, words string) symptom {
	return symptom{layer, why, regexp.MustCompile(words)}
}

// symptoms are the words of Go, curl and client-go, the more exact ones first. The group of Answered is an HTTP status.
var symptoms = []symptom{
	on(WebSocket, Answered, `Failed to connect to proxy\. Response status: (\d{3})`),
	on(Proxy, Answered, `(?:CONNECT tunnel failed, response|Received HTTP code) (\d{3})`),
	on(Proxy, NoSuchHost, `Could not resolve proxy`),
	on(DNS, NoResolver, `lookup \S+( on \S+)?: ((read|dial|write) udp|i/o timeout|server misbehaving|[Tt]emporary failure|Try again)|`+
		`Resolving timed out`),
	on(DNS, NoSuchHost, `no such host|Could not resolve host`),
	on(TLS, OutOfDate, `certificate has expired or is not yet valid`),
	on(TLS, WrongName, `certificate is valid for |not valid for any names|cannot validate certificate for|relies on legacy Common Name`),
	on(TLS, UnknownCA, `signed by unknown authority|Certificate chain is not complete`),
	on(TLS, BadCert, `x509: |tls: failed to verify`),
	on(TLS, NotTLS, `HTTP response to HTTPS client|does not look like a TLS handshake|wrong version number`),
	on(TLS, NoHandshake, `TLS handshake timeout|SSL connection timeout|remote error: tls: |SSL routines|tlsv1 `),
	on(WebSocket, BadHandshake, `websocket: bad handshake`),
	on(WebSocket, Closed, `websocket: close 1\d{3}`),
	on(TCP, Refused, `[Cc]onnection refused`),
	on(TCP, NoRoute, `[Nn]o route to host|[Nn]etwork is unreachable|connect: (operation not permitted|permission denied)|(Couldn't|`+
		`Could not) connect to server`),
	on(TCP, Stalled, `(read|write) tcp[46]? \S+ (\w+: )?(i/o timeout|connection timed out)`),
	on(TCP, TimedOut, `i/o timeout|[Cc]onnection timed out|Operation timed out|Timeout was reached|Client\.Timeout exceeded|`+
		`": context deadline exceeded`),
	on(TCP, CutOff, `[Cc]onnection reset by peer|broken pipe|(": |error="?)(unexpected )?EOF\b|Empty reply from server|SSL_ERROR_SYSCALL|`+
		`http2: client connection lost`),
	on(HTTP, Answered, `The requested URL returned error: (\d{3})`),
	on(HTTP, Unauthorized, `(^|: |["(])Unauthorized\b|has asked for the client to provide credentials`),
	on(HTTP, Answered, `the server (could not find the requested resource) \(\w+ (?:clusterregistrations|clusters\.(?:fleet|meta))`),
	on(Proxy, Answered, `(?:": |error="?)(Forbidden|Proxy Authentication Required|Bad Gateway|Service Unavailable|`+
		`Gateway Timeout)"?(?: \w+=.*)?$`),
}

// statuses are those that client-go gives as a phrase, and that Go gives as a phrase when they are a proxy's answer to CONNECT.
var statuses = map[string]int{
	"could not find the requested resource": http.StatusNotFound,
	"Forbidden":                             http.StatusForbidden,
	"Proxy Authentication Required":         http.StatusProxyAuthRequired,
	"Bad Gateway":                           http.StatusBadGateway,
	"Service Unavailable":                   http.StatusServiceUnavailable,
	"Gateway Timeout":                       http.StatusGatewayTimeout,
}

// symptomOf also gives the index at which the symptom's words end.
func symptomOf(words string) (_ Failure, end int) {
	for _, s := range symptoms {
		match := s.words.FindStringSubmatchIndex(words)
		if match == nil {
			continue
		}
		f := Failure{Layer: s.layer, Why: s.why}
		if f.Why == Answered {
			status := words[match[2]:match[3]]
			code, _ := strconv.Atoi(status)
			f.Status = cmp.Or(code, statuses[status])
		}
		return f, match[1]
	}
	return Failure{}, 0
}

// parse finds the failed request in the words of a signal, if they have one.
func (p Program) parse(source Source, words string) Failure {
	f, end := symptomOf(words)
	if f.Layer == 0 && source == Log {
		return p.refusedByProxy(words)
	}
	// An error names its address before its symptom. In a line with several errors, later addresses belong to the other errors.
	if anyAddress.MatchString(words[:end]) {
		words = words[:end] + anyAddress.ReplaceAllString(words[end:], "")
	}
	switch {
	case f.Layer == 0:
		return f
	case source == Ready:
		f.Peer, f.Address = peerOfRancher(words)
	case source&FleetCondition != 0:
		f.Peer = p.peerOfFleet(words)
	case source == Log:
		f.Peer, f.Address = p.peer(words, f.Why)
		if p.failedAtProxy(words, f) {
			f.Layer = Proxy
		}
	}
	if f.Why == OutOfDate {
		f.Why = judgeDates(words, p.Now)
	}
	if f.Why == Refused && f.Layer == TCP && IsLoopback(f.Address) {
		f.Why = Loopback
	}
	return f
}

var validity = regexp.MustCompile(`current time \S+ is (after|before) ([\dTZ:+-]+)`)

// judgeDates tells a wrong clock from a certificate that is out of date, by asking our own clock about that certificate.
func judgeDates(words string, now time.Time) Why {
	match := validity.FindStringSubmatch(words)
	if match == nil {
		return OutOfDate
	}
	bound, err := time.Parse(time.RFC3339, match[2])
	switch {
	case err != nil:
		return OutOfDate
	case match[1] == "after" && !bound.After(now):
		return Expired
	case match[1] == "before" && bound.After(now):
		return NotYetValid
	}
	return WrongClock
}
