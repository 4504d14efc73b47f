package upstream

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// WrongNameURL leads an agent to Rancher by a name that its certificate does not have.
const WrongNameURL = "https://wrong-name.test"

// Endpoint is a Rancher server as an agent sees it. Nothing is dialled: URLs are only compared.
type Endpoint struct {
	Version Version
	// URLs are the server's addresses. RetiredURL, if set, is one of them that no longer leads to it.
	URLs       []string
	RetiredURL string
	Down       bool
	// CACerts is the Setting of that name, and SignedBy is the CA of the certificate that is served.
	CACerts, SignedBy string
	// PublicCA is true if every agent has that CA among its system roots.
	PublicCA bool
}

// Answers reports whether a request to the address reaches this server.
func (e Endpoint) Answers(address string) bool {
	return !e.Down && e.owns(address) && origin(address) != e.RetiredURL
}

// TrustedBy reports whether the agent accepts the server's certificate.
func (e Endpoint) TrustedBy(a *Agent) bool {
	return e.PublicCA || strings.Contains(a.trusted, strings.TrimSpace(e.SignedBy))
}

func (e Endpoint) owns(address string) bool { return slices.Contains(e.URLs, origin(address)) }

func origin(address string) string {
	u, err := url.Parse(strings.ToLower(address))
	if err != nil {
		return address
	}
	return cmp.Or(u.Scheme, "https") + "://" + u.Host
}
