package management

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/change"
)

// Cache reads the kinds that have been loaded so far. Each has a cache of its own, because
// controller-runtime can only scope a kind whose CRD exists when the cache is built.
type Cache struct {
	Config *rest.Config
	Live   client.Client
	// Namespace limits the sharded kinds; empty means all namespaces.
	Namespace string

	loaded sync.Map
}

// Load caches a kind until ctx ends, and returns once it can be read. If the kind's CRD is not
// installed, the error is one that meta.IsNoMatchError knows.
func (c *Cache) Load(ctx context.Context, kind Kind) (cache.Cache, error) {
	gvk := kind.GVK()
	options := cache.Options{
		Scheme:           Scheme,
		Mapper:           c.Live.RESTMapper(),
		SyncPeriod:       new(time.Duration(0)), // Passes have their own, jittered interval.
		DefaultTransform: kind.transform,
	}
	var scope client.InNamespace
	if kind.Sharded && c.Namespace != "" {
		scope, options.DefaultNamespaces = client.InNamespace(c.Namespace), map[string]cache.Config{c.Namespace: {}}
	}

	// An informer retries a forbidden list for ever; one list up front says why.
	probe := &metav1.PartialObjectMetadataList{}
	probe.SetGroupVersionKind(gvk)
	if err := c.Live.List(ctx, probe, scope, client.Limit(1)); err != nil {
		return nil, fmt.Errorf("listing %s: %w", gvk.GroupKind(), err)
	}

	informers, err := cache.New(c.Config, options)
	if err == nil {
		_, err = informers.GetInformer(ctx, kind.Object)
	}
	for name, index := range kind.Indexes {
		if err == nil {
			err = informers.IndexField(ctx, kind.Object, name, index)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("caching %s: %w", gvk.GroupKind(), err)
	}
	go func() {
		if err := informers.Start(ctx); err != nil {
			log.FromContext(ctx).Error(err, "Cache stopped", "kind", gvk.GroupKind().String())
		}
	}()
	if !informers.WaitForCacheSync(ctx) {
		return nil, fmt.Errorf("caching %s: %w", gvk.GroupKind(), context.Cause(ctx))
	}
	c.loaded.Store(gvk, informers)
	return informers, nil
}

func (k Kind) transform(in any) (any, error) {
	if obj, ok := in.(client.Object); ok {
		obj.SetManagedFields(nil)
		// A policy's copy shows whether kubectl dropped a part of its selector.
		if _, policy := obj.(*v1alpha1.RancherImportPolicy); !policy {
			delete(obj.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
		}
		if k.Trim != nil {
			k.Trim(obj)
		}
	}
	return in, nil
}

// Get implements client.Reader.
func (c *Cache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	reader, err := c.readerFor(obj)
	if err != nil {
		return err
	}
	return reader.Get(ctx, key, obj, opts...)
}

// List implements client.Reader.
func (c *Cache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	reader, err := c.readerFor(list)
	if err != nil {
		return err
	}
	return reader.List(ctx, list, opts...)
}

func (c *Cache) readerFor(obj runtime.Object) (client.Reader, error) {
	gvk, err := apiutil.GVKForObject(obj, Scheme)
	if err != nil {
		return nil, err
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	loaded, _ := c.loaded.Load(gvk)
	if reader, ok := loaded.(client.Reader); ok {
		return reader, nil
	}
	return nil, &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
}

// NewClient returns an uncached client. The API server's fairness paces it, not a limit of its own.
func NewClient(config *rest.Config) (client.Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, requestTimeout
	live, err := client.New(config, client.Options{Scheme: Scheme, FieldOwner: change.FieldManager})
	if err != nil {
		return nil, fmt.Errorf("using the management cluster's kubeconfig: %w", err)
	}
	return live, nil
}

const requestTimeout = 30 * time.Second
