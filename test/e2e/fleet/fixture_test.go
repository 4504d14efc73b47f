// Package fleet tests the Fleet agent's and the machines' checks and repairs, with the real manager.
package fleet

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/fleet"
	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

const allowBoth = "--allow=ResetFleetRelease,RedeployFleetAgent"

// realCRDs uses Fleet's own schemas where they are at hand.
func realCRDs() lab.Options {
	const dir = "../../../../shared/upstream/crds"
	if _, err := os.Stat(dir); err != nil {
		return lab.Options{}
	}
	return lab.Options{RealCRDs: dir}
}

// subject is one cluster under test.
type subject struct {
	*WithT
	*labtest.Scenario

	t     *testing.T
	c     *lab.Cluster
	fleet *fleet.Fleet
	// user is the manager in the management cluster's audit log.
	user              string
	child, management kube.Mark
}

func about(t *testing.T, s *labtest.Scenario, c *lab.Cluster) *subject {
	x := &subject{WithT: NewWithT(t), Scenario: s, t: t, c: c, user: s.User()}
	x.mark()
	return x
}

func withFleet(t *testing.T, cluster lab.ClusterOptions, options fleet.Options) *subject {
	s := labtest.Own(t, realCRDs())
	x := about(t, s, s.Import(cluster))
	x.fleet = x.startFleet(options)
	return x
}

func (x *subject) startFleet(options fleet.Options) *fleet.Fleet {
	x.t.Helper()
	f, err := fleet.Start(x.t.Context(), x.Lab, x.c, options)
	x.Must(err)
	x.t.Cleanup(f.Stop)
	return f
}

// start runs a manager with the shipped ClusterRole and no more. Nothing watches Fleet's objects
// in a child, so it looks every second.
func (x *subject) start(args ...string) *lab.Manager {
	x.t.Helper()
	const namespace, name = "remora-system", "remora-manager"
	path, err := x.ShippedRBACKubeconfig(x.t.Context(), namespace, name)
	x.Must(err)
	x.user = kube.ServiceAccountUser(namespace, name)
	return x.StartManagerWith(lab.ManagerOptions{
		Kubeconfig: path, Args: append([]string{"--stuck-after=1s", "--verify-interval=1s"}, args...),
	})
}

// step runs one of several steps on the same cluster, with fresh marks. A failure ends the test.
func (x *subject) step(name string, do func()) {
	x.t.Helper()
	x.t.Log(name)
	x.mark()
	do()
}

func (x *subject) mark() {
	x.management = x.Management.Mark()
	if x.c.Child != nil && x.c.Child.Server != nil {
		x.child = x.c.Child.Server.Mark()
	}
}

// writes lists what Remora has written since the mark, but for its own status and events.
func (x *subject) writes() (lines []string) {
	x.t.Helper()
	requests, err := x.management.Writes(x.user)
	x.Must(err)
	if x.c.Child != nil && x.c.Child.Server != nil {
		inChild, err := x.child.Writes(lab.RemoraUser)
		x.Must(err)
		requests = append(inChild, requests...)
	}
	for _, r := range requests {
		// A conflict wrote nothing: Fleet's agent wrote first, and Remora looks again.
		if r.Resource != "rancherimports" && r.Resource != "events" && r.Code != 409 {
			lines = append(lines, fmt.Sprintf("%s %s/%s", r.Verb, r.Resource, r.Name))
		}
	}
	return lines
}

func (x *subject) patch(c client.Client, obj client.Object, format string, args ...any) {
	x.t.Helper()
	x.Must(c.Patch(x.t.Context(), obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

// held keeps repairs back while a fault is set up and looked at.
func (x *subject) held(do func()) {
	x.t.Helper()
	x.Must(x.c.Annotate(x.t.Context(), v1alpha1.HoldAnnotation, "looking"))
	do()
	x.Expect(x.writes()).To(BeEmpty())
	x.patch(x.Client, x.c.Object(), `{"metadata":{"annotations":{%q:null}}}`, v1alpha1.HoldAnnotation)
}

// finding waits for one with that reason, whose message or remedy has the words.
func (x *subject) finding(reason v1alpha1.Reason, words string) (found v1alpha1.Finding) {
	x.t.Helper()
	x.WaitStatus(x.c, fmt.Sprintf("%s saying %q", reason, words), func(s labtest.Status) bool {
		return slices.ContainsFunc(s.Findings, func(f v1alpha1.Finding) bool {
			found = f
			return f.Reason == reason && strings.Contains(f.Message+" "+f.Remedy, words)
		})
	})
	return found
}

// reportsOnly waits for a finding that has no action, and sees that nothing was written.
func (x *subject) reportsOnly(reason v1alpha1.Reason, words string) v1alpha1.Finding {
	x.t.Helper()
	f := x.finding(reason, words)
	x.Expect(f.Action).To(BeEmpty())
	x.Expect(x.writes()).To(BeEmpty())
	return f
}

// withheld waits for a finding whose action may not run, and sees that nothing was written.
func (x *subject) withheld(reason v1alpha1.Reason, by v1alpha1.Hold, words string) {
	x.t.Helper()
	// The first verdict may come before Rancher says Connected, and then has no action to hold.
	x.Eventually(func() v1alpha1.Hold { return x.finding(reason, words).HeldBy }, time.Minute).Should(Equal(by))
	x.Expect(x.writes()).To(BeEmpty())
}

func (x *subject) condition(conditionType string, status metav1.ConditionStatus, reason string) labtest.Status {
	x.t.Helper()
	return x.WaitStatus(x.c, conditionType+" with reason "+reason, func(s labtest.Status) bool {
		return s.Condition(conditionType).Status == status && s.Condition(conditionType).Reason == reason
	})
}

func (x *subject) fleetHealthy() {
	x.t.Helper()
	x.condition(v1alpha1.FleetAgentHealthyCondition, metav1.ConditionTrue, "Healthy")
}

// outcome waits until the nth repair, counted from 1, has ended, and returns how.
func (x *subject) outcome(n int) v1alpha1.Outcome {
	x.t.Helper()
	status := x.WaitStatus(x.c, fmt.Sprintf("the end of repair %d", n), func(s labtest.Status) bool {
		return len(s.Repairs) >= n && !s.Repairs[n-1].Open()
	})
	x.Expect(status.Repairs).To(HaveLen(n))
	return status.Repairs[n-1].Outcome
}

func (x *subject) redeploy() string { return "patch clusters/" + x.fleet.Key.Name }
