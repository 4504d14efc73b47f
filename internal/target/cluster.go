package target

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/remote"
)

// Children connects to the children of targets.
type Children interface {
	Connect(ctx context.Context, cluster client.ObjectKey, source remote.Source) (Child, error)
	Drop(cluster client.ObjectKey)
}

// Pool makes Children of a remote.Pool.
type Pool struct{ *remote.Pool }

// Connect implements Children.
func (p Pool) Connect(ctx context.Context, cluster client.ObjectKey, source remote.Source) (Child, error) {
	child, err := p.Pool.Connect(ctx, cluster, source)
	if err != nil {
		return nil, err
	}
	return child, nil
}

// Cluster is the target that a Cluster API Cluster gives.
type Cluster struct {
	Management Management
	Children   Children
	Object     capi.Cluster
	// Unstored, if set, is its record in a management cluster without the RancherImport CRD.
	Unstored *Unstored
	// Vouched is as in a Pairing.
	Vouched string
}

// Key implements Target.
func (c Cluster) Key() client.ObjectKey { return c.Object.Key() }

// Open implements Target.
func (c Cluster) Open(ctx context.Context) (Record, error) {
	if c.Unstored != nil {
		return c.Unstored, nil
	}
	record := &stored{client: c.Management.Live, key: c.Key(), owner: c.Object.OwnerReference(), labels: c.Object.Labels}
	return record, record.load(ctx)
}

// Read implements Target.
func (c Cluster) Read(ctx context.Context, freshness Freshness, proven string) (Registration, error) {
	m, obj, namespace := c.Management, c.Object.Version.NewCluster(), &corev1.Namespace{}
	var err, namespaceErr error
	read.Together(
		func() { err = read.Partly(m.From(freshness)).Get(ctx, c.Key(), obj) },
		func() {
			namespaceErr = m.From(freshness).Get(ctx, client.ObjectKey{Name: c.Object.Namespace}, namespace)
		},
	)
	switch {
	case apierrors.IsNotFound(err) || err == nil && obj.GetUID() != c.Object.UID:
		return Registration{}, ErrReplaced
	case err != nil:
		return Registration{}, fmt.Errorf("reading %s: %w", c.Object.Ref(), err)
	case namespaceErr != nil:
		return Registration{}, fmt.Errorf("reading Namespace %s: %w", c.Object.Namespace, namespaceErr)
	}
	cluster := capi.View(obj)
	if sourceOf(cluster) != sourceOf(c.Object) {
		return Registration{}, ErrReplaced
	}
	r := Registration{
		Ref: cluster.Ref(), Cluster: &cluster, Selected: cluster.Selected(namespace.Labels),
		Labels: cluster.Labels, NamespaceLabels: namespace.Labels, Unreadable: read.Unreadable(obj),
		Kubeconfig: sourceOf(cluster).String(), Paused: cluster.Paused, Leaving: cluster.DeletionTimestamp != nil,
	}
	if enrolled(cluster) {
		r.Remedies = finding.EnrolledClusterRemedies
	}
	r.HoldReason, r.Held = cluster.Annotations[v1alpha1.HoldAnnotation]
	// Only the cache's indexes can tell of a second claimant.
	r.Link, err = rancher.FindLink(ctx, m.Cache, cluster, proven)
	if err == nil && freshness == Live {
		r.Link, err = r.Link.Refresh(ctx, m.Live)
	}
	if why := read.AsUnreadable(err); why != nil {
		r.Link, r.Unreadable, err = rancher.Link{Claimed: true}, why, nil
	}
	return r, err
}

func enrolled(cluster capi.Cluster) bool {
	return metav1.HasAnnotation(cluster.ObjectMeta, v1alpha1.EnrolledAnnotation)
}

// sourceOf takes no name from the annotation, so whoever can annotate a Cluster cannot choose another Secret.
func sourceOf(cluster capi.Cluster) remote.Source {
	if enrolled(cluster) {
		return remote.EnrolledSourceOf(cluster.Key())
	}
	return remote.SourceOf(cluster.Key())
}

// Connect implements Target.
func (c Cluster) Connect(ctx context.Context) (Child, error) {
	return c.Children.Connect(ctx, c.Key(), sourceOf(c.Object))
}

// Disconnect implements Target.
func (c Cluster) Disconnect() { c.Children.Drop(c.Key()) }

// Reaches implements Target.
func (c Cluster) Reaches(ctx context.Context, freshness Freshness, child Child) (bool, error) {
	return c.Management.reaches(ctx, freshness, sourceOf(c.Object), child)
}

// Pair implements Target.
func (c Cluster) Pair(ctx context.Context, child Child, seen Sight) (Pairing, error) {
	if owner, labelled := rancher.Owner(seen.Rancher); labelled && owner == c.Key() {
		return seen.pair(ctx, c.Management.Live, child, Pairing{Tie: Labelled, Vouched: c.Vouched})
	}
	pairing := Pairing{Tie: Claimed, Vouched: c.Vouched}
	if !seen.OurToken {
		pairing.Rival = rivalAccess(ctx, c.Management.Live, seen.Rancher.Name)
	}
	return seen.pair(ctx, c.Management.Live, child, pairing)
}

// rivalAccess reads live, since a manager with --namespace has no cache of RancherClusterAccesses.
func rivalAccess(ctx context.Context, live client.Reader, id string) string {
	switch access := read.Get[v1alpha1.RancherClusterAccess](ctx, read.Partly(live), "", id); {
	case access.Exists():
		return "Rancher cluster " + id + " is enrolled with a RancherClusterAccess"
	case access.Absent() || meta.IsNoMatchError(access.Err()):
		return ""
	default:
		return fmt.Sprintf("it is not known whether Rancher cluster %s is enrolled: %v", id, access.Err())
	}
}

func (m Management) reaches(ctx context.Context, freshness Freshness, source remote.Source, child Child) (bool, error) {
	if freshness != Live && m.SecretVersion != nil {
		// Another version may only mean that the watch lags, so a live read decides.
		version, known := m.SecretVersion(client.ObjectKey{Namespace: source.Namespace, Name: source.Name})
		if known && version == child.KubeconfigVersion() {
			return true, nil
		}
	}
	result := read.Get[corev1.Secret](ctx, m.Live, source.Namespace, source.Name)
	secret, found := result.Found()
	return found && secret.ResourceVersion == child.KubeconfigVersion(), result.Err()
}
