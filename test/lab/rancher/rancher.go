// Package rancher is a stand-in for a Rancher server, as far as importing a cluster goes. It shares no code
// with Remora, so that it can judge Remora's work.
//
// It keeps Settings, Features, registration tokens and v3 Clusters in the management cluster, and serves
// /ping, /v3/import and /k8s/clusters over TLS. It never looks at the agent's Deployment: a cluster is Connected while a
// running agent pod could really connect, and AgentDeployed stays True whatever happens to the agent.
// Nothing is ever dialled for an agent; its URL is only compared.
package rancher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/remora/remora/test/lab/crds"
	"github.com/remora/remora/test/lab/internal/proc"
)

// DefaultVersion is used where none is given.
const DefaultVersion Version = "v2.15.0"

// Versions has one release of each minor version. Those up to v2.12 keep tokens inline, as do v2.13.7 and v2.14.3.
var Versions = []Version{"v2.9.12", "v2.10.12", "v2.11.16", "v2.12.12", "v2.13.8", "v2.14.4", "v2.15.0", "v2.16-head"}

// Options configure a Rancher.
type Options struct {
	// Version defaults to DefaultVersion. It also decides the form of the tokens.
	Version Version
	// Period is how often each cluster is looked at: 15 s in Rancher, 100 ms here by default.
	Period time.Duration
	// AgentStartup is how long after its tunnel an agent's embedded Rancher connects: many seconds in Rancher, none
	// here by default. With it, the other steps that most tests need not wait for are played too: Ready is kept
	// apart from Connected, and a new cluster's agent is restarted once more.
	AgentStartup time.Duration
	// PublicCA leaves cacerts empty and agent-tls-mode at system-store. Agents then trust the server as it is,
	// and other clients need CA() among their system roots.
	PublicCA bool
	// Port is that of the web endpoint, and so a part of server-url. The default is a free port.
	Port int
}

// Rancher is a running stand-in.
type Rancher struct {
	config   *rest.Config
	core     kubernetes.Interface
	api      dynamic.Interface
	settings store[setting]
	features store[feature]
	clusters store[ClusterObject]
	tokens   store[registrationToken]
	secrets  store[corev1.Secret]
	port     int
	publicCA bool
	startup  time.Duration
	lifetime context.Context //nolint:containedctx // Clusters that are added later end with it.
	cancel   context.CancelFunc
	loops    sync.WaitGroup
	leaseMu  sync.Mutex

	mu       sync.Mutex
	state    state
	requests Requests
	imported map[string]*Cluster
}

// state is what the server holds in memory.
type state struct {
	version  Version
	period   time.Duration
	tls      *identity
	web      *http.Server // Nil while the ingress is down.
	listener net.Listener
	fault    Fault
	stopped  bool
	retired  string // A URL that no longer leads here.
	// epoch rises when all connections drop, and boot when the server starts.
	epoch, boot int
}

// Start installs Rancher's CRDs and Settings in a management cluster and begins to serve.
func Start(ctx context.Context, management *rest.Config, options Options) (*Rancher, error) {
	r := &Rancher{
		config: management, port: options.Port, publicCA: options.PublicCA, startup: options.AgentStartup, imported: map[string]*Cluster{},
		state: state{
			version: cmp.Or(options.Version, DefaultVersion), period: cmp.Or(options.Period, 100*time.Millisecond),
			tls: newIdentity(), boot: 1,
		},
	}
	r.lifetime, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err := r.setUp(ctx); err != nil {
		r.Close()
		return nil, fmt.Errorf("starting the Rancher stand-in: %w", err)
	}
	return r, nil
}

func (r *Rancher) setUp(ctx context.Context) (err error) {
	if err := r.installCRDs(ctx, r.Version()); err != nil {
		return err
	}
	if r.port == 0 {
		if r.port, err = proc.FreePort(); err != nil {
			return err
		}
	}
	if r.core, err = kubernetes.NewForConfig(r.config); err != nil {
		return err
	}
	if err := r.openStores(r.lifetime); err != nil {
		return err
	}
	values := map[string]string{"server-url": r.URL(), "cacerts": string(r.CA()), "agent-tls-mode": ""}
	if r.publicCA {
		values["cacerts"], values["agent-tls-mode"] = "", "system-store"
	}
	for name, fallback := range map[string]string{
		"server-url": "", "cacerts": "", "agent-tls-mode": "strict", "install-uuid": string(uuid.NewUUID()),
		"system-default-registry": "", "imported-cluster-version-management": "true", "ingress-ip-domain": "sslip.io",
	} {
		if err := r.settings.put(ctx, &setting{ObjectMeta: named("", name), Value: values[name], Default: fallback}); err != nil {
			return err
		}
	}
	if err := r.publishVersion(ctx, r.Version()); err != nil {
		return err
	}
	if err := r.putLease(ctx); err != nil {
		return err
	}
	r.loops.Go(func() { r.holdLease(r.lifetime) })
	return r.StartIngress()
}

func (r *Rancher) openStores(ctx context.Context) error {
	api, err := dynamic.NewForConfig(r.config)
	if err != nil {
		return err
	}
	r.api = api
	if r.settings, err = newStore[setting](ctx, api, V3.WithKind("Setting"), "settings"); err != nil {
		return err
	}
	if r.features, err = newStore[feature](ctx, api, V3.WithKind("Feature"), "features"); err != nil {
		return err
	}
	if r.clusters, err = newStore[ClusterObject](ctx, api, V3.WithKind("Cluster"), "clusters"); err != nil {
		return err
	}
	if r.tokens, err = newStore[registrationToken](ctx, api, V3.WithKind(tokenKind), "clusterregistrationtokens"); err != nil {
		return err
	}
	r.secrets, err = newStore[corev1.Secret](ctx, api, corev1.SchemeGroupVersion.WithKind("Secret"), "secrets")
	return err
}

func (r *Rancher) installCRDs(ctx context.Context, version Version) error {
	if err := version.Validate(); err != nil {
		return err
	}
	return crds.Install(ctx, r.config, crds.Management(version.Minor() >= 15))
}

// Close ends the stand-in and leaves its objects as they are.
func (r *Rancher) Close() {
	r.cancel()
	r.StopIngress()
	r.loops.Wait()
}

// Version returns the release that the server plays.
func (r *Rancher) Version() Version { return r.now().version }

// SetPeriod changes Options.Period, from each cluster's next look on.
func (r *Rancher) SetPeriod(period time.Duration) { r.change(func(s *state) { s.period = period }) }

// DropConnections makes every agent connect again, which is when its token and CA are checked.
func (r *Rancher) DropConnections() { r.change(func(s *state) { s.epoch++ }) }

// Stop takes the whole server down: nothing answers and every status stays as it was. See also StopIngress.
func (r *Rancher) Stop() {
	r.change(func(s *state) { s.stopped = true })
	for _, c := range r.Clusters() {
		c.locked(func() {}) // Waits for a look that is under way.
	}
	r.StopIngress()
	_ = r.putLease(r.lifetime) // holdLease tries again.
}

// Resume starts the server again after Stop.
func (r *Rancher) Resume() error {
	err := r.StartIngress()
	r.change(func(s *state) { s.stopped, s.boot = false, s.boot+1 })
	return errors.Join(err, r.putLease(r.lifetime))
}

func (r *Rancher) now() state {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

func (r *Rancher) change(edit func(*state)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.state)
}
