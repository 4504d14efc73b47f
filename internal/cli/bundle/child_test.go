package bundle

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

// renewing is a child whose plugin gives another token for the first request.
type renewing struct {
	client.Reader
	token, next string
}

func (c *renewing) KubernetesVersion(context.Context) (string, error) {
	c.token = c.next
	return "v1.35.0", nil
}

func (*renewing) Tail(context.Context, *corev1.Pod, *corev1.PodLogOptions) (string, error) {
	return "", nil
}

func (c *renewing) Secret() string { return c.token }

func TestEachTokenOfTheConnectionIsHidden(t *testing.T) {
	const earlier, later = "an-earlier-token", "the-next-secret"
	for _, before := range []string{"", earlier} {
		r := newRecorder()
		child := &renewing{Reader: fake.NewFakeClient(), token: before, next: later}
		(&childReader{recorder: r, child: child}).gather(t.Context())
		NewWithT(t).Expect(r.secrets.Hide(before + " and " + later)).NotTo(Or(ContainSubstring(earlier), ContainSubstring(later)))
	}
}
