package rancher

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1ac "k8s.io/client-go/applyconfigurations/coordination/v1"

	"github.com/remora/remora/test/upstream"
)

// holdLease renews the Lease while the server runs: every 2 s in Rancher, which is more than a test needs.
func (r *Rancher) holdLease(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) { _ = r.putLease(ctx) }, 15*time.Second)
}

// putLease leaves the Lease of a stopped server without a holder, as a pod does that is shut down.
func (r *Rancher) putLease(ctx context.Context) error {
	r.leaseMu.Lock()
	defer r.leaseMu.Unlock()
	holder := "rancher-0"
	if r.now().stopped {
		holder = ""
	}
	lease := coordinationv1ac.Lease(upstream.LeaseName, metav1.NamespaceSystem).
		WithSpec(coordinationv1ac.LeaseSpec().WithHolderIdentity(holder).WithLeaseDurationSeconds(45).WithRenewTime(metav1.NowMicro()))
	_, err := r.core.CoordinationV1().Leases(metav1.NamespaceSystem).Apply(ctx, lease,
		metav1.ApplyOptions{FieldManager: "rancher", Force: true})
	return err
}
