package remote

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Scheme has the kinds that are read in a child.
var Scheme = func() *runtime.Scheme {
	all := runtime.NewScheme()
	utilruntime.Must(errors.Join(scheme.AddToScheme(all), apiregistrationv1.AddToScheme(all), metav1.AddMetaToScheme(all)))
	return all
}()

// resource is where a child serves a kind.
type resource struct {
	prefix, plural string
	namespaced     bool
}

// path is that of an object, or without a name that of a list.
func (r resource) path(key client.ObjectKey) string {
	path := r.prefix
	if r.namespaced && key.Namespace != "" {
		path += "/namespaces/" + key.Namespace
	}
	return strings.TrimSuffix(path+"/"+r.plural+"/"+key.Name, "/")
}

// builtin maps the kinds that passes use, so that no child is asked for discovery at rest. resources has the same kinds.
var builtin, resources = func() (meta.RESTMapper, map[schema.GroupVersionKind]*resource) {
	mapper, resources := meta.NewDefaultRESTMapper(nil), map[schema.GroupVersionKind]*resource{}
	add := func(scope meta.RESTScope, groupVersion string, kinds ...string) {
		for _, kind := range kinds {
			gvk, prefix := schema.FromAPIVersionAndKind(groupVersion, kind), "/apis/"
			if gvk.Group == "" {
				prefix = "/api/"
			}
			mapper.Add(gvk, scope)
			plural, _ := meta.UnsafeGuessKindToResource(gvk)
			resources[gvk] = &resource{prefix + groupVersion, plural.Resource, scope == meta.RESTScopeNamespace}
		}
	}
	add(meta.RESTScopeRoot, "v1", "Namespace", "Node")
	add(meta.RESTScopeRoot, "rbac.authorization.k8s.io/v1", "ClusterRole", "ClusterRoleBinding")
	add(meta.RESTScopeRoot, "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")
	add(meta.RESTScopeRoot, "apiregistration.k8s.io/v1", "APIService")
	add(meta.RESTScopeNamespace, "v1", "ConfigMap", "Event", "Pod", "Secret", "Service", "ServiceAccount")
	add(meta.RESTScopeNamespace, "apps/v1", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")
	add(meta.RESTScopeNamespace, "batch/v1", "Job")
	add(meta.RESTScopeNamespace, "discovery.k8s.io/v1", "EndpointSlice")
	add(meta.RESTScopeNamespace, "policy/v1", "PodDisruptionBudget")
	return mapper, resources
}()

// builtinResource is that of a typed object or list, if its kind is built in.
func builtinResource(obj runtime.Object) (*resource, bool) {
	gvk, err := apiutil.GVKForObject(obj, Scheme)
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	_, untyped := obj.(runtime.Unstructured)
	return resources[gvk], err == nil && !untyped && resources[gvk] != nil
}

// builtinFirst asks the child only about kinds that are not built in.
type builtinFirst struct{ meta.RESTMapper }

func (m builtinFirst) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if mapping, err := builtin.RESTMapping(kind, versions...); err == nil {
		return mapping, nil
	}
	return m.RESTMapper.RESTMapping(kind, versions...)
}

func (m builtinFirst) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	if mappings, err := builtin.RESTMappings(kind, versions...); err == nil {
		return mappings, nil
	}
	return m.RESTMapper.RESTMappings(kind, versions...)
}
