package remote

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/trace"
)

// Get implements client.Reader.
func (c *Child) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return trace.Get(ctx, trace.Child, key, obj, func() error { return c.Client.Get(ctx, key, obj, opts...) })
}

// List implements client.Reader.
func (c *Child) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return trace.List(ctx, trace.Child, list, opts, func() error { return c.Client.List(ctx, list, opts...) })
}
