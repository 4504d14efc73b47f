package rancher

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/remora/remora/internal/certificate"
	"github.com/remora/remora/internal/fault"
)

// Limits on requests to Rancher's web endpoint. A real manifest has about 6 KiB.
const (
	maxManifestBytes = 2 << 20
	downloadTimeout  = 15 * time.Second
	MaxDownloads     = 32
	pingTimeout      = 5 * time.Second
	PingLifetime     = 5 * time.Second
	// MaxRequestsThrough is how many requests for clusters may be open at once.
	MaxRequestsThrough = 100
)

// Web talks to Rancher's web endpoint. No error of its own holds a URL with a token, or a body.
type Web struct {
	address   string
	extraCA   []byte
	downloads *semaphore.Weighted

	ping         shared[error]
	certificates shared[Certificates]

	mu     sync.Mutex
	trust  trust
	client *http.Client
}

// trust is what decides where requests go and which certificates are accepted.
type trust struct {
	url, caCerts string
	strict       bool
}

// NewWeb takes an address to use in place of server-url and further CAs to trust. Both may be empty.
// downloads is how many may run at once, if that is below MaxDownloads.
func NewWeb(address string, extraCA []byte, downloads int) (*Web, error) {
	address = strings.TrimSpace(address)
	if address != "" {
		if _, err := origin(address); err != nil {
			return nil, fmt.Errorf("--rancher-url %w", err)
		}
	}
	if extraCA != nil {
		var err error
		extraCA, err = certificate.CleanBundle(extraCA)
		if err != nil {
			return nil, fmt.Errorf("--rancher-ca-file: %w", err)
		}
	}
	return &Web{address: address, extraCA: extraCA, downloads: semaphore.NewWeighted(int64(min(downloads, MaxDownloads)))}, nil
}

// LikeAnAgent reports whether requests go to server-url, and trust no CA that an agent would not.
func (w *Web) LikeAnAgent() bool { return w.address == "" && w.extraCA == nil }

// origin drops the path, as Rancher does for manifest URLs.
func origin(address string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	switch {
	case address == "":
		return "", errors.New("is empty")
	case err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil:
		return "", errors.New("is not of the form https://host[:port]")
	}
	return "https://" + u.Host, nil
}

// Manifest downloads and validates a cluster's import manifest. patience is how long it waits for its turn.
func (w *Web) Manifest(ctx context.Context, server Server, id, token string, patience time.Duration) (*Manifest, error) {
	if server.URL == "" {
		return nil, errors.New("the setting server-url is empty")
	}
	waiting, stopWaiting := context.WithTimeout(ctx, patience)
	defer stopWaiting()
	if !w.downloads.TryAcquire(1) && w.downloads.Acquire(waiting, 1) != nil {
		return nil, errors.New("earlier downloads from Rancher have not ended")
	}
	defer w.downloads.Release(1)
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	body, err := w.get(ctx, server, "/v3/import/"+url.PathEscape(token+"_"+id)+".yaml")
	if err != nil {
		return nil, err
	}
	manifest, err := ParseManifest(body, server, token)
	if err != nil {
		return nil, fmt.Errorf("what Rancher sent is refused, because %w", err)
	}
	return manifest, nil
}

var errNotAwaited = errors.New("the pass ended before Rancher answered")

// Pinger asks whether Rancher answers.
type Pinger interface {
	PingSince(ctx context.Context, server Server, notBefore time.Time) error
}

// PingSince says why Rancher does not answer, or nil. A whole fleet shares any answer that came after notBefore.
func (w *Web) PingSince(ctx context.Context, server Server, notBefore time.Time) error {
	outage, answered := w.ping.get(ctx, w.trustFor(server), notBefore, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		body, err := w.get(ctx, server, "/ping")
		if err == nil && strings.TrimSpace(string(body)) != "pong" {
			return errors.New("something other than Rancher answers at its URL")
		}
		return err
	})
	if !answered {
		return errNotAwaited
	}
	return outage
}

// request returns a GET for Rancher's address, and the only client that may send it.
func (w *Web) request(ctx context.Context, server Server, path string) (*http.Client, *http.Request, error) {
	base, err := origin(cmp.Or(w.address, server.URL))
	if err != nil {
		return nil, nil, fmt.Errorf("the setting server-url %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+path, http.NoBody)
	if err != nil {
		return nil, nil, fmt.Errorf("%s is not a usable URL", base)
	}
	client, err := w.clientFor(w.trustFor(server))
	return client, request, err
}

// ErrServer marks an error status from Rancher's verified address. Remora's way to that address works, so the fault is behind it.
var ErrServer = errors.New("answers with a server error")

func (w *Web) get(ctx context.Context, server Server, path string) ([]byte, error) {
	client, request, err := w.request(ctx, server, path)
	if err != nil {
		return nil, err
	}
	base := "https://" + request.URL.Host
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("asking %s: %s", base, fault.Describe(err))
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return nil, fmt.Errorf("%s %w, %s", base, ErrServer, fault.Status(response.StatusCode))
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s%s", base, fault.Status(response.StatusCode), statusHint(path, response.StatusCode))
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxManifestBytes))
	if err != nil {
		return nil, fmt.Errorf("reading from %s: %s", base, fault.Describe(err))
	}
	return body, nil
}

const noRedirects = ", and redirects are not followed"

func statusHint(path string, code int) string {
	switch {
	case code/100 == 3:
		return noRedirects
	case code == http.StatusBadRequest && path == "/ping":
		return ", which Rancher itself never does for /ping. An ingress does so, for example, if it demands a client certificate"
	case code == http.StatusBadRequest:
		return ", as Rancher does for an unknown cluster or token"
	default:
		return ""
	}
}

func (w *Web) trustFor(server Server) trust {
	t := trust{url: server.URL, caCerts: server.CACerts, strict: server.StrictTLS}
	if w.address != "" && server.InternalCACerts != "" {
		t.caCerts += "\n" + server.InternalCACerts
	}
	return t
}

// clientFor trusts what an agent would, and keeps its connections until that changes.
func (w *Web) clientFor(t trust) (*http.Client, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.client != nil && w.trust == t {
		return w.client, nil
	}
	roots, err := w.roots(t)
	if err != nil {
		return nil, err
	}
	if w.client != nil {
		w.client.CloseIdleConnections()
	}
	w.trust, w.client = t, &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: downloadTimeout,
			MaxIdleConnsPerHost: MaxRequestsThrough,
			IdleConnTimeout:     time.Minute,
		},
	}
	return w.client, nil
}

func (w *Web) roots(t trust) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if !t.strict {
		var err error
		roots, err = x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("loading the system's CAs: %w", err)
		}
	}
	if !roots.AppendCertsFromPEM(fmt.Appendf(nil, "%s\n%s", t.caCerts, w.extraCA)) && t.strict {
		return nil, errors.New("agent-tls-mode is strict and the setting cacerts holds no certificate, so none can be trusted")
	}
	return roots, nil
}
