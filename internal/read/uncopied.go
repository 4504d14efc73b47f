package read

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Uncopied reads a cache's own objects, for a caller that goes through a whole fleet and changes none.
func Uncopied(cache client.Reader) client.Reader { return uncopied{cache} }

type uncopied struct{ cache client.Reader }

func (u uncopied) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return u.cache.Get(ctx, key, obj, append(opts, client.UnsafeDisableDeepCopy)...)
}

func (u uncopied) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return u.cache.List(ctx, list, append(opts, client.UnsafeDisableDeepCopy)...)
}
