package faults

import (
	"errors"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/simchild"
)

func TestARepairThatARivalMadeFirstIsNotClaimed(t *testing.T) {
	t.Parallel()
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	fleet := rig.NewFleet(s.Lab, 0)
	defer fleet.Close()
	s.StartManager("--confirm-after=0s")
	members, err := fleet.Grow(ctx, 1, lab.ClusterOptions{Namespace: s.Namespace})
	s.Must(errors.Join(err, fleet.Settle(ctx, members)))

	m, rival := members[0], make(chan error, 1)
	repair := sync.OnceFunc(func() { rival <- m.EditAgent(lab.SetEnv("CATTLE_FEATURES", m.Rancher.DesiredFeatures())) })
	m.SetGate(func(r simchild.Request) {
		if r.IsWrite() {
			repair()
		}
	})
	s.Must(m.EditAgent(lab.UnsetEnv("CATTLE_FEATURES")))
	g.Eventually(rival, time.Minute).Should(Receive(Succeed()))

	s.Must(fleet.Settle(ctx, members))
	g.Expect(labtest.ReadStatus(ctx, s.Lab, m.Cluster)).To(HaveField("Repairs", BeEmpty()))
	g.Expect(m.Activity()).To(And(HaveField("Writes", 1), HaveField("Rollouts", 0)))
}
