package target

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/remote"
)

// Enrolled is the target that a RancherClusterAccess gives.
type Enrolled struct {
	Management     Management
	Children       Children
	RancherCluster string

	// access is as Open read it, and learnt is what the pass has found out for its status.
	access *v1alpha1.RancherClusterAccess
	learnt acceptance
}

// Key implements Target.
func (e *Enrolled) Key() client.ObjectKey { return rancher.EnrolledKey(e.RancherCluster) }

func (e *Enrolled) ref() string { return "RancherClusterAccess " + e.RancherCluster }

// Open implements Target. The pins are always read live, since the cache lacks their CA.
func (e *Enrolled) Open(ctx context.Context) (_ Record, err error) {
	e.access, err = e.readAccess(ctx)
	if err != nil {
		return nil, err
	}
	e.learnt = acceptance{}
	owner := metav1.NewControllerRef(e.access, v1alpha1.GroupVersion.WithKind("RancherClusterAccess"))
	owner.BlockOwnerDeletion = nil
	record := enrolledRecord{e, &stored{client: e.Management.Live, key: e.Key(), owner: *owner, labels: e.access.Labels}}
	return record, record.load(ctx)
}

func (e *Enrolled) readAccess(ctx context.Context) (*v1alpha1.RancherClusterAccess, error) {
	result := read.Get[v1alpha1.RancherClusterAccess](ctx, e.Management.Live, "", e.RancherCluster)
	if access, found := result.Found(); found || result.Err() != nil {
		return access, result.Err()
	}
	return nil, ErrReplaced
}

// Read implements Target.
func (e *Enrolled) Read(ctx context.Context, freshness Freshness, _ string) (Registration, error) {
	m, id, access := e.Management, e.RancherCluster, e.access
	if access == nil {
		return Registration{}, ErrReplaced // Open found none.
	}
	if freshness != Cached {
		var err error
		access, err = e.readAccess(ctx)
		if err != nil {
			return Registration{}, err
		}
		if access.UID != e.access.UID || access.Spec != e.access.Spec || access.DeletionTimestamp != nil {
			return Registration{}, ErrReplaced
		}
	}
	result := read.Get[rancherv3.Cluster](ctx, read.Partly(m.From(freshness)), "", id)
	cluster, _ := result.Found()
	if err := result.Err(); err != nil {
		return Registration{}, err
	}
	refusal, err := Accept(ctx, m.Cache, access, cluster)
	if err != nil {
		return Registration{}, err
	}
	if freshness == Cached {
		e.learnt.refusal, e.learnt.cluster = refusal, cluster
	}
	r := Registration{
		Ref: e.ref(), Kubeconfig: e.source().String(), Remedies: finding.EnrolledRemedies, Selected: true, Labels: access.Labels,
		Refusal: refusal, Leaving: refusal.Reason != "" || access.DeletionTimestamp != nil,
		Paused: metav1.HasAnnotation(access.ObjectMeta, clusterv1.PausedAnnotation),
	}
	r.HoldReason, r.Held = access.Annotations[v1alpha1.HoldAnnotation]
	if refusal.Reason != "" {
		return r, nil
	}
	var namespace corev1.Namespace
	if err := m.From(freshness).Get(ctx, client.ObjectKey{Name: id}, &namespace); err != nil {
		return Registration{}, fmt.Errorf("reading Namespace %s: %w", id, err)
	}
	r.Link, r.NamespaceLabels, r.Unreadable = rancher.Link{Claimed: true, Cluster: cluster}, namespace.Labels, read.Unreadable(cluster)
	return r, nil
}

func (e *Enrolled) source() remote.Source { return remote.Source(e.access.Spec.SecretRef) }

// Connect implements Target.
func (e *Enrolled) Connect(ctx context.Context) (Child, error) {
	if e.access == nil {
		return nil, ErrReplaced
	}
	child, err := e.Children.Connect(ctx, e.Key(), e.source())
	if errors.Is(err, remote.ErrKubeconfigRejected) {
		err = &remote.Error{
			Kind:   remote.ErrKubeconfigRejected,
			Detail: fmt.Sprintf("%v; `remora %s` stores one that is accepted", err, EnrollArguments(e.RancherCluster)),
		}
	}
	return child, err
}

// EnrollArguments is the command that enrolls a Rancher cluster, without the program's name.
func EnrollArguments(id string) string { return "enroll " + id + " --child-kubeconfig FILE" }

// Disconnect implements Target.
func (e *Enrolled) Disconnect() { e.Children.Drop(e.Key()) }

// Reaches implements Target.
func (e *Enrolled) Reaches(ctx context.Context, freshness Freshness, child Child) (bool, error) {
	return e.Management.reaches(ctx, freshness, e.source(), child)
}

// Pair implements Target.
func (e *Enrolled) Pair(ctx context.Context, child Child, seen Sight) (Pairing, error) {
	pairing, provenCA, err := PairByAccess(ctx, e.Management.Live, child, seen.ChildUID, e.access)
	if provenCA != nil {
		e.learnt.childUID, e.learnt.childCA = seen.ChildUID, provenCA
	}
	return pairing, err
}
