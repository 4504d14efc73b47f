package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/trace"
)

const (
	acceptObject       = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	asMetadataList     = ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	acceptMetadataList = runtime.ContentTypeProtobuf + asMetadataList + "," + runtime.ContentTypeJSON + asMetadataList
)

// content serves all children. controller-runtime would build a client for each kind, in each pass.
var content = rest.ClientContentConfig{
	AcceptContentTypes: acceptObject,
	ContentType:        runtime.ContentTypeProtobuf,
	GroupVersion:       schema.GroupVersion{Version: "v1"},
	Negotiator:         runtime.NewClientNegotiator(exactCodecs{serializer.NewCodecFactory(Scheme).WithoutConversion()}, schema.GroupVersion{Version: "v1"}),
}

// Get implements client.Reader.
func (c *Child) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return trace.Get(ctx, trace.Child, key, obj, func() error {
		resource, known := builtinResource(obj)
		if _, partial := obj.(*metav1.PartialObjectMetadata); !known || partial || len(opts) > 0 {
			return c.Client.Get(ctx, key, obj, opts...)
		}
		if key.Name == "" || resource.namespaced && key.Namespace == "" {
			return errors.New("the object has no name or no namespace")
		}
		return c.fill(ctx, resource, key, &metav1.ListOptions{}, obj)
	})
}

// List implements client.Reader.
func (c *Child) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return trace.List(ctx, trace.Child, list, opts, func() error {
		resource, known := builtinResource(list)
		options := new(client.ListOptions).ApplyOptions(opts)
		if !known || options.Raw != nil {
			return c.Client.List(ctx, list, opts...)
		}
		return c.fill(ctx, resource, client.ObjectKey{Namespace: options.Namespace}, options.AsListOptions(), list)
	})
}

func (c *Child) fill(ctx context.Context, resource *resource, key client.ObjectKey, options *metav1.ListOptions, into runtime.Object) error {
	// Names can come from the child, such as that of the agent's Secret.
	for _, part := range []string{key.Namespace, key.Name} {
		if len(rest.IsValidPathSegmentName(part)) > 0 {
			return fmt.Errorf("%q is not a name", part)
		}
	}
	// The request's timeout spans its retries too. The client's would add nothing but a goroutine.
	untimed := *c.http
	untimed.Timeout = 0
	request := rest.NewRequestWithClient(c.base, "", content, &untimed).Verb(http.MethodGet).Timeout(requestTimeout).
		AbsPath(resource.path(key)).WarningHandlerWithContext(c.config.WarningHandlerWithContext)
	for name, value := range map[string]string{"labelSelector": options.LabelSelector, "fieldSelector": options.FieldSelector, "continue": options.Continue} {
		if value != "" {
			request.Param(name, value)
		}
	}
	if options.Limit > 0 {
		request.Param("limit", strconv.FormatInt(options.Limit, 10))
	}
	if _, partial := into.(*metav1.PartialObjectMetadataList); partial {
		request.SetHeader("Accept", acceptMetadataList)
	}
	defer into.GetObjectKind().SetGroupVersionKind(into.GetObjectKind().GroupVersionKind())
	reflect.ValueOf(into).Elem().SetZero() // An answer is merged into what is there.
	return request.Do(ctx).Into(into)
}

// exactCodecs refuse an answer of another kind than was asked for. client-go would leave the list empty, and say nothing.
type exactCodecs struct{ runtime.NegotiatedSerializer }

func (c exactCodecs) DecoderToVersion(d runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return exactDecoder{c.NegotiatedSerializer.DecoderToVersion(d, version)}
}

type exactDecoder struct{ runtime.Decoder }

func (d exactDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	obj, gvk, err := d.Decoder.Decode(data, defaults, into)
	if status, ok := obj.(*metav1.Status); err == nil && into != nil && obj != into && (!ok || status.Status != metav1.StatusFailure) {
		return nil, gvk, errors.New("the answer is of another kind")
	}
	return obj, gvk, err
}
