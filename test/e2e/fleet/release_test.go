package fleet

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/fleet"
	"github.com/remora/remora/test/upstream"
)

func TestF30_AStuckReleaseIsResetAndRealHelmSucceeds(t *testing.T) {
	const release = "fleet-agent-production-eu-central-1-payments-pl-d5320"
	x := withFleet(t, lab.ClusterOptions{},
		fleet.Options{Helm: true, Name: "production-eu-central-1-payments-platform-blue", Release: release})
	ctx, child := t.Context(), x.c.Child.Client
	x.Expect(x.fleet.HelmError()).To(Succeed())
	other := upstream.HelmRevision(x.fleet.Namespace, "fleet-agent-other", 1, "pending-install")
	x.Must(child.Create(ctx, other))
	workloads := func() (uids []types.UID) {
		var pods corev1.PodList
		workload := x.fleet.Workload()
		x.Must(child.Get(ctx, client.ObjectKeyFromObject(workload), workload))
		x.Must(child.List(ctx, &pods, client.InNamespace(x.fleet.Namespace)))
		for _, pod := range pods.Items {
			uids = append(uids, pod.UID)
		}
		return append(uids, workload.GetUID())
	}
	x.Eventually(workloads, "1m").Should(HaveLen(2))
	before := workloads()
	manager := x.start(allowBoth)
	x.fleetHealthy()

	const nameInUse = `cannot re-?use a name that is still in use`
	for i, tc := range []struct {
		name     string
		history  fleet.History
		helmSays string
		deleted  []int
	}{
		{"pending with none deployed", fleet.History{4: "superseded", 5: "pending-upgrade"}, nameInUse, []int{4, 5}},
		{"one superseded revision", fleet.History{7: "superseded"}, nameInUse, []int{7}},
		{"pending with nothing to roll back to", fleet.History{1: "deployed", 3: "pending-upgrade"}, "release has no 2 version", []int{3}},
	} {
		x.step(tc.name, func() {
			x.held(func() {
				x.Must(x.fleet.Interrupt(ctx, tc.history))
				x.Expect(x.fleet.HelmError()).To(MatchError(MatchRegexp(tc.helmSays)))
				x.Expect(x.finding("FleetReleaseStuck", release).Message).To(MatchRegexp(tc.helmSays))
			})
			x.Expect(x.outcome(i + 1)).To(Equal(v1alpha1.OutcomeConfirmed))
			x.Expect(x.fleet.HelmError()).To(Succeed())
			var want []string
			for _, n := range tc.deleted {
				want = append(want, fmt.Sprintf("delete secrets/sh.helm.release.v1.%s.v%d", release, n))
			}
			x.Expect(x.writes()).To(Equal(append(want, "patch bundledeployments/"+x.fleet.Bundle().GetName())))
			x.fleetHealthy()
		})
	}
	x.step("Fleet rolls back by itself what it can", func() {
		manager.Kill() // It would see the history half made.
		x.Must(x.fleet.Interrupt(ctx, fleet.History{1: "deployed", 2: "pending-upgrade"}))
		x.Expect(x.fleet.HelmError()).To(Succeed())
	})
	x.step("a history that is minutes old is no fault, and a redeploy does not clear it", func() {
		x.Must(x.fleet.Interrupt(ctx, fleet.History{1: "deployed", 3: "pending-upgrade"}))
		result := x.Remora("repair", x.c.Name, "-n", x.c.Namespace, "--yes", allowBoth)
		x.Expect(result.ExitCode).To(BeZero(), result.Stdout+result.Stderr)
		x.Expect(x.writes()).To(BeEmpty())
		x.Expect(workloads()).To(Equal(before))
		x.Must(child.Get(ctx, client.ObjectKeyFromObject(other), other))

		x.patch(x.Client, x.fleet.Object(), `{"spec":{"redeployAgentGeneration":1}}`)
		x.Eventually(x.fleet.Deploys, "1m").Should(Equal(2))
		x.Expect(x.fleet.HelmError()).To(HaveOccurred())
	})
	x.step("a history that looks right confirms nothing until the agent has deployed", func() {
		x.fleet.Freeze(true)
		x.start(allowBoth, "--confirm-timeout=2s")
		x.Expect(x.outcome(4)).To(Equal(v1alpha1.OutcomeFailed))
		x.Expect(x.writes()).To(HaveLen(2))
	})
}
