package faults

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/fleet"
	"github.com/remora/remora/test/lab/labtest"
)

func TestAResetOfFleetsReleaseHeedsANewPauseAndOutlivesAKillAndARefusal(t *testing.T) {
	t.Parallel()
	g, s, ctx := NewWithT(t), labtest.Own(t, lab.Options{}), t.Context()
	cluster := s.Import(lab.ClusterOptions{})
	agent, err := fleet.Start(ctx, s.Lab, cluster, fleet.Options{Helm: true})
	s.Must(err)
	defer agent.Stop()

	var lagging sync.RWMutex
	var tries atomic.Int64
	lastWrite := make(chan struct{}, 1)
	manager := s.StartManagerWith(lab.ManagerOptions{
		Args: []string{"--allow=ResetFleetRelease", "--stuck-after=1s", "--verify-interval=1s"},
		Kubeconfig: proxy(t, s, func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
			if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/bundledeployments/") {
				switch tries.Add(1) {
				case 1:
					lastWrite <- struct{}{}
					<-ctx.Done()
					panic(http.ErrAbortHandler)
				case 2:
					r.Header.Set(authenticationv1.ImpersonateUserHeader, "without-rights")
				}
			}
			return holdWatch(w, r, &lagging)
		}),
	})
	status := func() (labtest.Status, error) { return labtest.ReadStatus(ctx, s.Lab, cluster) }
	pause := func(paused bool) {
		s.Must(s.Client.Patch(ctx, agent.Object(), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"paused":%t}}`, paused))))
	}
	s.WaitSettled(cluster)

	func() {
		lagging.Lock()
		defer lagging.Unlock()
		pause(true)
		s.Must(agent.Interrupt(ctx, fleet.History{4: "superseded", 5: "pending-upgrade"}))
		g.Eventually(status, "1m").Should(HaveField("Findings", ContainElement(HaveField("Action", v1alpha1.ResetFleetRelease))))
		g.Consistently(status, "1s").Should(HaveField("Repairs", BeEmpty()))
	}()

	// Once the revisions are gone, only the repair's record tells that the agent is still to be woken.
	pause(false)
	g.Eventually(lastWrite, "1m").Should(Receive())
	manager.Kill()
	s.Must(manager.Restart())
	g.Eventually(status, "1m").Should(And(
		HaveField("Findings", BeEmpty()), HaveField("Repairs", ConsistOf(HaveField("Outcome", v1alpha1.OutcomeConfirmed)))))
	g.Expect(agent.HelmError()).To(Succeed())
}
