package restore

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/rancher"
)

func TestTurtlesRecreatesTheAgentBeforeRemoraLooks(t *testing.T) {
	x := imported(t)
	x.wipe()
	x.must(x.Rancher.CreateObjects(x.ctx))
	x.awaitDisconnect()
	x.start()

	x.Expect(x.repairs(patchAgent, askRedeploy).Repairs).To(ConsistOf(
		confirmed(v1alpha1.CorrectAgent, "FeaturesMissing"), confirmed(v1alpha1.RequestRancherRedeploy, "RedeployPending")))
	x.Expect(lab.Env(x.agent(), features)).To(Equal(generic215))
	x.Expect(string(x.credentials().Data["token"])).To(Equal(x.Rancher.Token(rancher.SystemToken)))
}

func TestTurtlesRecreatesTheAgentBetweenTheReadAndTheCreate(t *testing.T) {
	x := imported(t)
	web := relayToRancher(x)
	x.Rancher.Freeze(true) // While Rancher says Connected, Remora's first request to it is the download.
	x.wipe()
	resume := web.pause()
	x.start("--rancher-url=https://" + web.address)

	x.Eventually(web.connections.Load).Should(BeNumerically(">", 0))
	x.must(x.Rancher.CreateObjects(x.ctx))
	resume()
	x.Eventually(x.writes).Should(ContainElement(patchAgent))
	x.Rancher.Freeze(false)

	lost := func(write string) string { return refused(write, http.StatusConflict) }
	status := x.repairs(lost(createNamespace), lost(createAccount), lost(createService), createSecret, lost(createAgent), patchAgent, askRedeploy)
	x.Expect(status.RepairsBy(v1alpha1.CorrectAgent)).To(BeEmpty(), "the patch is part of the same repair")
	x.Expect(status.Repairs).To(HaveEach(HaveField("Outcome", v1alpha1.OutcomeConfirmed)))
	x.Expect(x.Rancher.Deploys()).To(Equal(2))
}

func TestWhoeverWinsTheRaceWithTurtlesTheAgentConnects(t *testing.T) {
	x := watched(t)
	t.Cleanup(x.StartRival(x.ctx, 50*time.Millisecond))
	for range 3 {
		deploys := x.Rancher.Deploys()
		x.remove(x.agent())

		x.Eventually(x.writes).Should(ContainElement(BeElementOf(createAgent, patchAgent)))
		x.quiet()
		x.Expect(lab.Env(x.agent(), features)).To(Equal(generic215))
		x.Expect(x.Rancher.Deploys()).To(BeNumerically("<=", deploys+1))
		x.mark()
		x.writesNothing()
	}
}
