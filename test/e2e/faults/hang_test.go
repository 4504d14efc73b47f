package faults

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/simchild"
)

// A pass that reads a hanging child holds a worker until its timeout, and enough of them would hold all.
func TestNoPassWaitsForAChildThatBeginsToHang(t *testing.T) {
	t.Parallel()
	s, ctx := labtest.Shared(t), t.Context()
	fleet := rig.NewFleet(s.Lab, 0)
	defer fleet.Close()
	members, err := fleet.Grow(ctx, 2, lab.ClusterOptions{Namespace: s.Namespace})
	s.Must(err)
	manager := s.StartManager()
	s.Must(fleet.Settle(ctx, members))
	s.Must(rig.Quiet(ctx, manager.PID(), 0.02))

	rig.Reset(members...)
	for _, m := range members {
		m.Sim.SetFault(simchild.Hang)
		m.Sim.DropWatches()
	}
	s.Must(fleet.WaitStatus(ctx, members, "ChildUnreachable", func(status v1alpha1.RancherImportStatus) bool {
		return meta.FindStatusCondition(status.Conditions, v1alpha1.ReadyCondition).Reason == "ChildUnreachable"
	}))
	NewWithT(t).Expect(rig.Total(members).Looks).To(BeZero())
}
