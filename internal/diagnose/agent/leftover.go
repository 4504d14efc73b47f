package agent

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
)

// leftoverCredentials tells whose agent a deleted Deployment was.
func leftoverCredentials(ctx context.Context, c client.Reader) read.Result[*corev1.Secret] {
	newest := read.Absent[*corev1.Secret]()
	// Five of the largest Secrets fit in one answer, and most agents have no more beside them.
	err := read.Pages(ctx, c, &corev1.SecretList{}, read.Paging{Size: 5, Most: 500}, func(page *corev1.SecretList) {
		for _, secret := range page.Items {
			if old, ok := newest.Found(); strings.HasPrefix(secret.Name, rancher.CredentialsPrefix) && (!ok || old.CreationTimestamp.Before(&secret.CreationTimestamp)) {
				newest = read.Found(&secret)
			}
		}
	}, client.InNamespace(rancher.Namespace), client.MatchingFields{"type": string(corev1.SecretTypeOpaque)})
	if err != nil {
		return read.Failed[*corev1.Secret](err)
	}
	return newest
}
