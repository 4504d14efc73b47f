package report

import (
	"context"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/read"
)

// Record is a Cluster's RancherImport, which need not exist yet.
type Record struct {
	// Object is as it is stored. Without a UID it is not.
	Object *v1alpha1.RancherImport

	client  client.Client
	cluster capi.Cluster
	// stale is the record of an earlier Cluster of the same name, until it is deleted.
	stale *v1alpha1.RancherImport
}

// Open reads the record live: a repair must not rest on a cached history.
func Open(ctx context.Context, live client.Client, cluster capi.Cluster) (*Record, error) {
	result := read.Get[v1alpha1.RancherImport](ctx, live, cluster.Namespace, cluster.Name)
	r := &Record{Object: &v1alpha1.RancherImport{}, client: live, cluster: cluster}
	if stored, ok := result.Found(); ok {
		if owner := metav1.GetControllerOf(stored); owner == nil || owner.UID == cluster.UID {
			r.Object = stored
		} else {
			r.stale = stored
		}
	}
	return r, result.Err()
}

// Stored reports whether the RancherImport exists.
func (r *Record) Stored() bool { return r.Object.UID != "" }

// Save writes what differs, and nothing if nothing does. It fails if someone else wrote meanwhile.
func (r *Record) Save(ctx context.Context, status v1alpha1.RancherImportStatus) error {
	if err := r.ensure(ctx); err != nil {
		return fmt.Errorf("writing RancherImport %s: %w", r.cluster.Key(), err)
	}
	if equality.Semantic.DeepEqual(r.Object.Status, status) {
		return nil
	}
	updated := r.Object.DeepCopy()
	status.DeepCopyInto(&updated.Status)
	if err := r.client.Status().Update(ctx, updated); err != nil {
		return fmt.Errorf("writing the status of RancherImport %s: %w", r.cluster.Key(), err)
	}
	r.Object = updated
	return nil
}

func (r *Record) ensure(ctx context.Context) error {
	if err := r.delete(ctx, r.stale); err != nil {
		return err
	}
	r.stale = nil

	want := r.Object.DeepCopy()
	want.Namespace, want.Name = r.cluster.Namespace, r.cluster.Name
	if metav1.GetControllerOf(want) == nil {
		want.OwnerReferences = append(want.OwnerReferences, r.cluster.OwnerReference())
	}
	// A shard finds its own RancherImports by this label.
	delete(want.Labels, clusterv1.WatchLabel)
	if shard, ok := r.cluster.Labels[clusterv1.WatchLabel]; ok {
		metav1.SetMetaDataLabel(&want.ObjectMeta, clusterv1.WatchLabel, shard)
	}

	var err error
	if !r.Stored() {
		err = r.client.Create(ctx, want)
	} else if !maps.Equal(want.Labels, r.Object.Labels) || len(want.OwnerReferences) != len(r.Object.OwnerReferences) {
		err = r.client.Patch(ctx, want, client.MergeFromWithOptions(r.Object, client.MergeFromWithOptimisticLock{}))
	}
	if err == nil {
		r.Object = want
	}
	return err
}

// Delete removes the record of a Cluster that is no longer covered.
func (r *Record) Delete(ctx context.Context) error { return r.delete(ctx, r.Object) }

func (r *Record) delete(ctx context.Context, obj *v1alpha1.RancherImport) error {
	if obj == nil || obj.UID == "" {
		return nil
	}
	return client.IgnoreNotFound(r.client.Delete(ctx, obj, client.Preconditions{UID: &obj.UID}))
}
