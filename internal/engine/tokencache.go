package engine

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/target"
)

// maxTokenBytes is several times a token. Whoever owns the cluster can put anything in its place.
const maxTokenBytes = 256

// SystemTokens is the Secrets of the tokens that Rancher gives its agents. It spares each quick pass a read.
var SystemTokens = management.Kind{
	Object: &corev1.Secret{}, Name: rancher.SystemTokenSecret,
	Dispensable: true,
	Trim: func(obj client.Object) {
		secret, _ := obj.(*corev1.Secret)
		trimMarks(secret)
		token := secret.Data[rancher.TokenKey]
		if secret.Data, secret.OwnerReferences = nil, nil; len(token) > 0 && len(token) <= maxTokenBytes {
			secret.Data = map[string][]byte{rancher.TokenKey: token}
		}
	},
	Clusters: func(ctx context.Context, cache client.Reader, obj client.Object) []client.ObjectKey {
		return rancher.Claimants(ctx, cache, obj.GetNamespace())
	},
}

// cachedTokens reads a Secret live unless the cache has a token in it.
type cachedTokens struct {
	client.Reader
	cache client.Reader
}

func newCachedTokens(m target.Management) client.Reader { return cachedTokens{m.Live, m.Cache} }

func (c cachedTokens) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if secret, ok := obj.(*corev1.Secret); ok && c.cache.Get(ctx, key, secret) == nil && len(secret.Data) > 0 {
		return nil
	}
	return c.Reader.Get(ctx, key, obj, opts...)
}
