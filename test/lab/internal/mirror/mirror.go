// Package mirror keeps an in-memory copy of one kind of object. Unlike an informer it comes back at once
// after its server restarts, and a writer can wait to see its own write.
package mirror

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

// Mirror is the copy. The objects that it returns are shared and must not be changed.
type Mirror[T any] struct {
	source  dynamic.ResourceInterface
	changed func()

	mu      sync.RWMutex
	objects map[string]map[string]*T // By namespace, then name.
	version uint64
}

// Start lists the objects and follows them until ctx ends. It calls changed, if given, after each change.
func Start[T any](ctx context.Context, source dynamic.ResourceInterface, changed func()) (*Mirror[T], error) {
	if changed == nil {
		changed = func() {}
	}
	m := &Mirror[T]{source: source, changed: changed}
	version, err := m.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing %T: %w", *new(T), err)
	}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if version == "" {
			if version, err = m.list(ctx); err != nil {
				return
			}
		}
		m.watch(ctx, version)
		version = ""
	}, 200*time.Millisecond)
	return m, nil
}

// Get returns an object, or nil.
func (m *Mirror[T]) Get(namespace, name string) *T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.objects[namespace][name]
}

// List returns the objects of a namespace, or all of them for "".
func (m *Mirror[T]) List(namespace string) []*T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	scope := m.objects
	if namespace != "" {
		scope = map[string]map[string]*T{namespace: m.objects[namespace]}
	}
	var list []*T
	for _, objects := range scope {
		for _, object := range objects {
			list = append(list, object)
		}
	}
	return list
}

// Await waits until the copy is at least as new as an object that was just written.
func (m *Mirror[T]) Await(ctx context.Context, written metav1.Object) error {
	want := number(written.GetResourceVersion())
	return wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		m.mu.RLock()
		defer m.mu.RUnlock()
		return m.version >= want, nil
	})
}

func (m *Mirror[T]) list(ctx context.Context) (string, error) {
	list, err := m.source.List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	defer m.changed()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.objects = map[string]map[string]*T{}
	for i := range list.Items {
		m.store(&list.Items[i])
	}
	m.version = number(list.GetResourceVersion())
	return list.GetResourceVersion(), nil
}

func (m *Mirror[T]) watch(ctx context.Context, version string) {
	w, err := m.source.Watch(ctx, metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		object, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return
		}
		m.mu.Lock()
		delete(m.objects[object.GetNamespace()], object.GetName())
		if event.Type == watch.Added || event.Type == watch.Modified {
			m.store(object)
		}
		m.version = number(object.GetResourceVersion())
		m.mu.Unlock()
		m.changed()
	}
}

// store leaves out an object that does not fit T, as a typed controller would.
func (m *Mirror[T]) store(object *unstructured.Unstructured) {
	typed := new(T)
	object.SetManagedFields(nil)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed) != nil {
		return
	}
	if m.objects[object.GetNamespace()] == nil {
		m.objects[object.GetNamespace()] = map[string]*T{}
	}
	m.objects[object.GetNamespace()][object.GetName()] = typed
}

func number(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}
