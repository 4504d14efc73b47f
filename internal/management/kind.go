// Package management is the view of the management cluster that the controller and the command
// line share: the scheme, and a cache that copes with kinds whose CRDs come late or never.
package management

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
)

// Scheme has every kind that Remora reads in the management cluster.
var Scheme = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, clusterv1.AddToScheme, clusterv1beta1.AddToScheme,
		rancherv3.AddToScheme, v1alpha1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}()

// Kind is a kind that passes read from the cache.
type Kind struct {
	Object client.Object
	// Name, if set, limits a built-in kind to the objects of that name.
	Name string
	// Optional kinds may lack their CRD. Reads then fail with an error that meta.IsNoMatchError knows.
	Optional bool
	// Separate kinds bring targets of their own. A process that may not list one goes on with the other targets.
	Separate bool
	// Dispensable kinds only spare live reads, so nothing is amiss while one is not followed.
	Dispensable bool
	// Sharded kinds live beside their Cluster, so with --namespace only that namespace is cached.
	Sharded bool
	Indexes map[string]client.IndexerFunc
	// Trim drops what no check reads, before an object is cached. A change to what remains starts a pass.
	Trim func(client.Object)
	// Routine, if set, blanks in a copy what checks read but whose change starts no pass.
	Routine func(client.Object)
	// Outdates, if set, is true of a change that starts a pass although Routine hides it.
	Outdates func(before, after client.Object) bool
	// Clusters names the targets that a change to the object concerns. It may name some that do
	// not exist.
	Clusters func(ctx context.Context, cache client.Reader, obj client.Object) []client.ObjectKey
	// Urgent, if set, puts those Clusters ahead of routine work.
	Urgent func(client.Object) bool
}

// GVK is the kind's group, version and name.
func (k Kind) GVK() schema.GroupVersionKind {
	gvk, err := apiutil.GVKForObject(k.Object, Scheme)
	utilruntime.Must(err)
	return gvk
}

// Lacking reports whether an error of Cache.Load is one to go on without the kind.
func (k Kind) Lacking(err error) bool {
	return k.Optional && meta.IsNoMatchError(err) || k.Separate && apierrors.IsForbidden(err)
}

// Itself is Kind.Clusters for a kind whose objects are named as their Clusters are.
func Itself(_ context.Context, _ client.Reader, obj client.Object) []client.ObjectKey {
	return []client.ObjectKey{client.ObjectKeyFromObject(obj)}
}
