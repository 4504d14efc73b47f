package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/fleet"
	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/lab/machine"
	"github.com/remora/remora/test/lab/rancher"
)

func TestF31_AnAgentWithRefusedCredentialsIsRedeployed(t *testing.T) {
	// Rancher's own clusters are not selected, and their Fleet agent is repaired all the same.
	x := withFleet(t, lab.ClusterOptions{Link: lab.RancherProvisioned, Selection: lab.NotSelected}, fleet.Options{})
	ctx := t.Context()

	x.step("nothing is written unless it is allowed", func() {
		x.Must(x.fleet.Break(ctx, fleet.ExpiredToken))
		manager := x.start()
		x.withheld("FleetRegistrationFailing", v1alpha1.HeldByPolicy, "rejects the token")
		x.WaitReady(x.c, "FleetRegistrationFailing")
		manager.Kill()
	})
	x.step("nor while the tunnel is down", func() {
		x.c.Rancher.Freeze(true)
		x.Must(x.c.Rancher.EditStatus(ctx, func(s *rancher.ClusterStatus) { s.Conditions = nil }))
		x.start(allowBoth)
		x.reportsOnly("FleetRegistrationFailing", "until Rancher's tunnel")
	})
	x.step("a lingering bootstrap Secret", func() {
		x.c.Rancher.Freeze(false)
		x.Expect(x.outcome(1)).To(Equal(v1alpha1.OutcomeConfirmed))
		x.Expect(x.writes()).To(Equal([]string{x.redeploy()}))
	})
	for i, tc := range []struct {
		fault  fleet.Fault
		reason v1alpha1.Reason
		words  string
	}{
		{fleet.Restored, "FleetAgentSilent", "rejects its credentials"},
		{fleet.Deleted, "FleetAgentMissing", "raise spec.redeployAgentGeneration"},
	} {
		x.step(string(tc.reason), func() {
			x.held(func() {
				x.Must(x.fleet.Break(ctx, tc.fault))
				x.finding(tc.reason, tc.words)
			})
			x.Expect(x.outcome(i + 2)).To(Equal(v1alpha1.OutcomeConfirmed))
			x.Expect(x.writes()).To(Equal([]string{x.redeploy()}))
			x.fleetHealthy()
		})
	}
	x.Expect(x.fleet.Deploys()).To(Equal(4))
	x.step("F61: Fleet's own error is passed on", func() {
		const conditions = `{"status":{"conditions":[{"type":"Imported","status":%q,"reason":%q,"message":%q}]}}`
		imported := func(status, reason, message string) {
			patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, conditions, status, reason, message))
			x.Must(x.Client.Status().Patch(ctx, x.fleet.Object(), patch))
		}
		imported("False", "Error", `Get "https://rancher.cattle-system/k8s/clusters/c-abc12/version?timeout=15s": `+
			"x509: certificate signed by unknown authority")
		x.finding("FleetConditionFailing", "signed by unknown authority")
		x.Must(x.fleet.Break(ctx, fleet.Deleted))
		x.Expect(x.reportsOnly("FleetAgentMissing", "Rancher's internal CA").Message).To(ContainSubstring("signed by unknown authority"))
		imported("True", "", "")
		x.Expect(x.outcome(4)).To(Equal(v1alpha1.OutcomeConfirmed))
		x.fleetHealthy()
	})
	x.step("silence while Rancher is down, and so still says Connected, is Rancher's fault", func() {
		x.c.Rancher.Freeze(true)
		x.Rancher.StopIngress()
		defer func() { x.Must(x.Rancher.StartIngress()) }()
		x.held(func() { // Rancher's last answer counts for some seconds.
			x.Must(x.fleet.Break(ctx, fleet.Restored))
			x.finding("RancherUnavailable", "The Fleet agent is silent")
		})
		x.WaitStatus(x.c, "a repair that waits for Rancher", func(s labtest.Status) bool {
			return slices.ContainsFunc(s.Findings, func(f v1alpha1.Finding) bool { return f.HeldBy == v1alpha1.HeldByOutage })
		})
		x.Expect(x.writes()).To(BeEmpty())
	})
}

func TestF32_A404IsTracedToTheAPIServerURL(t *testing.T) {
	const upstream = "the server could not find the requested resource (post clusterregistrations.meta.k8s.io)"
	x := withFleet(t, lab.ClusterOptions{}, fleet.Options{})
	ctx := t.Context()
	x.Expect(x.fleet.PostToDecoy(ctx)).To(MatchError(upstream))
	manager := x.start(allowBoth)

	x.step("the URL that Fleet has is not deployed again", func() {
		x.Must(x.fleet.Break(ctx, fleet.Misrouted))
		f := x.reportsOnly("FleetRegistrationFailing", upstream)
		x.Expect(f.Message).To(And(ContainSubstring(x.Rancher.URL()+" answers 404"), ContainSubstring("no such CRD")))
	})
	x.step("a stale URL is", func() {
		x.held(func() {
			x.Must(x.fleet.Break(ctx, fleet.StaleURL))
			x.Expect(x.finding("FleetRegistrationFailing", "is stale").Message).
				To(And(ContainSubstring(x.fleet.DecoyURL()), ContainSubstring(x.Rancher.URL())))
		})
		x.Expect(x.outcome(1)).To(Equal(v1alpha1.OutcomeConfirmed))
		x.Expect(x.writes()).To(Equal([]string{x.redeploy()}))
	})
	x.step("a new agent that never checks in confirms nothing, and is not redeployed again", func() {
		manager.Kill()
		x.Must(x.fleet.Break(ctx, fleet.StaleURL))
		x.fleet.Freeze(true)
		x.start(allowBoth, "--stuck-after=2s", "--confirm-timeout=3s")
		x.Expect(x.outcome(2)).To(Equal(v1alpha1.OutcomeFailed))
		x.Expect(x.writes()).To(Equal([]string{x.redeploy()}))
	})
	x.Expect(x.fleet.Strangers()).To(BeZero())
	x.Expect(manager.Log()).NotTo(ContainSubstring(x.fleet.Token()))
}

func TestF33_TheAddonProvidersAgentGetsNoRival(t *testing.T) {
	s := labtest.Own(t, realCRDs())
	x := about(t, s, s.Import(lab.ClusterOptions{
		Rancher: rancher.ClusterOptions{Annotations: map[string]string{"provisioning.cattle.io/externally-managed": "true"}},
	}))
	ctx := t.Context()
	x.start(allowBoth)

	x.step("no Fleet Cluster is no fault, and costs the child nothing", func() {
		x.condition(v1alpha1.FleetAgentHealthyCondition, metav1.ConditionTrue, "NotApplicable")
		x.Expect(x.child.Requests(lab.RemoraUser)).NotTo(ContainElement(HaveField("URI", ContainSubstring("fleet"))))
	})
	x.step("its agent is found in its own namespace, and redeployed through its own Fleet Cluster", func() {
		x.held(func() {
			x.fleet = x.startFleet(fleet.Options{Addon: true, Name: "capi-" + x.c.Name, AgentNamespace: "fleet-addon-agent", StatefulSet: true})
			x.fleetHealthy()
			x.Must(x.fleet.Break(ctx, fleet.Deleted))
			x.finding("FleetAgentMissing", "fleet-addon-agent")
		})
		x.Expect(x.outcome(1)).To(Equal(v1alpha1.OutcomeConfirmed))
		x.Expect(x.writes()).To(Equal([]string{x.redeploy()}))
	})
	x.step("a namespace that the child made up stays out of the remedies", func() {
		x.fleet.Freeze(true)
		x.patch(x.Client, x.fleet.Object(), `{"spec":{"agentNamespace":null}}`)
		x.Must(x.Client.Status().Patch(ctx, x.fleet.Object(),
			client.RawPatch(types.MergePatchType, []byte(`{"status":{"agent":{"namespace":"x; echo made-up"}}}`))))
		f := x.reportsOnly("CheckIncomplete", "not the name of a namespace")
		x.Expect(f.Message + f.Remedy).NotTo(ContainSubstring("made-up"))
		x.patch(x.Client, x.fleet.Object(), `{"spec":{"agentNamespace":%q}}`, x.fleet.Namespace)
		x.fleet.Freeze(false)
		x.fleetHealthy()
	})
	x.step("two owners are a warning and stop repairs, once their agents share a namespace", func() {
		x.held(func() {
			ranchers := x.startFleet(fleet.Options{})
			x.Must(x.fleet.Break(ctx, fleet.Deleted))
			x.WaitStatus(x.c, "a redeploy that no conflict stops", func(s labtest.Status) bool {
				return s.Finding("FleetAgentMissing").Action == v1alpha1.RedeployFleetAgent
			})
			x.patch(x.Client, ranchers.Object(), `{"spec":{"agentNamespace":%q}}`, x.fleet.Namespace)
			x.Expect(x.finding("FleetOwnerConflict", "Rancher's").Severity).To(Equal(v1alpha1.SeverityWarning))
		})
		x.withheld("FleetAgentMissing", v1alpha1.HeldByFinding, "FleetOwnerConflict")
	})
}

func TestFleetIsLeftAloneWhereTheClusterIsNotOurs(t *testing.T) {
	x := withFleet(t, lab.ClusterOptions{Selection: lab.NotSelected}, fleet.Options{})
	ctx := t.Context()
	x.Must(x.fleet.Break(ctx, fleet.Deleted))
	manager := x.start(allowBoth)

	x.step("not selected", func() { x.withheld("FleetAgentMissing", v1alpha1.HeldBySelection, "not selected") })
	x.step("the child hosts a Rancher", func() {
		service := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: rancher.AgentNamespace, Name: "rancher"},
			Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 443}}},
		}
		x.Must(x.c.Child.Client.Create(ctx, service))
		x.patch(x.Client, x.c.Object(), `{"metadata":{"labels":{%q:"true"}}}`, lab.AutoImportLabel)
		x.withheld("FleetAgentMissing", v1alpha1.HeldByOwner, "its own Rancher")
		manager.Kill()
		x.Must(x.c.Child.Client.Delete(ctx, service))
	})
	x.step("the cluster agent points elsewhere, although Rancher still says Connected", func() {
		x.c.Rancher.Freeze(true)
		x.Must(x.c.Child.EditAgent(ctx, lab.SetEnv("CATTLE_SERVER", "https://other.example.com")))
		manager = x.start(allowBoth)
		x.withheld("FleetAgentMissing", v1alpha1.HeldByIdentity, "while ServerURLMismatch stands")
		manager.Kill()
		x.Must(x.c.Child.EditAgent(ctx, lab.SetEnv("CATTLE_SERVER", x.Rancher.URL())))
		x.c.Rancher.Freeze(false)
		x.Must(x.c.WaitHealthy(ctx))
	})
	x.step("a tenant's Cluster in the workspace is not given Rancher's Fleet Cluster for the name of its Secret", func() {
		x.Must(x.c.Annotate(ctx, v1alpha1.HoldAnnotation, "only the tenant's is looked at"))
		tenant := about(t, x.Scenario, x.Import(lab.ClusterOptions{Namespace: x.fleet.Key.Namespace, Name: "tenant"}))
		x.patch(x.Client, x.fleet.Object(), `{"spec":{"kubeConfigSecret":"tenant-kubeconfig"}}`)
		x.start(allowBoth)
		tenant.condition(v1alpha1.FleetAgentHealthyCondition, metav1.ConditionTrue, "NotApplicable")
		x.Expect(x.writes()).To(BeEmpty())
	})
}

func TestTheCommandLineRepairsFleetOnAClusterThatClusterAPIDoesNotOwn(t *testing.T) {
	x := withFleet(t, lab.ClusterOptions{Link: lab.Unlinked, Selection: lab.NotSelected}, fleet.Options{})
	x.Must(x.fleet.Break(t.Context(), fleet.Deleted))
	kubeconfig, err := x.c.Child.Server.KubeconfigFile(x.c.Child.Server.CertConfig(lab.RemoraUser, kube.Masters))
	x.Must(err)
	result := x.Remora("repair", "--rancher-cluster", x.c.Rancher.ID, "--child-kubeconfig", kubeconfig, "--yes", allowBoth)
	x.Expect(result.ExitCode).To(BeZero(), result.Stdout+result.Stderr)
	x.Expect(x.writes()).To(Equal([]string{x.redeploy()}))
	x.Expect(x.fleet.Deploys()).To(Equal(2))
}

func TestCheckInsAndMachineChurnStartNoPass(t *testing.T) {
	x := withFleet(t, lab.ClusterOptions{}, fleet.Options{})
	ctx := t.Context()
	x.Must(machine.Add(ctx, x.Lab, x.c, machine.Options{Name: "worker"}))
	x.Must(machine.Join(ctx, x.Lab, x.c, "worker"))
	x.start("--verify-interval=1h", "--stuck-after=1h")
	x.fleetHealthy()

	// Passes that the start has queued may still come, so a quiet stretch is looked for.
	x.Eventually(func(g Gomega) {
		x.mark()
		versions := map[string]bool{}
		for i := 0; len(versions) < 3; i++ {
			x.Must(machine.PatchStatus(ctx, x.Lab, x.c, "worker", fmt.Sprintf(`{"observedGeneration":%d}`, i+1)))
			cluster := x.fleet.Object()
			x.Must(x.Client.Get(ctx, client.ObjectKeyFromObject(cluster), cluster))
			versions[cluster.GetResourceVersion()] = true
			time.Sleep(200 * time.Millisecond)
		}
		g.Expect(x.child.Requests(lab.RemoraUser)).To(BeEmpty())
		g.Expect(x.management.Writes(x.user)).To(BeEmpty())
	}, "1m").Should(Succeed())

	x.step("a pass costs the child two requests, and the management cluster none", func() {
		x.Must(x.c.Annotate(ctx, "example.com/nudge", "1"))
		aboutFleet := func(requests []kube.Request, err error) []kube.Request {
			x.Must(err)
			// Rancher keeps the token for a request to the cluster in Fleet's workspace.
			return slices.DeleteFunc(requests, func(r kube.Request) bool {
				return r.Verb == "watch" || !strings.Contains(r.URI, "fleet") || strings.HasSuffix(r.Name, "-kubeconfig")
			})
		}
		x.Eventually(func() []kube.Request { return aboutFleet(x.child.Requests(lab.RemoraUser)) }, "1m").Should(ConsistOf(
			HaveField("Resource", "deployments"), HaveField("URI", ContainSubstring("name%3D"+x.fleet.Release))))
		x.Expect(aboutFleet(x.management.Requests(x.user))).To(BeEmpty())
	})
}

func TestAManagementClusterWithoutFleetIsNoFault(t *testing.T) {
	s := labtest.Own(t, lab.Options{V1Beta1Only: true, Without: []lab.Part{lab.Fleet}})
	x := about(t, s, s.Import(lab.ClusterOptions{}))
	x.start()
	status := x.condition(v1alpha1.FleetAgentHealthyCondition, metav1.ConditionTrue, "NotApplicable")
	x.Expect(status.Condition(v1alpha1.MachinesJoinedCondition).Reason).To(Equal("NotApplicable"))
	x.Expect(status.Findings).To(BeEmpty())
}
