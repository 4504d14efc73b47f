package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/upstream"
)

var (
	systemNamespaces = sets.New(upstream.SystemNamespaces...)
	// selfManaged are resources that the API server looks after, and a second name for events.
	selfManaged = sets.New("ipaddresses.networking.k8s.io", "servicecidrs.networking.k8s.io", "events.events.k8s.io",
		"apiservices.apiregistration.k8s.io", "flowschemas.flowcontrol.apiserver.k8s.io",
		"prioritylevelconfigurations.flowcontrol.apiserver.k8s.io")
	// deleteFirst removes what could refuse a deletion, then what would make new objects.
	deleteFirst = []string{
		"validatingwebhookconfigurations", "mutatingwebhookconfigurations", "validatingadmissionpolicybindings",
		"namespaces", "deployments", "replicasets", "jobs",
	}
)

type object struct {
	resource schema.GroupVersionResource
	metav1.ObjectMeta
}

func (o object) String() string {
	return o.resource.GroupResource().String() + " " + o.Namespace + "/" + o.Name
}

// ownedByControlPlane covers what may appear after the baseline was taken.
func (o object) ownedByControlPlane() bool {
	switch o.resource.Resource {
	case "namespaces":
		return systemNamespaces.Has(o.Name)
	case "serviceaccounts":
		return o.Name == "default" && systemNamespaces.Has(o.Namespace)
	case "services":
		return o.Name == "kubernetes" && o.Namespace == "default"
	case "leases", "configmaps":
		return o.Namespace == "kube-system" && strings.Contains(o.Name, "apiserver")
	}
	return false
}

// SetBaseline records the objects that Reset keeps.
func (s *Server) SetBaseline(ctx context.Context) error {
	objects, err := s.objects(ctx, "")
	s.baseline = sets.New[string]()
	for _, o := range objects {
		s.baseline.Insert(o.String())
	}
	return err
}

// Reset starts the server if it is stopped, forgets its tokens, and deletes every object made since
// SetBaseline, whatever its finalizers. It does not undo changes to older objects.
func (s *Server) Reset(ctx context.Context) error {
	if s.baseline == nil {
		return errors.New("resetting a server that has no baseline")
	}
	s.tokens.Clear()
	if err := s.Start(ctx); err != nil {
		return err
	}
	hadAdmission := false
	err := s.purge(ctx, "", func(o object) bool {
		doomed := !s.baseline.Has(o.String()) && !o.ownedByControlPlane()
		hadAdmission = hadAdmission || doomed && o.resource.Group == admissionv1.GroupName
		return doomed
	})
	if err != nil || !hadAdmission {
		return err
	}
	// Admission goes on enforcing a deleted policy or webhook for up to a second, and no request tells when that has ended.
	return s.Restart(ctx)
}

// WipeNamespace deletes a namespace and its contents at once, whatever their finalizers.
// An ordinary delete works too, and takes the namespace controller at least five seconds.
func (s *Server) WipeNamespace(ctx context.Context, name string) error {
	namespaces := s.Clientset.CoreV1().Namespaces()
	namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := s.terminateNamespace(ctx, name); err != nil {
		return err
	}
	// If it was terminating already, the namespace controller may finish first. What is restored into a successor must stay.
	inOriginal := func(object) bool {
		now, err := namespaces.Get(ctx, name, metav1.GetOptions{})
		return !apierrors.IsNotFound(err) && (err != nil || now.UID == namespace.UID)
	}
	if err := s.purge(ctx, name, inOriginal); err != nil {
		return err
	}
	return s.finalizeNamespace(ctx, namespace.ObjectMeta)
}

func (s *Server) purge(ctx context.Context, namespace string, doomed func(object) bool) error {
	var left error
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		objects, err := s.objects(ctx, namespace)
		if left = err; err != nil {
			return false, nil
		}
		objects = slices.DeleteFunc(objects, func(o object) bool { return !doomed(o) })
		for _, o := range objects {
			left = errors.Join(fmt.Errorf("%s is still there", o), s.remove(ctx, o))
		}
		// A namespace may only go once it is empty, or its contents would turn up in its successor.
		if !slices.ContainsFunc(objects, func(o object) bool { return o.Namespace != "" }) {
			for _, o := range objects {
				if o.resource.Resource == "namespaces" {
					left = errors.Join(left, s.finalizeNamespace(ctx, o.ObjectMeta))
				}
			}
		}
		return len(objects) == 0, nil
	})
	if err != nil {
		return fmt.Errorf("deleting objects: %w", errors.Join(err, left))
	}
	return nil
}

func (s *Server) remove(ctx context.Context, o object) error {
	if o.resource.Resource == "namespaces" {
		return s.terminateNamespace(ctx, o.Name)
	}
	resource := metadata.NewForConfigOrDie(s.Config).Resource(o.resource).Namespace(o.Namespace)
	// A CRD's finalizer deletes its objects.
	if len(o.Finalizers) > 0 && o.resource.Resource != "customresourcedefinitions" {
		patch := []byte(`{"metadata":{"finalizers":null}}`)
		if _, err := resource.Patch(ctx, o.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return client.IgnoreNotFound(resource.Delete(ctx, o.Name, metav1.DeleteOptions{
		GracePeriodSeconds: ptr.To[int64](0), PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
	}))
}

// terminateNamespace keeps the namespace controller out of it. That one empties a namespace by name, so
// it would go on deleting in a successor.
func (s *Server) terminateNamespace(ctx context.Context, name string) error {
	namespaces := s.Clientset.CoreV1().Namespaces()
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
		if err != nil || namespace.DeletionTimestamp != nil {
			return err
		}
		namespace.Finalizers, namespace.Spec.Finalizers = []string{"example.com/until-empty"}, nil
		if _, err := namespaces.Finalize(ctx, namespace, metav1.UpdateOptions{}); err != nil {
			return err
		}
		return namespaces.Delete(ctx, name, metav1.DeleteOptions{})
	}))
}

func (s *Server) finalizeNamespace(ctx context.Context, doomed metav1.ObjectMeta) error {
	namespaces := s.Clientset.CoreV1().Namespaces()
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		namespace, err := namespaces.Get(ctx, doomed.Name, metav1.GetOptions{})
		if err != nil || namespace.UID != doomed.UID || namespace.DeletionTimestamp == nil {
			return true, client.IgnoreNotFound(err)
		}
		namespace.Finalizers, namespace.Spec.Finalizers = nil, nil
		if _, err = namespaces.Finalize(ctx, namespace, metav1.UpdateOptions{}); apierrors.IsConflict(err) {
			return false, nil
		}
		return true, client.IgnoreNotFound(err)
	})
}

// objects lists everything that can be deleted, in one namespace or everywhere, in the order for deleting it.
func (s *Server) objects(ctx context.Context, namespace string) ([]object, error) {
	served, err := s.Clientset.Discovery().ServerPreferredResources()
	if err != nil {
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(
		discovery.ResourcePredicateFunc(func(_ string, r *metav1.APIResource) bool {
			return slices.Contains(r.Verbs, "delete") && (namespace == "" || r.Namespaced)
		}), served))
	if err != nil {
		return nil, err
	}
	lister := metadata.NewForConfigOrDie(s.Config)
	var objects []object
	for resource := range resources {
		if selfManaged.Has(resource.GroupResource().String()) {
			continue
		}
		list, err := lister.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.Resource, err)
		}
		for _, item := range list.Items {
			objects = append(objects, object{resource, item.ObjectMeta})
		}
	}
	rank := func(o object) int {
		if i := slices.Index(deleteFirst, o.resource.Resource); i >= 0 {
			return i
		}
		return len(deleteFirst)
	}
	slices.SortFunc(objects, func(a, b object) int { return rank(a) - rank(b) })
	return objects, nil
}
