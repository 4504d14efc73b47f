package rancher

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/read"
)

// maxSingleReads is where paging through all Secrets becomes quicker than reading the changed ones.
const maxSingleReads = 50

// tokenSecrets is what every cluster's token Secrets held at the last refresh.
type tokenSecrets map[client.ObjectKey]tokenSecret

type tokenSecret struct{ version, current, previous string }

// refresh reads the Secrets that have changed. Rancher does not label them, so they are found by
// name among all Opaque ones.
func (s *tokenSecrets) refresh(ctx context.Context, live client.Reader) error {
	opaque := client.MatchingFields{"type": string(corev1.SecretTypeOpaque)}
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
	}, opaque)
	if err != nil {
		return err
	}

	if len(changed) > maxSingleReads {
		// The pages are small, because any Secret on them can have a megabyte.
		err = read.Pages(ctx, live, &corev1.SecretList{}, read.Paging{Size: 40}, func(page *corev1.SecretList) {
			for i := range page.Items {
				fresh.add(&page.Items[i])
			}
		}, opaque)
		changed = nil
	}
	for _, key := range changed {
		result := read.Get[corev1.Secret](ctx, live, key.Namespace, key.Name)
		if err = result.Err(); err != nil {
			break
		}
		if secret, ok := result.Found(); ok {
			fresh.add(secret)
		}
	}
	*s = fresh // Even a part saves the next try some work.
	return err
}

func (s tokenSecrets) add(secret *corev1.Secret) {
	if strings.HasPrefix(secret.Name, TokenSecretPrefix) {
		current, previous := tokenValues(secret)
		s[client.ObjectKeyFromObject(secret)] = tokenSecret{secret.ResourceVersion, current, previous}
	}
}
