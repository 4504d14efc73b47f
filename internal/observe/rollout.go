package observe

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
)

// staysUnobserved waits for the controller of the agent's Deployment, and reports whether it has still not seen the spec.
// One read cannot tell, since an edit that only removes fields leaves no time in managedFields.
func staysUnobserved(ctx context.Context, child client.Reader) bool {
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 2*time.Second, false, func(context.Context) (bool, error) {
		d, found := read.Get[appsv1.Deployment](ctx, child, rancher.Namespace, rancher.AgentName).Found()
		return !found || !podutil.Unobserved(d), nil
	})
	return err != nil && ctx.Err() == nil
}
