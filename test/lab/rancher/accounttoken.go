package rancher

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/test/upstream"
)

const accountTokenSecret = "cattle-token-lab"

// usesAccountToken plays the Secret whose token Rancher uses for the child: each agent makes sure of it once, as it
// starts. It reports whether that token works. Only a stand-in whose agents take time to start does this.
func (c *Cluster) usesAccountToken(ctx context.Context, agents []tunnel) bool {
	if c.rancher.startup == 0 || len(agents) == 0 || c.child.direct != nil {
		return true
	}
	secrets := c.child.core.CoreV1().Secrets(AgentNamespace)
	for _, a := range agents {
		if !a.handedOver {
			secret := &corev1.Secret{ObjectMeta: named(AgentNamespace, accountTokenSecret), Type: corev1.SecretTypeServiceAccountToken}
			secret.Annotations = map[string]string{corev1.ServiceAccountNameKey: upstream.AgentAccount}
			_, err := secrets.Create(ctx, secret, metav1.CreateOptions{})
			a.handedOver = err == nil || apierrors.IsAlreadyExists(err)
		}
	}
	_, err := secrets.Get(ctx, accountTokenSecret, metav1.GetOptions{})
	return !apierrors.IsNotFound(err)
}
