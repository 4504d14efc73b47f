package simchild

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// wakeControllers queues whatever a change to obj gives work to.
func (s *store) wakeControllers(k key, obj Object) {
	if k.resource == namespaces {
		s.enqueue(k)
	} else if s.find(k) == nil {
		s.enqueue(key{namespaces, "", k.namespace})
	}
	if k.resource == pods {
		if rs := s.find(controllerOf(obj, replicaSets)); rs != nil {
			s.enqueue(controllerOf(rs, deployments))
		}
	}
	s.enqueue(controllerOf(obj, deployments))
	if k.resource.is(ownsOthers) {
		s.enqueue(k)
		if s.find(k) == nil {
			s.orphaned = append(s.orphaned, obj.GetUID())
		}
	}
}

// controllerOf returns a key without a name if no object of that resource controls obj.
func controllerOf(obj Object, r *resource) key {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil && ref.Kind == r.kind.Kind {
		return key{r, obj.GetNamespace(), ref.Name}
	}
	return key{}
}

func (s *store) enqueue(k key) {
	if k.name != "" && !slices.Contains(s.queue, k) {
		s.queue = append(s.queue, k)
	}
}

// runControllers works until nothing changes. Each controller writes only what differs, so it ends.
func (s *store) runControllers() {
	s.user = ControllerUser
	for len(s.queue) > 0 {
		for len(s.orphaned) > 0 {
			owner := s.orphaned[0]
			s.orphaned = s.orphaned[1:]
			s.removeAll(func(obj Object) bool { return ownedBy(obj, owner) })
		}
		k := s.queue[0]
		s.queue = s.queue[1:]
		obj := s.find(k)
		switch {
		case obj == nil:
		case k.resource == namespaces && obj.GetDeletionTimestamp() != nil:
			s.emptyNamespace(obj.(*corev1.Namespace))
		case k.resource == deployments && obj.GetDeletionTimestamp() == nil:
			s.rollOut(obj)
		}
	}
}

func ownedBy(obj Object, owner types.UID) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner })
}

// removeAll deletes the matching objects, and reports whether finalizers hold any.
func (s *store) removeAll(matches func(Object) bool) (anyHeld bool) {
	for _, r := range resources {
		for _, obj := range s.list(r, matches) {
			anyHeld = held(s.remove(r, obj)) || anyHeld
		}
	}
	return anyHeld
}

func (s *store) emptyNamespace(ns *corev1.Namespace) {
	if s.removeAll(func(obj Object) bool { return obj.GetNamespace() == ns.Name }) {
		return
	}
	ns = clone(ns)
	ns.Spec.Finalizers = nil
	s.replace(namespaces, ns)
}

// spawn creates an object for a controller, with no checks.
func (s *store) spawn(r *resource, obj Object) {
	s.stamp(r, obj)
	s.commit(r, watch.Added, obj)
}
