package simchild

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/remora/remora/test/upstream"
)

// Options configures a child. The zero value has no delay and pods that are Ready at once.
type Options struct {
	// RoundTrip is the network's round-trip time. A request costs one, a new connection two more,
	// and a watch event half of one.
	RoundTrip time.Duration
	// ExternalKubelet leaves a Deployment's pods Pending until a client writes their status.
	ExternalKubelet bool
	// Skew is how far the child's clock is ahead, in its Date header and in the timestamps that it sets.
	Skew time.Duration
	// Address is where to listen. The default is an ephemeral port, which another server may take while the child is stopped.
	Address string
}

// Child is one simulated cluster. Its methods are safe for concurrent use.
type Child struct {
	uid       types.UID
	identity  *identity
	roundTrip atomic.Int64

	mu        sync.Mutex
	store     *store
	addr      string
	server    *http.Server // Nil while stopped.
	listener  net.Listener
	conns     map[*conn]struct{}
	users     map[string]string // By token.
	podLogs   map[types.NamespacedName]string
	requests  map[Request]int
	onRequest func(Request)
	onWrite   func(Write)
	fault     Fault
	faultOver chan struct{}
}

// New starts a child that holds only the namespaces of a fresh cluster.
func New(opts Options) (*Child, error) {
	id, err := sharedIdentity()
	if err != nil {
		return nil, fmt.Errorf("making the serving certificate: %w", err)
	}
	c := &Child{
		identity:  id,
		store:     newStore(opts),
		addr:      cmp.Or(opts.Address, "127.0.0.1:0"),
		conns:     map[*conn]struct{}{},
		users:     map[string]string{},
		podLogs:   map[types.NamespacedName]string{},
		requests:  map[Request]int{},
		faultOver: make(chan struct{}),
	}
	c.SetRoundTrip(opts.RoundTrip)
	for _, name := range upstream.SystemNamespaces {
		if err := c.Seed(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
			return nil, err
		}
	}
	c.uid = c.store.find(key{namespaces, "", metav1.NamespaceSystem}).GetUID()
	if err := c.Start(); err != nil {
		return nil, err
	}
	return c, nil
}

// Start makes a stopped child listen again, on the same port and with the same objects.
func (c *Child) Start() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server != nil {
		return nil
	}
	// TCP keep-alive probes on thousands of connections would keep the machine busy.
	l, err := (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp", c.addr)
	if err != nil {
		return fmt.Errorf("starting a simulated child: %w", err)
	}
	c.addr, c.listener = l.Addr().String(), l
	c.server = &http.Server{
		Handler:           http.HandlerFunc(c.serve),
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0), // Faults break handshakes on purpose.
		TLSConfig: &tls.Config{
			MinVersion:   tls.VersionTLS12,
			Certificates: []tls.Certificate{c.identity.certificate},
			GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
				sleep(hello.Context(), 4*c.oneWay()) // The TCP and TLS handshakes.
				return nil, nil
			},
		},
	}
	go c.server.ServeTLS(listener{l, c}, "", "") //nolint:errcheck // It ends only by Stop.
	return nil
}

// Stop closes the listener and every connection. As a real server does, the child forgets its watch history.
func (c *Child) Stop() {
	c.mu.Lock()
	server, l := c.server, c.listener
	c.server = nil
	c.store.compact()
	c.mu.Unlock()
	if server != nil {
		_ = server.Close()
		_ = l.Close() // The server may not have picked it up yet.
		c.closeConnections()
	}
}

// Restart is Stop, then Start.
func (c *Child) Restart() error {
	c.Stop()
	return c.Start()
}

// UID is the UID of the kube-system namespace.
func (c *Child) UID() types.UID { return c.uid }

// URL is the address of the API server.
func (c *Child) URL() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return "https://" + c.addr
}

// SetRoundTrip changes Options.RoundTrip.
func (c *Child) SetRoundTrip(d time.Duration) { c.roundTrip.Store(int64(d)) }

func (c *Child) oneWay() time.Duration { return time.Duration(c.roundTrip.Load() / 2) }

func sleep(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// IssueToken returns a new bearer token for user. Earlier ones stay valid.
func (c *Child) IssueToken(user string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	token := rand.Text()
	c.users[token] = user
	return token
}

// RevokeToken makes new requests with token fail with 401. Open watches go on, as on a real server.
func (c *Child) RevokeToken(token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.users, token)
}

func (c *Child) authenticate(r *http.Request) (user string, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	user, ok = c.users[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	return user, ok
}

// RESTConfig returns a client configuration with no rate limit.
func (c *Child) RESTConfig(token string) *rest.Config {
	return &rest.Config{Host: c.URL(), BearerToken: token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: c.identity.caPEM}}
}

// Kubeconfig returns a self-contained kubeconfig, such as Cluster API keeps in a Secret.
func (c *Child) Kubeconfig(token string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: child
contexts:
- {name: child, context: {cluster: child, user: child}}
clusters:
- {name: child, cluster: {server: %q, certificate-authority-data: %q}}
users:
- {name: child, user: {token: %q}}
`, c.URL(), base64.StdEncoding.EncodeToString(c.identity.caPEM), token)
}
