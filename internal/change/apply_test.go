package change

import (
	"errors"
	"io"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora/remora/api/v1alpha1"
)

func TestRefused(t *testing.T) {
	secrets := corev1.Resource("secrets")
	for name, tc := range map[string]struct {
		err  error
		want bool
	}{
		"forbidden":                    {apierrors.NewForbidden(secrets, "a", io.EOF), true},
		"a webhook that is down":       {apierrors.NewInternalError(errors.New(`failed calling webhook "a.example.com"`)), true},
		"a conflict is a race":         {apierrors.NewConflict(secrets, "a", io.EOF), false},
		"etcd may have kept the write": {apierrors.NewInternalError(errors.New("etcdserver: request timed out")), false},
		"so may a server that gave up": {apierrors.NewTimeoutError("too slow", 0), false},
		"also of a webhook's own kind": {apierrors.NewServerTimeout(corev1.Resource("validatingwebhookconfigurations"), "delete", 1), false},
		"or one that was cut off":      {io.EOF, false},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Delete(&corev1.Secret{}).judge(tc.err).State == v1alpha1.WriteRefused).To(Equal(tc.want))
		})
	}
}
