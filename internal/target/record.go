package target

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/read"
)

// Record is where a target's status is kept.
type Record interface {
	// Object is as it was last read or saved. It has no UID unless it is stored in the management cluster.
	Object() *v1alpha1.RancherImport
	// Save writes what differs, and nothing if nothing does. It fails with a conflict if someone else wrote meanwhile.
	Save(ctx context.Context, status v1alpha1.RancherImportStatus) error
	// Reload fails with ErrReplaced if the stored object has another owner by now.
	Reload(ctx context.Context) error
	Delete(ctx context.Context) error
}

// Unstored is a record that lasts as long as the process.
type Unstored struct{ object v1alpha1.RancherImport }

// Object implements Record.
func (u *Unstored) Object() *v1alpha1.RancherImport { return u.object.DeepCopy() }

// Save implements Record.
func (u *Unstored) Save(_ context.Context, status v1alpha1.RancherImportStatus) error {
	status.DeepCopyInto(&u.object.Status)
	return nil
}

// Reload implements Record.
func (*Unstored) Reload(context.Context) error { return nil }

// Delete implements Record.
func (u *Unstored) Delete(ctx context.Context) error {
	return u.Save(ctx, v1alpha1.RancherImportStatus{})
}

// stored is a target's RancherImport, which need not exist yet.
type stored struct {
	client client.Client
	key    client.ObjectKey
	// owner and labels are those of the object that gives the target.
	owner  metav1.OwnerReference
	labels map[string]string
	object *v1alpha1.RancherImport
	// stale is the record of an earlier owner of the same name, until it is deleted.
	stale *v1alpha1.RancherImport
}

func (r *stored) Object() *v1alpha1.RancherImport { return r.object }

func (r *stored) Reload(ctx context.Context) error {
	err := r.load(ctx)
	if r.stale != nil {
		r.stale = nil // The other owner is the newer, so its record must stay.
		return ErrReplaced
	}
	return err
}

// load reads live: a repair must not rest on a cached history.
func (r *stored) load(ctx context.Context) error {
	result := read.Get[v1alpha1.RancherImport](ctx, r.client, r.key.Namespace, r.key.Name)
	r.object, r.stale = &v1alpha1.RancherImport{}, nil
	if found, ok := result.Found(); ok {
		if owner := metav1.GetControllerOf(found); owner == nil || owner.UID == r.owner.UID {
			r.object = found
		} else {
			r.stale = found
		}
	}
	return result.Err()
}

func (r *stored) Save(ctx context.Context, status v1alpha1.RancherImportStatus) error {
	if err := r.ensure(ctx); err != nil {
		return fmt.Errorf("writing RancherImport %s: %w", r.key, err)
	}
	if equality.Semantic.DeepEqual(r.object.Status, status) {
		return nil
	}
	r.untrack(ctx)
	updated := r.object.DeepCopy()
	status.DeepCopyInto(&updated.Status)
	// An older CRD would drop fields in silence, and without `unproven` the next pass takes any child for ours.
	switch err := r.client.Status().Update(ctx, updated, client.FieldValidation(metav1.FieldValidationStrict)); {
	case apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "unknown field"),
		apierrors.HasStatusCause(err, metav1.CauseTypeFieldValueNotSupported): // An action that the CRD does not list.
		return fmt.Errorf("the RancherImport CRD is older than this release, so upgrade it: %w", err)
	case err != nil:
		return fmt.Errorf("writing the status of RancherImport %s: %w", r.key, err)
	}
	r.object = updated
	return nil
}

// untrack removes the managedFields, and the API server then keeps none. To track the fields would be a large part
// of its work in a mass restore, and only server-side apply needs them. A failure costs only that time.
func (r *stored) untrack(ctx context.Context) {
	applied := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply
	}
	if len(r.object.ManagedFields) == 0 || slices.ContainsFunc(r.object.ManagedFields, applied) {
		return
	}
	want := r.object.DeepCopy()
	want.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	if r.client.Patch(ctx, want, client.MergeFromWithOptions(r.object, client.MergeFromWithOptimisticLock{})) == nil {
		r.object = want
	}
}

// wanted is the object with the name, owner and labels that it is to have.
func (r *stored) wanted() *v1alpha1.RancherImport {
	want := r.object.DeepCopy()
	want.Namespace, want.Name = r.key.Namespace, r.key.Name
	if metav1.GetControllerOf(want) == nil {
		want.OwnerReferences = append(want.OwnerReferences, r.owner)
	}
	// A shard finds its own RancherImports by this label.
	delete(want.Labels, clusterv1.WatchLabel)
	if shard, ok := r.labels[clusterv1.WatchLabel]; ok {
		metav1.SetMetaDataLabel(&want.ObjectMeta, clusterv1.WatchLabel, shard)
	}
	return want
}

func (r *stored) marked(want *v1alpha1.RancherImport) bool {
	return maps.Equal(want.Labels, r.object.Labels) && len(want.OwnerReferences) == len(r.object.OwnerReferences)
}

func (r *stored) ensure(ctx context.Context) (err error) {
	if err := r.delete(ctx, r.stale); err != nil {
		return err
	}
	r.stale = nil

	want := r.wanted()
	if r.object.UID == "" {
		err = r.client.Create(ctx, want)
	} else if !r.marked(want) {
		err = r.client.Patch(ctx, want, client.MergeFromWithOptions(r.object, client.MergeFromWithOptimisticLock{}))
	}
	if err == nil {
		r.object = want
	}
	return err
}

func (r *stored) Delete(ctx context.Context) error { return r.delete(ctx, r.object) }

func (r *stored) delete(ctx context.Context, obj *v1alpha1.RancherImport) error {
	if obj == nil || obj.UID == "" {
		return nil
	}
	return client.IgnoreNotFound(r.client.Delete(ctx, obj, client.Preconditions{UID: &obj.UID}))
}
