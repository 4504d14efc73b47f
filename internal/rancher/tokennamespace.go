package rancher

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/read"
)

// KeepsTokens fails while the namespace with a cluster's tokens is being deleted. They then go one
// by one, so that a token which is gone is not stale, and one that is left will not last.
func KeepsTokens(ctx context.Context, from client.Reader, id string) error {
	result := read.Get[corev1.Namespace](ctx, from, "", id)
	if namespace, ok := result.Found(); ok && namespace.DeletionTimestamp != nil {
		return fmt.Errorf("namespace %s of the management cluster, which holds the cluster's tokens, is being deleted", id)
	}
	return result.Err()
}
