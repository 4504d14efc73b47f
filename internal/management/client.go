package management

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/trace"
)

const requestTimeout = 30 * time.Second

// NewClient returns an uncached client. The API server's fairness paces it, not a limit of its own.
// Like a Cache, it fails with a fault.Unreadable if an object decodes only in part; see read.Partly.
func NewClient(config *rest.Config) (client.Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, requestTimeout
	custom, err := newCustomResources(config)
	if err == nil {
		var plain client.Client
		if plain, err = client.New(config, client.Options{HTTPClient: custom.http, Scheme: Scheme, FieldOwner: change.FieldManager}); err == nil {
			return liveClient{plain, custom}, nil
		}
	}
	return nil, fmt.Errorf("using the management cluster's kubeconfig: %w", err)
}

// liveClient reads typed custom resources itself, since controller-runtime takes no other codecs.
type liveClient struct {
	client.Client
	custom customResources
}

func (c liveClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return trace.Get(ctx, trace.Management, key, obj, func() error { return c.get(ctx, key, obj, opts...) })
}

func (c liveClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return trace.List(ctx, trace.Management, list, opts, func() error { return c.list(ctx, list, opts...) })
}

func (c liveClient) get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if !isCustom(obj) {
		return c.Client.Get(ctx, key, obj, opts...)
	}
	request, err := c.custom.request(c.RESTMapper(), obj, key.Namespace)
	if err != nil {
		return err
	}
	return fill(ctx, request.Name(key.Name).VersionedParams(new(client.GetOptions).ApplyOptions(opts).AsGetOptions(), parameters), obj)
}

func (c liveClient) list(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if !isCustom(list) {
		return c.Client.List(ctx, list, opts...)
	}
	options := new(client.ListOptions).ApplyOptions(opts)
	request, err := c.custom.request(c.RESTMapper(), list, options.Namespace)
	if err != nil {
		return err
	}
	return fill(ctx, request.VersionedParams(options.AsListOptions(), parameters), list)
}

func fill(ctx context.Context, request *rest.Request, into runtime.Object) error {
	reflect.ValueOf(into).Elem().SetZero() // JSON is merged into what is there.
	if err := request.Do(ctx).Into(into); err != nil {
		return err
	}
	return whole(into)
}

// whole fails if an object, or one in a list, was decoded in part. It names the same one in whatever order they come.
func whole(obj runtime.Object) (first error) {
	check := func(item runtime.Object) error {
		if marks, ok := item.(metav1.Object); ok {
			if why := read.Unreadable(marks); why != nil && (first == nil || why.Error() < first.Error()) {
				first = why
			}
		}
		return nil
	}
	if _, isList := obj.(metav1.ListInterface); !isList {
		_ = check(obj)
	} else if err := meta.EachListItem(obj, check); err != nil {
		return err
	}
	return first
}

// isCustom is true of the Go type of a custom resource. An API server decodes the built-in kinds before it stores them.
func isCustom(obj runtime.Object) bool {
	if _, untyped := obj.(runtime.Unstructured); untyped {
		return false
	}
	_, _, ours := Scheme.ObjectKinds(obj)
	_, _, builtIn := clientgoscheme.Scheme.ObjectKinds(obj)
	return ours == nil && builtIn != nil
}

var parameters = runtime.NewParameterCodec(Scheme)

// customResources makes the requests whose answers go through codecs.
type customResources struct {
	config *rest.Config
	http   *http.Client
}

func newCustomResources(config *rest.Config) (customResources, error) {
	config = rest.CopyConfig(config)
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	httpClient, err := rest.HTTPClientFor(config)
	config.APIPath, config.ContentType, config.NegotiatedSerializer, config.QPS = "/apis", runtime.ContentTypeJSON, codecs, -1
	return customResources{config, httpClient}, err
}

// request begins a GET of the resource of an object or a list.
func (c customResources) request(mapper meta.RESTMapper, like runtime.Object, namespace string) (*rest.Request, error) {
	gvk, err := itemKind(like)
	if err != nil {
		return nil, err
	}
	mapping, err := mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return nil, err
	}
	config := *c.config
	config.GroupVersion = new(gvk.GroupVersion())
	api, err := rest.RESTClientForConfigAndClient(&config, c.http)
	if err != nil {
		return nil, err
	}
	return api.Get().Resource(mapping.Resource.Resource).NamespaceIfScoped(namespace, mapping.Scope.Name() == meta.RESTScopeNameNamespace), nil
}

// itemKind is the kind of an object, or of those in a list.
func itemKind(obj runtime.Object) (schema.GroupVersionKind, error) {
	gvk, err := apiutil.GVKForObject(obj, Scheme)
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	return gvk, err
}
