package observe

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestOnlyAControllerThatStaysSilentIsBlamed(t *testing.T) {
	for name, tc := range map[string]struct {
		observesAfter time.Duration
		readErr       error
		want          bool
	}{
		"a controller that takes a moment": {observesAfter: time.Second},
		"a controller that has stopped":    {observesAfter: time.Hour, want: true},
		"a read that fails":                {observesAfter: time.Hour, readErr: errors.New("no answer")},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			child := interceptor.NewClient(nil, interceptor.Funcs{
				Get: func(_ context.Context, _ client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
					obj.SetNamespace(key.Namespace)
					obj.SetName(key.Name)
					if time.Since(began) < tc.observesAfter {
						obj.SetGeneration(1)
					}
					return tc.readErr
				},
			})
			NewWithT(t).Expect(staysUnobserved(t.Context(), child)).To(Equal(tc.want), name)
		})
	}
}
