package read

import (
	"context"
	"path"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Ref names an object for people: "Deployment cattle-system/cattle-cluster-agent".
func Ref(obj client.Object) string { return Name(obj, obj.GetNamespace(), obj.GetName()) }

// Name is Ref for an object of the same kind as like.
func Name(like runtime.Object, namespace, name string) string {
	return kindOf(like) + " " + path.Join(namespace, name)
}

// kindOf goes by the Go type, because typed clients clear TypeMeta.
func kindOf(obj runtime.Object) string {
	name := reflect.TypeOf(obj).Elem().Name()
	if strings.HasPrefix(name, "PartialObjectMetadata") || strings.HasPrefix(name, "Unstructured") {
		return obj.GetObjectKind().GroupVersionKind().Kind
	}
	return name
}

// ByRef reads the metadata of the object that a "Kind namespace/name" stands for.
func ByRef(ctx context.Context, c client.Reader, apiVersion, ref string) (metav1.Object, error) {
	kind, key, _ := strings.Cut(ref, " ")
	namespace, name := path.Split(key)
	obj := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}}
	return obj, c.Get(ctx, client.ObjectKey{Namespace: strings.TrimSuffix(namespace, "/"), Name: name}, obj)
}
