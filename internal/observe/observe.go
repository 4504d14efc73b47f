// Package observe makes all reads of a pass: the management cluster, the child and Rancher's web endpoint.
// It returns a diagnose.Snapshot, and judges nothing.
package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/diagnose/agent"
	"github.com/remora/remora/internal/diagnose/fleet"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/redact"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/internal/usable"
	"github.com/remora/remora/remote"
)

const (
	// childTimeout bounds all reads of one look at a child, retries after a 429 included.
	childTimeout = 25 * time.Second
	// managementTimeout leaves most of that time to the child, which is not to blame for a slow management cluster.
	managementTimeout = 10 * time.Second
	// maxListed bounds each list from a child. An agent has two pods and eleven ReplicaSets.
	maxListed = client.Limit(100)
)

// ErrOutdated says that something which was observed has changed since.
var ErrOutdated = errors.New("the cluster changed while its repair was being made")

// Settings go into every Snapshot.
type Settings struct {
	ImportGrace time.Duration
	StuckAfter  time.Duration
	// Outside is true where Remora does not run in the management cluster.
	Outside bool
	// Thorough is true for a check of one cluster, which may read more than a pass over a fleet.
	Thorough bool
}

// Observer reads. It may observe different targets at once.
type Observer struct {
	Web      Web
	Liveness *rancher.Liveness
	Meter    *usable.Meter

	settings   Settings
	management target.Management
	tokens     *rancher.Tokens
	inspector  *rancher.Inspector
	// managementUID tells a kubeconfig that leads back to the management cluster.
	managementUID string
}

// New returns an Observer. The cache of m must have management.Kinds.
func New(ctx context.Context, settings Settings, m target.Management, web Web) (*Observer, error) {
	var kubeSystem corev1.Namespace
	if err := m.Live.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &kubeSystem); err != nil {
		return nil, fmt.Errorf("identifying the management cluster: %w", err)
	}
	web = tracedWeb{web}
	return &Observer{
		Meter: usable.NewMeter(web),
		Web:   web, Liveness: &rancher.Liveness{Live: m.Live, Web: web},
		inspector: &rancher.Inspector{Live: m.Live, Cache: m.Cache, Log: m.Log},
		settings:  settings, management: m, tokens: &rancher.Tokens{Live: m.Live}, managementUID: string(kubeSystem.UID),
	}, nil
}

// Observation is all that a pass has read, and the child that it was read from.
type Observation struct {
	*diagnose.Snapshot
	// Child is nil unless the child was read.
	Child target.Child

	key client.ObjectKey
}

// Secrets adds the kubeconfig's token. A child may repeat any secret, as an admission webhook does with a Secret that it refuses.
func (seen *Observation) Secrets() *redact.Secrets {
	secrets := seen.Snapshot.Secrets()
	if seen.Child != nil {
		secrets.Credential(seen.Child.Secret())
	}
	return secrets
}

// Observe looks at a target whose last pass left that status. A child that cannot be read is no error.
func (o *Observer) Observe(ctx context.Context, t target.Target, before v1alpha1.RancherImportStatus) (*Observation, error) {
	seen := &Observation{key: t.Key(), Snapshot: &diagnose.Snapshot{
		Time: time.Now(), ImportGrace: o.settings.ImportGrace, StuckAfter: o.settings.StuckAfter, Outside: o.settings.Outside,
		LastLinked: before.RancherCluster, Memory: finding.Recall(before),
	}}
	if err := o.registration(ctx, t, seen, ProvenLink(before)); err != nil || !seen.Registration.Covered() {
		return seen, err
	}
	gates := seen.Gates()
	if err := o.machines(ctx, seen, gates); err != nil {
		return nil, err
	}
	if finding.Stopped(gates) {
		o.Meter.Pause(seen.key)
		return seen, o.behindClosedGate(ctx, t, seen, gates)
	}

	err := o.child(ctx, t, seen)
	if seen.Unread != nil && apierrors.IsUnauthorized(seen.Unread.Err) {
		seen.Unread = nil
		err = o.child(ctx, t, seen) // This reads the Secret again, which may have rotated just now.
	}
	if seen.Unread != nil {
		o.Meter.Pause(seen.key)
	}
	switch {
	case err != nil:
		return nil, err
	case seen.Child != nil:
		seen.readNodes(ctx, seen.Child)
		o.rotation(ctx, seen)
		o.rancherReturn(ctx, seen)
		seen.Written = o.written(ctx, seen.Child, before.Repairs)
	case seen.Unread != nil && seen.Registration.Link.Managed:
		seen.Outage = o.outage(ctx, seen)
	}
	seen.Side = o.rancherSide(ctx, seen)
	return seen, context.Cause(ctx)
}

// ProvenLink is the Rancher cluster that the child was shown to be, or "".
func ProvenLink(status v1alpha1.RancherImportStatus) string {
	if status.Proven() {
		return status.RancherCluster
	}
	return ""
}

func (o *Observer) registration(ctx context.Context, t target.Target, seen *Observation, proven string) (err error) {
	seen.Registration, err = t.Read(ctx, target.Cached, proven)
	if err != nil || !seen.Registration.Covered() {
		return err
	}
	if proven != "" && seen.Memory.Stood(finding.LinkDisputed) {
		seen.Registration.Link = seen.Registration.Link.Keep(proven)
	}
	// A manager remembers since when a Cluster has been selected, and needs no such read.
	r := &seen.Registration
	unlinked := r.Cluster != nil && r.Cluster.ControlPlaneReady && r.Selected && r.Link.Cluster == nil && proven == ""
	if unlinked && o.settings.Outside {
		r.SelectedBy = o.selectedBy(ctx, r.Cluster)
	}
	// What was known of another Rancher cluster's child does not carry over.
	if linked := seen.Registration.Link.Cluster; linked != nil && linked.Name != seen.LastLinked {
		seen.LastLinked, seen.Memory.Memory = linked.Name, v1alpha1.Memory{}
	}
	seen.Server, err = rancher.ReadServer(ctx, o.management.Cache)
	if read.AsUnreadable(err) != nil {
		seen.Registration.Unreadable, err = err, nil
	}
	return err
}

func (o *Observer) child(ctx context.Context, t target.Target, seen *Observation) error {
	child, err := t.Connect(ctx)
	if errors.As(err, new(*remote.Error)) {
		seen.Unread = &diagnose.Unread{Err: err, Words: err.Error()}
		return nil
	} else if err != nil {
		return err
	}
	seen.ClientCertificate = child.ClientCertificate()
	readCtx, cancel := context.WithTimeout(ctx, childTimeout)
	defer cancel()
	s := &agent.Snapshot{
		Rancher: seen.Registration.Link.Cluster, Server: seen.Server, Memory: seen.Memory, ReadAt: seen.Time,
		StuckAfter: seen.StuckAfter, ConnectGrace: seen.ImportGrace, PingsLikeAnAgent: o.Web.LikeAnAgent(), Thorough: o.settings.Thorough,
	}
	var fleetSnapshot *fleet.Snapshot
	read.Together(
		func() { o.agent(readCtx, s, seen, child) },
		func() { fleetSnapshot, err = o.fleet(readCtx, seen, child) },
	)
	// If Remora is stopping, the child is not at fault.
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return err
	}
	if err := s.Err(); err != nil {
		err = child.Failed(err)
		seen.Unread = &diagnose.Unread{Err: err, Words: redact.Hide(err.Error(), child.Secret())}
		return nil
	}
	s.Pairing, err = t.Pair(ctx, child, s.Sight())
	if err != nil {
		return err
	}
	seen.Agent, seen.Local = s, s.ChildUID() == o.managementUID
	if seen.Local {
		return child.Watch()
	}
	seen.Child, seen.Fleet = child, fleetSnapshot
	return child.Watch(s.Watched()...)
}

// written reads the objects of the writes whose answers were lost. What cannot be read stays unknown.
func (o *Observer) written(ctx context.Context, child client.Reader, repairs []v1alpha1.Repair) map[string]metav1.Object {
	ctx, cancel := context.WithTimeout(ctx, childTimeout)
	defer cancel()
	objects := map[string]metav1.Object{}
	for _, r := range repairs {
		for _, w := range r.Writes {
			if !r.Unfinished() || w.State != v1alpha1.WriteUnknown || objects[w.Object] != nil {
				continue
			}
			from := child
			if w.Management {
				from = o.management.Live
			}
			if obj, err := read.ByRef(ctx, from, w.APIVersion, w.Object); err == nil {
				objects[w.Object] = obj
			}
		}
	}
	return objects
}
