package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/simchild"
)

func TestARecreateThatLostItsOptInDoesNotUndoALaterRemoval(t *testing.T) {
	t.Parallel()
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	fleet := rig.NewFleet(s.Lab, 0)
	defer fleet.Close()
	cuts := &cuts{}
	manager := s.StartManagerWith(lab.ManagerOptions{
		Kubeconfig: proxy(t, s, cuts.intercept), Args: []string{"--confirm-timeout=2s", "--allow=RecreateImmutable"},
	})
	members, err := fleet.Grow(ctx, 2, lab.ClusterOptions{Namespace: s.Namespace})
	s.Must(errors.Join(err, fleet.Settle(ctx, members)))
	defer rig.Freeze(members...)()
	for _, m := range members {
		c := cuts.add(m, damage{}, 2)
		s.Must(rebind(m))
		s.Must(rig.Until(ctx, []*rig.Member{m}, func(*rig.Member) error { return c.stoppedOrDone(ctx, s) }))
	}
	manager.Kill()
	cuts.lift()
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "cattle-admin-binding"}}
	s.Must(members[0].Sim.Delete(binding))

	s.StartManager("--verify-interval=1s")
	g.Eventually(labtest.ReadStatus, "1m").WithArguments(ctx, s.Lab, members[1].Cluster).
		Should(HaveField("Repairs", ConsistOf(HaveField("Outcome", v1alpha1.OutcomeSuperseded))))
	s.Must(members[1].Sim.Delete(binding))
	s.Must(fleet.WaitStatus(ctx, members, "PermissionsChanged", rig.Finds("PermissionsChanged")))
	for _, m := range members {
		g.Expect(m.Sim.Get("", binding.Name, binding)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	}
}

// cut counts the manager's writes for one cluster.
type cut struct {
	*rig.Member
	damage   damage
	position int

	mu     sync.Mutex
	writes int
	// lost is the first write that did not arrive.
	lost   string
	lifted bool
}

// pass aborts the request if the write comes too late.
func (c *cut) pass(write string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writes++; c.lifted || c.writes < c.position {
		return
	}
	if c.lost == "" {
		c.lost = write
	}
	panic(http.ErrAbortHandler)
}

func (c *cut) stoppedOrDone(ctx context.Context, s *labtest.Scenario) error {
	c.mu.Lock()
	stopped := c.lost != ""
	c.mu.Unlock()
	if stopped {
		return nil
	}
	status, err := labtest.ReadStatus(ctx, s.Lab, c.Cluster)
	if err == nil && (len(status.Repairs) == 0 || !rig.Settled(status.RancherImportStatus)) {
		return fmt.Errorf("the repair has neither ended nor come to write %d: %+v", c.position, status)
	}
	return err
}

// cuts finds a cut by the name of its Cluster or of its Rancher cluster.
type cuts struct{ byName sync.Map }

func (all *cuts) add(m *rig.Member, d damage, position int) *cut {
	c := &cut{Member: m, damage: d, position: position}
	all.byName.Store(m.Name, c)
	all.byName.Store(m.Rancher.ID, c)
	m.SetGate(func(r simchild.Request) {
		if r.IsWrite() {
			c.pass(r.Verb + " " + r.Resource)
		}
	})
	return c
}

func (all *cuts) lift() {
	for _, value := range all.byName.Range {
		c := value.(*cut)
		c.mu.Lock()
		c.lifted = true
		c.mu.Unlock()
	}
}

// intercept lets Events pass, since nothing reads them.
func (all *cuts) intercept(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
	path := strings.Split(strings.TrimSuffix(r.URL.Path, "/status"), "/")
	if c, ok := all.byName.Load(path[len(path)-1]); ok && r.Method != http.MethodGet {
		c.(*cut).pass(strings.ToLower(r.Method) + " " + path[len(path)-2])
	}
	return w
}
