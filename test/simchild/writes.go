package simchild

import (
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/remora/remora/test/upstream"
)

// now has the precision that survives JSON, so an object that is read and written back is unchanged.
func (s *store) now() metav1.Time {
	return metav1.NewTime(time.Now().Add(s.skew).Truncate(time.Second))
}

// stamp sets what the server decides about a new object.
func (s *store) stamp(r *resource, obj Object) {
	if obj.GetName() == "" && obj.GetGenerateName() != "" {
		obj.SetName(obj.GetGenerateName() + rand.String(5))
	}
	obj.GetObjectKind().SetGroupVersionKind(r.kind)
	obj.SetUID(uuid.NewUUID())
	obj.SetCreationTimestamp(s.now())
	obj.SetDeletionTimestamp(nil)
	if r.is(hasGeneration) {
		obj.SetGeneration(1)
	}
}

func (s *store) create(r *resource, obj Object, dryRun bool) (Object, error) {
	s.stamp(r, obj)
	setDefaults(obj)
	if r.is(namespaced) {
		ns, err := s.get(key{namespaces, "", obj.GetNamespace()})
		if err != nil {
			return nil, err
		}
		if ns.GetDeletionTimestamp() != nil {
			return nil, upstream.NamespaceTerminating(r.GroupResource, obj)
		}
	}
	if err := validate(r, obj, obj); err != nil {
		return nil, err
	}
	if s.find(keyOf(r, obj)) != nil {
		return nil, apierrors.NewAlreadyExists(r.GroupResource, obj.GetName())
	}
	if !dryRun {
		s.commit(r, watch.Added, obj)
	}
	return obj, nil
}

// scope is the part of an object that an update may change.
type scope int

const (
	exceptStatus scope = iota
	onlyStatus
	whole
)

func (s *store) update(r *resource, obj Object, in scope, dryRun bool) (Object, error) {
	old, err := s.get(keyOf(r, obj))
	if err != nil {
		return nil, err
	}
	if err := checkPreconditions(r, old, string(obj.GetUID()), obj.GetResourceVersion()); err != nil {
		return nil, err
	}
	switch {
	case in == onlyStatus:
		status := part(obj, "Status")
		obj = clone(old)
		part(obj, "Status").Set(status)
	case in == exceptStatus && r.hasStatus():
		part(obj, "Status").Set(part(old, "Status"))
	}
	if ns, ok := obj.(*corev1.Namespace); ok {
		ns.Spec = old.(*corev1.Namespace).Spec
	}
	obj.GetObjectKind().SetGroupVersionKind(r.kind)
	obj.SetUID(old.GetUID())
	obj.SetResourceVersion(old.GetResourceVersion())
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	obj.SetDeletionTimestamp(old.GetDeletionTimestamp())
	obj.SetGeneration(old.GetGeneration())
	setDefaults(obj)
	if err := validate(r, obj, old); err != nil {
		return nil, err
	}
	if r.is(hasGeneration) && startsGeneration(r, obj, old) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	if !dryRun {
		s.replace(r, obj)
	}
	return obj, nil
}

// startsGeneration counts a Deployment's annotations as spec, as Kubernetes does.
func startsGeneration(r *resource, obj, old Object) bool {
	return !equality.Semantic.DeepEqual(part(obj, "Spec").Interface(), part(old, "Spec").Interface()) ||
		r == deployments && !maps.Equal(obj.GetAnnotations(), old.GetAnnotations())
}

// replace stores obj if it differs, or removes it if it is being deleted and nothing holds it.
func (s *store) replace(r *resource, obj Object) {
	switch {
	case obj.GetDeletionTimestamp() != nil && !held(obj):
		s.commit(r, watch.Deleted, obj)
	case !equality.Semantic.DeepEqual(obj, s.find(keyOf(r, obj))):
		s.commit(r, watch.Modified, obj)
	}
}

func held(obj Object) bool {
	ns, ok := obj.(*corev1.Namespace)
	return len(obj.GetFinalizers()) > 0 || ok && len(ns.Spec.Finalizers) > 0
}

// remove deletes a stored object, or marks it if a finalizer holds it.
func (s *store) remove(r *resource, obj Object) Object {
	if obj.GetDeletionTimestamp() != nil {
		return obj
	}
	obj = clone(obj)
	if !held(obj) {
		s.commit(r, watch.Deleted, obj)
		return obj
	}
	obj.SetDeletionTimestamp(new(s.now()))
	if r.is(hasGeneration) {
		obj.SetGeneration(obj.GetGeneration() + 1)
	}
	if ns, ok := obj.(*corev1.Namespace); ok {
		ns.Status.Phase = corev1.NamespaceTerminating
	}
	s.commit(r, watch.Modified, obj)
	return obj
}

// checkPreconditions ignores an empty uid or version.
func checkPreconditions(r *resource, stored Object, uid, version string) error {
	switch {
	case uid != "" && uid != string(stored.GetUID()):
		return apierrors.NewConflict(r.GroupResource, stored.GetName(),
			fmt.Errorf("the UID in the precondition (%s) does not match the UID in record (%s)", uid, stored.GetUID()))
	case version != "" && version != stored.GetResourceVersion():
		return apierrors.NewConflict(r.GroupResource, stored.GetName(),
			errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	}
	return nil
}
