package rancher

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/lab/internal/mirror"
)

// V3 is the API version of Rancher's own kinds.
var V3 = schema.GroupVersion{Group: "management.cattle.io", Version: "v3"}

type setting struct {
	metav1.ObjectMeta `json:"metadata"`
	Value             string `json:"value"`
	Default           string `json:"default"`
	Source            string `json:"source"`
}

type feature struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Value *bool `json:"value"`
	} `json:"spec"`
	Status struct {
		Default     bool  `json:"default"`
		LockedValue *bool `json:"lockedValue"`
	} `json:"status"`
}

type registrationToken struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ClusterName string `json:"clusterName"`
	} `json:"spec"`
	Status struct {
		Token                string `json:"token"`
		TokenSecretName      string `json:"tokenSecretName,omitempty"`
		ManifestURL          string `json:"manifestUrl"`
		ExpiresAt            string `json:"expiresAt,omitempty"`
		GracePeriodExpiresAt string `json:"gracePeriodExpiresAt,omitempty"`
	} `json:"status"`
}

// store reads one kind from memory and writes it through the API server. A write is visible when it returns.
type store[T any] struct {
	*mirror.Mirror[T]
	kind     schema.GroupVersionKind
	resource dynamic.NamespaceableResourceInterface
}

func newStore[T any](ctx context.Context, api dynamic.Interface, kind schema.GroupVersionKind, plural string) (store[T], error) {
	resource := api.Resource(kind.GroupVersion().WithResource(plural))
	copied, err := mirror.Start[T](ctx, resource, nil)
	return store[T]{copied, kind, resource}, err
}

// put creates an object or replaces it.
func (s store[T]) put(ctx context.Context, object *T) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(s.kind)
	resource := s.resource.Namespace(u.GetNamespace())
	written, err := resource.Create(ctx, u, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		if written, err = resource.Get(ctx, u.GetName(), metav1.GetOptions{}); err == nil {
			u.SetResourceVersion(written.GetResourceVersion())
			written, err = resource.Update(ctx, u, metav1.UpdateOptions{})
		}
	}
	if err != nil {
		return err
	}
	return s.Await(ctx, written)
}

func (s store[T]) patch(ctx context.Context, name string, kind types.PatchType, patch any, subresource ...string) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	written, err := s.resource.Patch(ctx, name, kind, data, metav1.PatchOptions{}, subresource...)
	if err != nil {
		return err
	}
	return s.Await(ctx, written)
}

// replace sets the value at a JSON pointer of a cluster-scoped object.
func (s store[T]) replace(ctx context.Context, name, path string, value any, subresource ...string) error {
	return s.patch(ctx, name, types.JSONPatchType, []map[string]any{{"op": "add", "path": path, "value": value}}, subresource...)
}

func (s store[T]) remove(ctx context.Context, namespace, name string) error {
	return client.IgnoreNotFound(s.resource.Namespace(namespace).Delete(ctx, name, metav1.DeleteOptions{}))
}
