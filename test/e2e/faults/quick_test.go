package faults

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/lab/rancher"
)

func TestAQuickPassReadsLittleAndNoRepairRestsOnIt(t *testing.T) {
	t.Parallel()
	g, s, ctx := NewWithT(t), labtest.Own(t, lab.Options{}), t.Context()
	fleet := rig.NewFleet(s.Lab, 0)
	defer fleet.Close()
	members, err := fleet.Grow(ctx, 1, lab.ClusterOptions{})
	s.Must(err)
	m := members[0]
	var liveReads atomic.Int32
	manager, err := fleet.Start(ctx, lab.ManagerOptions{Args: []string{"--verify-interval=1s"}, Kubeconfig: proxy(t, s, func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if strings.Contains(r.URL.Path, "/rancherimports/") || strings.Contains(r.URL.Path, "/secrets/crt-token-") {
			liveReads.Add(1)
		}
		return w
	})})
	s.Must(err)
	defer manager.Kill()
	s.Must(errors.Join(fleet.Settle(ctx, members), rig.Until(ctx, members, rig.FullyWatched)))

	// readOfTwoPasses lists the resources of which single objects are read.
	readOfTwoPasses := func() (resources []string) {
		rig.Reset(m)
		m.Sim.ResetRequests()
		liveReads.Store(0)
		g.Eventually(func() int { return m.Activity().Looks }, "1m").Should(BeNumerically(">", 2))
		for r := range m.Sim.Requests() {
			if r.Verb == "get" && r.Name != metav1.NamespaceSystem {
				resources = append(resources, r.Resource)
			}
		}
		slices.Sort(resources)
		return slices.Compact(resources)
	}
	g.Eventually(readOfTwoPasses, "1m").Should(Equal([]string{"deployments", "validatingwebhookconfigurations"}))
	g.Expect(liveReads.Load()).To(BeZero())

	// With deaf watches, only the read of the Deployment shows damage. The repair must see the rest too.
	defer rig.Freeze(m)()
	m.Sim.DeafenWatches()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: rancher.AgentNamespace, Name: "cattle"}}
	s.Must(errors.Join(m.Sim.Delete(account), m.DeleteAgent(), rig.Until(ctx, members, rig.Restored)))
	g.Expect(m.Sim.Get(account.Namespace, account.Name, account)).To(Succeed())
	s.Must(fleet.Settle(ctx, members))
	g.Expect(readOfTwoPasses()).To(ContainElements("serviceaccounts", "clusterroles", "secrets"), "watches that missed a change vouch for nothing")
	s.Must(manager.Race())
}
