package rancher

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/test/lab/kubelet"
	"github.com/remora/remora/test/upstream"
)

// ClusterOptions describe a new Rancher cluster.
type ClusterOptions struct {
	// ID defaults to a random c-xxxxx.
	ID                  string
	Labels, Annotations map[string]string
	Finalizers          []string
	Spec                ClusterSpec
	// Driver defaults to "imported". It and Provider may be "rke2" or "k3s", which changes the agent's features.
	Driver, Provider string
	Manifest         ManifestOptions
}

// Cluster is Rancher's side of one imported cluster.
type Cluster struct {
	ID      string
	rancher *Rancher
	stop    context.CancelFunc

	// workspace is the namespace of the Secret with clientToken.
	clientToken, workspace string

	// reportedCA is that of the last agent to start with one of its tokens, in whichever child, in base64.
	reportedCA atomic.Pointer[string]

	// These have a lock of their own, so that a download does not wait for a slow child.
	optionsMu sync.Mutex
	options   ManifestOptions
	route     route

	mu          sync.Mutex // Held for a whole look.
	child       *child
	sessions    map[*agent]int // The epoch in which each agent connected.
	boot        int
	pullSecrets []string // As last deployed.
	deploys     int
	deployError string
	held        bool
	frozen      bool
	lastError   error
}

type child struct {
	api     dynamic.Interface
	core    kubernetes.Interface
	kubelet Node
	direct  Direct // If set, api and core are not.
}

// AddCluster creates a v3 Cluster, its namespace, and the default token and that of Turtles.
// It stays disconnected until it has a child (Attach) with an agent in it (CreateObjects).
func (r *Rancher) AddCluster(ctx context.Context, options ClusterOptions) (*Cluster, error) {
	c := &Cluster{ID: cmp.Or(options.ID, "c-"+rand.String(5)), rancher: r, options: options.Manifest}
	c.clientToken, c.workspace = "u-"+rand.String(10)+":"+newToken(), cmp.Or(options.Spec.FleetWorkspaceName, upstream.FleetWorkspace)
	if err := c.create(ctx, options); err != nil {
		return nil, fmt.Errorf("adding Rancher cluster %s: %w", c.ID, err)
	}
	var loop context.Context
	loop, c.stop = context.WithCancel(r.lifetime)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.imported[c.ID] = c
	r.loops.Go(func() { c.run(loop) })
	return c, nil
}

func (c *Cluster) create(ctx context.Context, options ClusterOptions) error {
	r := c.rancher
	_, err := r.core.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: named("", c.ID)}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	for _, name := range []string{DefaultToken, c.ID} {
		if err := c.putToken(ctx, name, tokenValue{current: newToken()}); err != nil {
			return err
		}
	}
	if err := c.PublishClientToken(ctx); err != nil {
		return err
	}
	if err := r.clusters.put(ctx, &ClusterObject{
		ObjectMeta: metav1.ObjectMeta{Name: c.ID, Labels: options.Labels, Annotations: options.Annotations, Finalizers: options.Finalizers},
		Spec:       options.Spec,
	}); err != nil {
		return err
	}
	status := ClusterStatus{Driver: cmp.Or(options.Driver, "imported"), Provider: options.Provider}
	return c.putStatus(ctx, status.With(Condition{Type: "Provisioned", Status: "True"}).WithConnected(false))
}

// Clusters returns the clusters that have not been deleted.
func (r *Rancher) Clusters() []*Cluster {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.imported))
}

// Attach says which child this cluster's agent runs in. The kubelet's Program must be Rancher.RunAgent.
func (c *Cluster) Attach(config *rest.Config, k *kubelet.Kubelet) error {
	api, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	core, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	c.locked(func() {
		c.child = &child{api: api, core: core, kubelet: k}
	})
	return nil
}

// Object returns the v3 Cluster as last seen, or the zero value once it is gone. Do not change its maps or slices.
func (c *Cluster) Object() ClusterObject {
	if object := c.rancher.clusters.Get("", c.ID); object != nil {
		return *object
	}
	return ClusterObject{}
}

// Connected returns the condition of that name, which trails the child by up to a period.
func (c *Cluster) Connected() bool { return c.Object().Status.Is("Connected") }

// AgentDeployed returns the condition of that name.
func (c *Cluster) AgentDeployed() bool { return c.Object().Status.Is("AgentDeployed") }

// Deploys counts the second phases that have succeeded. A healthy import has one.
func (c *Cluster) Deploys() (n int) {
	c.locked(func() { n = c.deploys })
	return n
}

// Err returns what went wrong in the last look at the cluster, if anything.
func (c *Cluster) Err() (err error) {
	c.locked(func() { err = c.lastError })
	return err
}

// SetSpec replaces the v3 Cluster's spec. Rancher redeploys the agent if that changes it.
func (c *Cluster) SetSpec(ctx context.Context, spec ClusterSpec) error {
	return c.rancher.clusters.replace(ctx, c.ID, "/spec", spec)
}

// Annotate sets annotations of the v3 Cluster.
func (c *Cluster) Annotate(ctx context.Context, annotations map[string]string) error {
	patch := map[string]metav1.ObjectMeta{"metadata": {Annotations: annotations}}
	return c.rancher.clusters.patch(ctx, c.ID, types.MergePatchType, patch)
}

// RemoveFinalizers lets a deleted v3 Cluster go.
func (c *Cluster) RemoveFinalizers(ctx context.Context) error {
	_, err := c.rancher.clusters.resource.Patch(ctx, c.ID, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`),
		metav1.PatchOptions{})
	return err
}

// EditStatus changes the v3 Cluster's status. Freeze the cluster first, or Rancher corrects what it owns.
func (c *Cluster) EditStatus(ctx context.Context, edit func(*ClusterStatus)) (err error) {
	c.locked(func() {
		status := c.Object().Status
		status.Conditions, status.AgentFeatures = slices.Clone(status.Conditions), maps.Clone(status.AgentFeatures)
		edit(&status)
		err = c.putStatus(ctx, status)
	})
	return err
}

// Freeze makes Rancher ignore the cluster, so that its status goes stale. If that says disconnected, requests fail too.
func (c *Cluster) Freeze(frozen bool) { c.locked(func() { c.frozen = frozen }) }

// HoldDeploys stalls the second phase without a word. Connected is still kept up.
func (c *Cluster) HoldDeploys(held bool) { c.locked(func() { c.held = held }) }

// FailDeploys makes each second phase end in AgentDeployed=False with the message, until that is "".
func (c *Cluster) FailDeploys(message string) { c.locked(func() { c.deployError = message }) }

// DropConnections makes this cluster's agents connect again, which is when their token and CA are checked.
func (c *Cluster) DropConnections() { c.locked(func() { c.sessions = nil }) }

func (c *Cluster) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *Cluster) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(c.rancher.now().period):
			c.locked(func() { c.lastError = c.look(ctx) })
		}
	}
}

// look works from memory, and calls an API server only to change something.
func (c *Cluster) look(ctx context.Context) error {
	server, object := c.rancher.now(), c.rancher.clusters.Get("", c.ID)
	if server.stopped || c.frozen || object == nil || object.DeletionTimestamp != nil {
		return nil
	}
	if err := c.expireTokens(ctx); err != nil {
		return err
	}
	agents := c.connect(server)
	if ca := ptr.Deref(c.reportedCA.Load(), ""); len(agents) > 0 && ca != "" && ca != object.Status.CACert {
		status := object.Status
		status.CACert = ca
		return c.putStatus(ctx, status)
	}
	if status, changed := c.sample(object.Status, agents, c.usesAccountToken(ctx, agents)); changed {
		return c.putStatus(ctx, status)
	}
	if len(agents) == 0 || c.held {
		return nil
	}
	return c.secondPhase(ctx, server, object, agents)
}

// sample keeps Connected and Ready. Rancher has a loop for each: one pings the agent, and the other
// uses the child's API with the agent's ServiceAccount, while Connected is not False.
func (c *Cluster) sample(status ClusterStatus, agents []tunnel, tokenWorks bool) (_ ClusterStatus, changed bool) {
	usable := slices.ContainsFunc(agents, func(a tunnel) bool { return a.serving() })
	if c.rancher.startup == 0 {
		return status.WithConnected(usable), usable != status.Is("Connected")
	}
	switch {
	case !slices.ContainsFunc(slices.Collect(maps.Keys(c.sessions)), (*agent).serving):
		return status.WithConnected(false), status.Is("Connected")
	case !status.Is("Connected"):
		return status.With(Condition{Type: "Connected", Status: "True"}), true
	case !usable || !tokenWorks:
		return status.With(Condition{Type: "Ready", Status: "False", Message: "the server has asked for the client to provide credentials"}),
			status.Is("Ready")
	}
	return status.WithConnected(true), !status.Is("Ready")
}

// putStatus works with and without a status subresource, which an upgrade can add at any moment.
func (c *Cluster) putStatus(ctx context.Context, status ClusterStatus) error {
	err := c.rancher.clusters.replace(ctx, c.ID, "/status", status, "status")
	if apierrors.IsNotFound(err) {
		return c.rancher.clusters.replace(ctx, c.ID, "/status", status)
	}
	return err
}
