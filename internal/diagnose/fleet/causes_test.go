package fleet

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/read"
)

func crashing(container string, init bool) edit {
	return func(s *Snapshot) {
		statuses := []corev1.ContainerStatus{{
			Name: container, RestartCount: 7,
			State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}},
		}}
		status := corev1.PodStatus{ContainerStatuses: statuses}
		if init {
			status = corev1.PodStatus{InitContainerStatuses: statuses}
		}
		s.Pods = read.Found(&corev1.PodList{Items: []corev1.Pod{{Status: status}}})
	}
}

func besideBadSidecar(s *Snapshot) {
	crashing("istio-proxy", true)(s)
	pods, _ := s.Pods.Found()
	pods.Items[0].Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: AgentName, Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
	}}
}

func said(findings []finding.Finding) (reasons, words string) {
	for _, f := range findings {
		reasons += fmt.Sprintf("%s/%s ", f.Reason, f.Action)
		words += strings.Join(append([]string{string(f.Severity), f.Message, f.Remedy}, f.Evidence...), " ")
	}
	return strings.TrimSpace(reasons), words
}

const lostBootstrap = `Failed to register agent: re-registration failed: looking up secret cattle-fleet-system/fleet-agent-bootstrap: ` +
	`secrets "fleet-agent-bootstrap" not found`

// A row named F.. is that case from the field.
func TestEachCauseRestsOnItsEvidence(t *testing.T) {
	const redeploy = "FleetRegistrationFailing/RedeployFleetAgent"
	justMade := workloadIs(func(w *Workload) { w.Created = ago(time.Minute).Time })
	for name, tc := range map[string]struct {
		s                 *Snapshot
		want, says, never string
	}{
		"F47 a crash after a check-in": {healthy(crashing(AgentName, false),
			logs("Error: environment variable CATTLE_ELECTION_LEASE_DURATION not set", "Usage:")),
			"FleetAgentNotRunning/", "keeps crashing.*CATTLE_ELECTION_LEASE_DURATION", "Usage"},
		"F48 an init container's": {healthy(seen(85*time.Minute), crashing("fleet-agent-register", true),
			logs("panic: leaseDuration must be greater than renewDeadline")),
			"FleetAgentNotRunning/ FleetAgentSilent/", "init container fleet-agent-register keeps crashing: it panics.*leaseDuration",
			"no running pod"},
		"a sidecar stops no bundle": {healthy(besideBadSidecar), "FleetAgentNotRunning/", "^Warning.*container istio-proxy", "no bundle"},
		"but holds a redeploy": {healthy(unregistered, besideBadSidecar, logs(lostBootstrap)), "FleetRegistrationFailing/",
			"redeploy waits, since container istio-proxy", "would change nothing"},
		"F49 at a single look": {
			healthy(unregistered, justMade, logs(lostBootstrap)), "FleetRegistrationFailing/", "^Warning.*cannot register.*not found",
			"would change nothing",
		},
		"an exit for a rejected token is a case for a redeploy": {
			healthy(unregistered, crashing(AgentName, false), logs("Failed to register agent: Unauthorized")), redeploy,
			"rejects the token", "would change nothing",
		},
		"but not if it is the child that rejects it": {healthy(unregistered,
			logs("Failed to register agent: looking up secret cattle-fleet-system/fleet-agent: Unauthorized")),
			"FleetRegistrationFailing/", "own cluster's API server", "rejects the token in Secret"},
		"a timeout inside the child is not Rancher's": {healthy(seen(time.Hour), logs(`E0101 12:00:00 leaderelection.go:436] error `+
			`retrieving resource lock: Get "https://10.43.0.1:443/apis/coordination.k8s.io/v1/leases": `+
			`dial tcp 10.43.0.1:443: i/o timeout`)),
			"FleetAgentSilent/", "own cluster's API server", serverURL},
		"a wait for credentials that it may not read": {healthy(unregistered, registration("ours", time.Minute),
			logs(`level=info msg="Waiting for secret 'a/b' on management cluster for request 'c/d': `+
				`secrets \"b\" is forbidden: User \"x\" cannot get resource \"secrets\": RBAC: `+
				`role.rbac.authorization.k8s.io \"import-token-web-creds\" not found"`)), redeploy,
			"Role of its import token.*import-token-web-creds", "would change nothing"},
		"an error that a check-in followed is over": {healthy(seen(time.Hour),
			logs(`time="2025-12-20T08:00:00Z" level=error msg="Failed to register agent: Unauthorized"`,
				`E1231 23:00:00.000001 1 reflector.go:1] failed to list *v1alpha1.BundleDeployment:`, "Unauthorized")), "FleetAgentSilent/",
			"next check-in", "rejects"},
		"one after it is not": {healthy(seen(time.Hour), logs(`{"level":"error","ts":"2026-01-01T10:00:00Z","msg":"no such host"}`,
			`E0101 11:30:00.000001 1 reflector.go:1] failed to list *v1alpha1.BundleDeployment: Unauthorized`)),
			"FleetAgentSilent/RedeployFleetAgent", "rejects its credentials", "no such host"},
		"an error that a registration followed is over": {
			healthy(seen(time.Hour), logs(lostBootstrap, `{"level":"info","msg":"successfully registered with upstream cluster"}`)),
			"FleetAgentSilent/", "it is registered.*next check-in", "no working credentials",
		},
		"its Lease is in the child": {healthy(seen(time.Hour), logs(`E0101 11:30:00.000001 1 leaderelection.go:436] error retrieving `+
			`resource lock cattle-fleet-system/fleet-agent: Unauthorized`)),
			"FleetAgentSilent/", "own cluster's API server", "management cluster rejects"},
		"a bundle's error is not why it is silent": {healthy(seen(time.Hour), logs(`{"level":"error","msg":"Reconciler `+
			`error","error":"failed deploying bundle: failed calling webhook \"policy.example.com\": EOF"}`,
			`{"level":"error","msg":"Reconciler error","error":"failed to pull the chart: 401 Unauthorized"}`)), "FleetAgentSilent/",
			"not known whether.*pull the chart", "would change nothing|rejects"},
		"a log that is not given says why": {healthy(seen(time.Hour), func(s *Snapshot) {
			s.LogErr = apierrors.NewServiceUnavailable("no agent available")
		}),
			"FleetAgentSilent/", "Reading its log.*no agent available", "would change nothing"},
		"an unknown error is shown, and no cure denied": {
			healthy(unregistered, logs(`level=error msg="Failed to register agent: the flux capacitor is full"`)), redeploy,
			"not known whether.*flux capacitor", "would change nothing",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			findings, _ := Decide(tc.s, noon)
			reasons, words := said(findings)
			g.Expect(reasons).To(Equal(tc.want))
			g.Expect(words).To(And(MatchRegexp(tc.says), Not(MatchRegexp(tc.never))))
		})
	}
}

func TestF49AWorkloadThatKeepsBeingReplacedGetsItsTimeOnce(t *testing.T) {
	g, s := NewWithT(t), healthy(unregistered)
	look := func(after time.Duration) (reasons, words string) {
		now := noon.Add(after)
		workloadIs(func(w *Workload) { w.Created = now })(s)
		findings, _ := Decide(s, now)
		s.Learn(&s.Memory.Memory, now)
		return said(findings)
	}
	for _, minutes := range []time.Duration{0, 4, 8} {
		reasons, _ := look(minutes * time.Minute)
		g.Expect(reasons).To(BeEmpty())
	}
	reasons, words := look(12 * time.Minute)
	g.Expect(reasons).To(Equal("FleetRegistrationFailing/"))
	g.Expect(words).To(MatchRegexp("^Error.*made anew 4 times in the last hour"))

	seen(-13 * time.Minute)(s)
	look(13 * time.Minute)
	g.Expect(s.Memory.Recurrences).To(BeEmpty(), "a check-in ends it")
}

func TestAFailedReadOfEventsIsReported(t *testing.T) {
	findings := Check(healthy(func(s *Snapshot) { s.EventsErr = errUnread }), noon).Findings
	NewWithT(t).Expect(findings).To(ConsistOf(HaveField("Reason", finding.CheckIncomplete.Reason)))
}

func TestAnUndecidedCheckSaysWhy(t *testing.T) {
	s := healthy(unregistered, workloadIs(func(w *Workload) { w.Created = noon }))
	NewWithT(t).Expect(Check(s, noon).Undecided).To(ContainSubstring("has yet to check in"))
}
