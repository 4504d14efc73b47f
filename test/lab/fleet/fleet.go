// Package fleet is a stand-in for Fleet 0.12, for one cluster: the controller that deploys the agent,
// and the agent that registers, checks in and deploys its own bundle with real Helm. It shares no
// code with Remora, so that it can judge Remora's work.
package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/upstream"
)

// Names in the child.
const (
	DefaultNamespace = upstream.FleetNamespace
	AgentName        = upstream.FleetAgentName
	BootstrapName    = "fleet-agent-bootstrap"
)

// Options describe a Fleet Cluster. The zero value is one that Rancher makes, with a Deployment.
type Options struct {
	// Addon makes it as the Fleet add-on provider does: beside the Cluster, and owned by it.
	Addon bool
	// Name defaults to the Rancher cluster's ID, or for Addon to the Cluster's name.
	Name           string
	AgentNamespace string
	// StatefulSet is the workload of Fleet 0.10 and 0.11. The lab makes no pods for it.
	StatefulSet bool
	// Helm has the agent deploy its own bundle, which needs the helm program.
	Helm bool
	// Release is the bundle's Helm release, where Fleet shortens its name.
	Release string
	// Skew is how far the agent's clock is ahead.
	Skew time.Duration
}

// Fleet plays one Fleet Cluster and its agent, in a real child.
type Fleet struct {
	// Key names the Fleet Cluster. Namespace is the agent's.
	Key                client.ObjectKey
	Namespace, Release string

	lab     *lab.Lab
	cluster *lab.Cluster
	options Options
	// decoy answers a plain 404, as an ingress with no route does.
	decoy     *httptest.Server
	strangers atomic.Int32
	stop      func()

	mu sync.Mutex
	// token is what the management cluster accepts, in a bootstrap Secret or in credentials.
	token             string
	frozen, misrouted bool
	deploys           int
	checkedIn         time.Time
	bundle            bundle
}

// Start returns once the agent has checked in. It runs until Stop, or until ctx ends.
func Start(ctx context.Context, l *lab.Lab, c *lab.Cluster, options Options) (*Fleet, error) {
	f := &Fleet{lab: l, cluster: c, options: options, token: rand.String(20), Namespace: cmp.Or(options.AgentNamespace, DefaultNamespace)}
	f.Key = client.ObjectKey{Namespace: c.Namespace, Name: cmp.Or(options.Name, c.Name)}
	if !options.Addon {
		f.Key = client.ObjectKey{Namespace: upstream.FleetWorkspace, Name: cmp.Or(options.Name, c.Rancher.ID)}
	}
	f.Release = cmp.Or(options.Release, f.bundleName())
	if err := f.create(ctx); err != nil {
		return nil, fmt.Errorf("creating Fleet Cluster %s: %w", f.Key, err)
	}
	if err := lab.Wait(ctx, f.step); err != nil {
		return nil, fmt.Errorf("starting the agent of %s: %w", f.Key, err)
	}

	f.decoy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.UserAgent() != AgentName {
			f.strangers.Add(1)
		}
		http.NotFound(w, r)
	}))
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		defer f.decoy.Close()
		wait.UntilWithContext(ctx, func(ctx context.Context) { _ = f.step(ctx) }, 200*time.Millisecond) // The next step tries again.
	})
	f.stop = func() {
		cancel()
		running.Wait()
	}
	return f, nil
}

// Stop leaves the objects as they are.
func (f *Fleet) Stop() { f.stop() }

func (f *Fleet) step(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.importCluster(ctx); err != nil || f.frozen {
		return err
	}
	return f.runAgent(ctx)
}

func (f *Fleet) create(ctx context.Context) error {
	l, c := f.lab, f.cluster
	config, err := json.Marshal(map[string]any{"apiServerURL": l.Rancher.URL(), "apiServerCA": l.Rancher.CA()})
	if err := errors.Join(err,
		l.EnsureNamespace(ctx, DefaultNamespace),
		l.EnsureNamespace(ctx, f.Key.Namespace),
		l.EnsureNamespace(ctx, f.bundleNamespace()),
		client.IgnoreAlreadyExists(l.Client.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: DefaultNamespace, Name: "fleet-controller"}, Data: map[string]string{"config": string(config)},
		})),
	); err != nil {
		return err
	}

	object := f.Object()
	spec := map[string]any{
		"clientID": rand.String(20), "kubeConfigSecret": f.KubeconfigSecret().Name, "agentNamespace": f.options.AgentNamespace,
	}
	object.Object["spec"] = spec
	if f.options.Addon {
		owner := c.Object()
		err = l.Client.Get(ctx, c.Key(), owner)
		object.SetOwnerReferences([]metav1.OwnerReference{
			{APIVersion: owner.GetAPIVersion(), Kind: "Cluster", Name: c.Name, UID: owner.GetUID()},
		})
	} else {
		spec["kubeConfigSecretNamespace"] = f.Key.Namespace
		object.SetLabels(upstream.FleetClusterLabels(c.Rancher.ID))
		linked := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "management.cattle.io/v3", "kind": "Cluster"}}
		linked.SetName(c.Rancher.ID)
		err = errors.Join(client.IgnoreAlreadyExists(l.Client.Create(ctx, f.KubeconfigSecret())),
			l.Client.Patch(ctx, linked, merge(`{"spec":{"fleetWorkspaceName":%q}}`, f.Key.Namespace)))
	}
	if err := errors.Join(err, l.Client.Create(ctx, object)); err != nil || !f.options.Helm {
		return err
	}
	return errors.Join(f.CreateBundle(ctx), f.createChart(ctx))
}

// Object returns an empty Fleet Cluster with the name, to get, patch or delete.
func (f *Fleet) Object() *unstructured.Unstructured {
	return object("Cluster", f.Key.Namespace, f.Key.Name)
}

// KubeconfigSecret returns an empty Secret with the name of Fleet's route to the child.
func (f *Fleet) KubeconfigSecret() *corev1.Secret {
	if f.options.Addon {
		return f.cluster.KubeconfigSecret()
	}
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.Key.Namespace, Name: f.Key.Name + "-kubeconfig"}}
}

// Freeze makes the agent do nothing at all, while its pod stays Ready. The controller goes on.
func (f *Fleet) Freeze(frozen bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.frozen = frozen
}

// Deploys counts the times that the controller has deployed the agent. A healthy cluster has one.
func (f *Fleet) Deploys() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.deploys
}

func object(kind, namespace, name string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "fleet.cattle.io/v1alpha1", "kind": kind}}
	o.SetNamespace(namespace)
	o.SetName(name)
	return o
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}
