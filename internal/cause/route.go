package cause

import (
	"net"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// curlError is how the cluster agent's start script quotes curl.
const curlError = "/ping is not accessible ("

// Route is the proxy's variables, as one client reads them.
type Route struct {
	// Proxy and NoProxy follow Go's rules.
	Proxy, NoProxy string
	// ProxyVariable and NoProxyVariable name the variables that a person has to change, unless none is set.
	ProxyVariable, NoProxyVariable string
	// Unknown is true if a variable could not be read or is ambiguous, and may change where a request goes.
	Unknown bool
	// Unnamed is true if Proxy comes from a Secret or ConfigMap, and so is not shown.
	Unnamed bool
}

// AsCurl gives NoProxy the meaning that it has for curl, which knows no wildcard and no port, and ignores a dot at either end.
func (r Route) AsCurl() Route {
	if r.NoProxy == "*" {
		return r
	}
	entries := strings.Split(r.NoProxy, ",")
	for i, entry := range entries {
		entries[i] = strings.Trim(entry, " \t.")
		// Only some versions of curl take a space for a comma.
		r.Unknown = r.Unknown || r.Proxy != "" && strings.ContainsAny(entries[i], " \t")
	}
	r.NoProxy = strings.Join(slices.DeleteFunc(entries, func(entry string) bool {
		_, port, _ := net.SplitHostPort(entry)
		return port != "" || strings.Contains(entry, "*")
	}), ",")
	return r
}

// Proxied reports whether a request for that address is known to go to the proxy.
func (r Route) Proxied(address string) bool {
	proxied, known := r.to(address)
	return proxied && known
}

// Direct reports whether a request for that address is known to pass no proxy of the variables.
func (r Route) Direct(address string) bool {
	proxied, known := r.to(address)
	return !proxied && known
}

// NeedsDNS reports whether a request for that address is known to begin with the lookup of a name. A proxy looks up the address itself.
func (r Route) NeedsDNS(address string) bool {
	isName := func(address string) bool {
		host, _ := HostPort(address)
		return net.ParseIP(host) == nil
	}
	return (r.Proxied(address) || isName(address)) && (r.Direct(address) || r.Proxy != "" && isName(r.Proxy))
}

func (r Route) to(address string) (proxied, known bool) {
	host, port := HostPort(address)
	config := httpproxy.Config{HTTPSProxy: r.Proxy, NoProxy: r.NoProxy}
	proxy, _ := config.ProxyFunc()(&url.URL{Scheme: "https", Host: net.JoinHostPort(host, port)})
	proxied = host != "" && proxy != nil
	// The kubelet fills in the variables of Services, such as $(KUBERNETES_SERVICE_HOST). Their values are IP addresses.
	mayBeListed := strings.Contains(r.NoProxy, "$(") && net.ParseIP(host) != nil
	return proxied, !r.Unknown && (!proxied || !mayBeListed)
}
