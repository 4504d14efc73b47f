package remote

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

const (
	// A ping after this much silence finds a connection that died without a word.
	pingAfter   = 45 * time.Second
	pingTimeout = 15 * time.Second
	userAgent   = "remora"
	// maxUnreadBytes is how much of one answer a child may send ahead of its reader, by default 4 MiB.
	// It lets a megabyte through in four round trips.
	maxUnreadBytes = 256 << 10
)

// connection is the lasting part of a child: its transport, its health and its watches.
type connection struct {
	host          string
	identity      [sha256.Size]byte
	source        Source
	secretVersion string
	token         atomic.Pointer[string]
	credential    credential
	transport     http.RoundTripper
	dialer        *connrotation.Dialer
	peer          peer
	// spent is true if the next pass is to have a new connection.
	spent atomic.Bool

	// notify asks for a pass, and is nil where nobody listens. notifyLimit keeps a restless child from starting passes without end.
	notify      func()
	notifyLimit *rate.Limiter
	pacing      singleflight.Group
	// awaitTurn, if set, holds up all watches but the first.
	awaitTurn func(context.Context)
	// life ends when the connection is closed.
	life context.Context
	end  context.CancelFunc

	mu sync.Mutex
	health
	watches map[watched]*objectWatch
}

// identify digests all of a kubeconfig but its token: what needs a new connection when it changes.
func identify(c *rest.Config) [sha256.Size]byte {
	var proxy *url.URL
	if c.Proxy != nil {
		proxy, _ = c.Proxy(nil) // A kubeconfig's proxy is fixed.
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %t %q %q %q %q %q %q %v",
		c.Host, c.ServerName, c.Insecure, c.CAData, c.CertData, c.KeyData, c.Username, c.Password, proxy, c.Impersonate))
}

// open builds its own transport, because client-go keeps the ones that it builds for ever.
func open(config *rest.Config, notify func()) (*connection, error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, errors.New("its CA, client certificate or key is not valid, or it has both a CA and insecure-skip-tls-verify")
	}
	c := &connection{
		host:        config.Host,
		identity:    identify(config),
		dialer:      connrotation.NewDialer((&net.Dialer{Timeout: requestTimeout, KeepAlive: pingAfter + pingTimeout}).DialContext),
		peer:        peer{name: ServerName(config)},
		notify:      notify,
		notifyLimit: rate.NewLimiter(1, 30),
		health:      health{backoff: retries},
		watches:     map[watched]*objectWatch{},
	}
	tlsConfig = cmp.Or(tlsConfig, &tls.Config{MinVersion: tls.VersionTLS12})
	tlsConfig.VerifyConnection = c.peer.verify
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         c.dialer.DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: requestTimeout,
		IdleConnTimeout:     90 * time.Second,
		DisableCompression:  true,
		ForceAttemptHTTP2:   true,
		HTTP2: &http.HTTP2Config{
			SendPingTimeout: pingAfter, PingTimeout: pingTimeout,
			// A connection keeps a buffer for the largest frame that it ever got, by default up to a megabyte.
			MaxReadFrameSize:          16 << 10,
			MaxReceiveBufferPerStream: maxUnreadBytes,
		},

		MaxResponseHeaderBytes: 64 << 10,
	}
	if config.Proxy != nil {
		transport.Proxy = config.Proxy
	}
	c.transport, err = rest.HTTPWrappersForConfig(&rest.Config{
		Username: config.Username, Password: config.Password, Impersonate: config.Impersonate,
	}, c.credential.wrap(&oneDial{next: transport}))
	if err != nil {
		return nil, errors.New("its credentials cannot be used")
	}
	c.credential.certificate = clientCertificate(config)
	c.token.Store(new(config.BearerToken))
	c.life, c.end = context.WithCancel(context.Background())
	return c, nil
}

// RoundTrip sends the current token, so that a new one needs no new connection.
func (c *connection) RoundTrip(request *http.Request) (*http.Response, error) {
	request = utilnet.CloneRequest(request)
	request.Header.Set("User-Agent", userAgent)
	if token := *c.token.Load(); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return c.transport.RoundTrip(request)
}

func (c *connection) close() {
	c.end()
	c.dialer.CloseAll()
}

// get follows no redirect, since it does not go through an http.Client.
func (c *connection) get(ctx context.Context, address, accept string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	return c.RoundTrip(request)
}
