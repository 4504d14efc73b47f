package read

import (
	"path"
	"reflect"
	"strings"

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
