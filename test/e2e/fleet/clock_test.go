package fleet

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/fleet"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/simchild"
	"github.com/remora/remora/test/upstream"
)

func TestAFreshInstallOnASlowClockGetsNoWrite(t *testing.T) {
	const skew = -15 * time.Minute
	s := labtest.Own(t, realCRDs())
	child, simulated := s.Simulate(simchild.Options{ExternalKubelet: true, Skew: skew})
	x := about(t, s, s.Import(lab.ClusterOptions{Child: child}))
	x.fleet = x.startFleet(fleet.Options{Skew: skew})
	x.Must(x.fleet.CreateBundle(t.Context()))
	revision := upstream.HelmRevision(x.fleet.Namespace, x.fleet.Release, 1, "pending-install")
	x.Must(child.Client.Create(t.Context(), revision))
	x.Expect(time.Since(revision.CreationTimestamp.Time)).To(BeNumerically(">=", -skew))
	stored := func() error { return simulated.Get(revision.Namespace, revision.Name, &corev1.Secret{}) }

	manager := x.start(allowBoth, "--stuck-after=10m")
	x.fleetHealthy()
	x.Expect(x.WaitReady(x.c, "Healthy").Repairs).To(BeEmpty())
	x.Expect(x.writes()).To(BeEmpty())
	x.Expect(stored()).To(Succeed())

	x.step("once it is old by that clock, it is reset", func() {
		manager.Kill()
		x.start(allowBoth)
		x.Eventually(stored, "1m").ShouldNot(Succeed())
	})
}
