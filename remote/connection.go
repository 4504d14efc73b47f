package remote

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/remora/remora/internal/fault"
)

const (
	// firstAnswerWait is how long a pass waits for a child that has never answered.
	firstAnswerWait = time.Second
	// A ping after this much silence finds a connection that died without a word.
	pingAfter   = 45 * time.Second
	pingTimeout = 15 * time.Second
	userAgent   = "remora"
)

// retries paces attempts at a child that does not answer.
var retries = wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 30 * time.Second}

// connection is the lasting part of a child: its transport, its health and its watches.
type connection struct {
	host          string
	identity      [sha256.Size]byte
	secretVersion string
	token         atomic.Pointer[string]
	transport     http.RoundTripper
	dialer        *connrotation.Dialer

	// ring is nil where nobody listens. rings keeps a restless child from starting passes without end.
	ring  func()
	rings *rate.Limiter
	// life ends when the connection is closed.
	life context.Context
	end  context.CancelFunc
	// answered is closed when the first probe has an outcome.
	answered chan struct{}

	mu sync.Mutex
	// failed says why the child is unreachable. While it is set, a probe runs.
	failed string
	// awaited is true if a pass gave up on the first probe, and is owed a ring.
	awaited bool
	watches map[string]context.CancelFunc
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
func open(config *rest.Config, ring func()) (*connection, error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, errors.New("its CA, client certificate or key is not valid, or it has both a CA and insecure-skip-tls-verify")
	}
	c := &connection{
		host:     config.Host,
		identity: identify(config),
		dialer:   connrotation.NewDialer((&net.Dialer{Timeout: requestTimeout, KeepAlive: pingAfter + pingTimeout}).DialContext),
		ring:     ring,
		rings:    rate.NewLimiter(10, 30),
		answered: make(chan struct{}),
		watches:  map[string]context.CancelFunc{},
	}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         c.dialer.DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: requestTimeout,
		IdleConnTimeout:     90 * time.Second,
		DisableCompression:  true,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},

		MaxResponseHeaderBytes: 64 << 10,
	}
	if config.Proxy != nil {
		transport.Proxy = config.Proxy
	}
	c.transport, err = rest.HTTPWrappersForConfig(&rest.Config{
		UserAgent: userAgent, Username: config.Username, Password: config.Password, Impersonate: config.Impersonate,
	}, transport)
	if err != nil {
		return nil, errors.New("its credentials cannot be used")
	}
	c.token.Store(new(config.BearerToken))
	c.life, c.end = context.WithCancel(context.Background())
	if ring == nil {
		close(c.answered)
	} else {
		go c.firstProbe()
	}
	return c, nil
}

// RoundTrip sends the current token, so that a new one needs no new connection.
func (c *connection) RoundTrip(request *http.Request) (*http.Response, error) {
	if token := *c.token.Load(); token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return c.transport.RoundTrip(request)
}

func (c *connection) close() {
	c.end()
	c.dialer.CloseAll()
}

func (c *connection) failure() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failed
}

// await returns nil if the child is believed to answer.
func (c *connection) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, firstAnswerWait)
	defer cancel()
	select {
	case <-c.answered:
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.answered:
	default:
		c.awaited = true
		return ErrConnecting
	}
	if c.failed != "" {
		return &Error{Kind: ErrUnreachable, Detail: c.failed}
	}
	return nil
}

func (c *connection) firstProbe() {
	if err := c.probe(); err != nil {
		c.giveUp(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.answered)
	if c.awaited && c.life.Err() == nil {
		c.ring()
	}
}

// probe succeeds on any HTTP answer: whether it is a good one is for a pass to say.
func (c *connection) probe() error {
	ctx, cancel := context.WithTimeout(c.life, requestTimeout)
	defer cancel()
	response, err := c.get(ctx, "/api/v1/namespaces/kube-system", "PartialObjectMetadata")
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// giveUp stops the watches and fails passes at once, until a probe gets an answer.
func (c *connection) giveUp(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failed != "" {
		return
	}
	c.failed = fault.Describe(cause)
	for path, stop := range c.watches {
		stop()
		delete(c.watches, path)
	}
	c.dialer.CloseAll()
	go func() {
		for delay := retries.DelayFunc(); sleep(c.life, delay()); {
			if c.probe() == nil {
				c.mu.Lock()
				c.failed = ""
				c.mu.Unlock()
				c.ring()
				return
			}
		}
	}()
}

// Failed tells the pool of an error that kept a pass from reading the child. If the child gave no
// answer at all, later passes fail at once until it does. The result is the error to report.
func (c *Child) Failed(err error) error {
	var noAnswer *url.Error
	if c.conn == nil || c.conn.ring == nil || !errors.As(err, &noAnswer) {
		return err
	}
	c.conn.giveUp(err)
	return &Error{Kind: ErrUnreachable, Detail: fault.Describe(err)}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
