package rancher

import (
	"context"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/read"
)

const secretReadsAtOnce = 16

// tokenSecrets is what every cluster's token Secrets held at the last refresh.
type tokenSecrets map[client.ObjectKey]tokenSecret

type tokenSecret struct{ version, current, previous string }

// refresh reads the Secrets that have changed, and no others. Rancher does not label them, so they
// are found by name among all Opaque ones. If time runs out, the next try goes on from there.
func (s *tokenSecrets) refresh(ctx context.Context, live client.Reader) error {
	fresh, changed := tokenSecrets{}, []client.ObjectKey{}
	names := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	err := read.Pages(ctx, live, names, read.Paging{Size: 500}, func(page *metav1.PartialObjectMetadataList) {
		for i := range page.Items {
			switch key := client.ObjectKeyFromObject(&page.Items[i]); {
			case !strings.HasPrefix(key.Name, TokenSecretPrefix):
			case (*s)[key].version == page.Items[i].ResourceVersion:
				fresh[key] = (*s)[key]
			default:
				changed = append(changed, key)
			}
		}
	}, client.MatchingFields{"type": string(corev1.SecretTypeOpaque)})
	if err != nil {
		return err
	}

	*s = fresh
	var mu sync.Mutex
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(secretReadsAtOnce)
	for _, key := range changed {
		reads.Go(func() error {
			result := read.Get[corev1.Secret](ctx, live, key.Namespace, key.Name)
			if secret, ok := result.Found(); ok {
				current, previous := tokenValues(secret)
				mu.Lock()
				defer mu.Unlock()
				fresh[key] = tokenSecret{secret.ResourceVersion, current, previous}
			}
			return result.Err()
		})
	}
	return reads.Wait()
}
