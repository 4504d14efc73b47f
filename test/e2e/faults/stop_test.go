package faults

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
)

func TestAManagerThatStopsStoresTheResultsOfARestore(t *testing.T) {
	t.Parallel()
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	fleet := rig.NewFleet(s.Lab, 400*time.Millisecond) // A slow restore is followed by a rest of several seconds.
	defer fleet.Close()
	manager := s.StartManager()
	members, err := fleet.Grow(ctx, 1, lab.ClusterOptions{Namespace: s.Namespace})
	s.Must(errors.Join(err, fleet.Settle(ctx, members)))
	defer rig.Freeze(members...)()
	rig.Reset(members...)

	s.Must(errors.Join(members[0].Wipe(), rig.Until(ctx, members, rig.Restored), rig.Sleep(ctx, 1500*time.Millisecond)))
	g.Expect(manager.Stop()).To(BeZero())

	g.Expect(labtest.ReadStatus(ctx, s.Lab, members[0].Cluster)).To(HaveField("Repairs", ConsistOf(And(
		HaveField("Outcome", v1alpha1.OutcomeApplied), HaveField("Writes", HaveEach(HaveField("State", v1alpha1.WriteMade)))))))
}
