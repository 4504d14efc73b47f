package rancher

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/remora/remora/internal/certificate"
	"github.com/remora/remora/internal/fault"
)

const (
	// handshakeInterval is how long one handshake serves the whole fleet.
	handshakeInterval = 5 * time.Minute
	handshakeTimeout  = 2 * time.Second
)

// Certificates are those that an agent's connection to Rancher depends on.
type Certificates struct {
	// Address is where Chain was seen.
	Address string
	// Chain is what Rancher serves, as far as that is known, without the CAs of the setting cacerts.
	Chain []certificate.Life
	// CAs are those of the setting that the chain leads to or, failing that, its longest-lived.
	CAs []certificate.Life
}

// Certificates returns what was last seen. With look, it waits for the very first handshake, and starts
// a later handshake in the background when that is due. Rancher gets no request.
func (w *Web) Certificates(ctx context.Context, server Server, look bool) Certificates {
	t := w.trustFor(server)
	last := w.certificates.latest(t)
	ask := func(ctx context.Context) Certificates {
		base, _ := origin(cmp.Or(w.address, server.URL)) // SettingMissing and the downloads report a bad URL.
		chain := w.handshake(ctx, base, t)
		if chain == nil && last != nil {
			return last.value // An outage renews no certificate.
		}
		return livesOf(base, chain, server.CACerts)
	}
	switch {
	case look && last == nil:
		first, _ := w.certificates.get(ctx, t, time.Time{}, ask)
		return first
	case look && time.Since(last.ended) > handshakeInterval:
		w.certificates.refresh(ctx, t, ask)
	}
	if last == nil {
		return Certificates{}
	}
	return last.value
}

// handshake gives the trusted chain that lasts longest, or the certificate whose date breaks it, or nil.
// A server may send more, such as a cross-signature that has expired and harms nobody.
func (w *Web) handshake(ctx context.Context, base string, t trust) []*x509.Certificate {
	address, err := url.Parse(base)
	if err != nil || base == "" {
		return nil
	}
	roots, err := w.roots(t)
	if err != nil {
		return nil
	}
	var chains [][]*x509.Certificate
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{
		RootCAs: roots, MinVersion: tls.VersionTLS12,
		// A proxy's handshake, if it has one, comes first.
		VerifyConnection: func(state tls.ConnectionState) error { chains = state.VerifiedChains; return nil },
	}}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := transport.NewClientConn(ctx, "https", net.JoinHostPort(address.Hostname(), address.Port()))
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && fault.CauseOf(err) == fault.OutdatedCertificate {
		return []*x509.Certificate{invalid.Cert}
	} else if err != nil {
		return nil
	}
	defer conn.Close()
	return slices.MaxFunc(chains, func(a, b []*x509.Certificate) int { return byEnd(slices.MinFunc(a, byEnd), slices.MinFunc(b, byEnd)) })
}

func byEnd(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }

func livesOf(address string, chain []*x509.Certificate, caCerts string) Certificates {
	all, cas := Certificates{Address: address}, certificate.Parse([]byte(caCerts))
	public := len(chain) > 0 && isPublic(chain[len(chain)-1])
	for _, cert := range chain {
		life := certificate.LifeOf(cert)
		life.Public = public
		if slices.ContainsFunc(cas, cert.Equal) {
			all.CAs = append(all.CAs, life)
		} else {
			all.Chain = append(all.Chain, life)
		}
	}
	// A bundle may keep an old CA beside the one that took its place.
	if all.CAs == nil && cas != nil {
		all.CAs = []certificate.Life{certificate.LifeOf(slices.MaxFunc(cas, byEnd))}
	}
	return all
}

// isPublic does not go by an empty cacerts: strict verification needs even a public CA in there.
func isPublic(root *x509.Certificate) bool {
	_, err := root.Verify(x509.VerifyOptions{})
	return err == nil
}
