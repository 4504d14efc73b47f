package agent

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/usable"
)

func answers(a rancher.Answer) edit { return func(w *world) { w.Through = usable.Result{Answer: a} } }

func connectedAt(at time.Time) edit {
	return func(w *world) { w.Rancher.Status.Conditions[0].LastUpdateTime = at.Format(time.RFC3339) }
}

func TestTheVerdictRestsOnRequests(t *testing.T) {
	const cut, refused = `msg="Remotedialer proxy error" error="websocket: close 1006"`, `msg="Failed to connect to proxy"`
	var (
		works, hangs = answers(rancher.Answer{UID: "child"}), answers(rancher.Answer{Failure: "no answer in time"})
		noToken      = answers(rancher.Hindered(rancher.NoToken, "there is none"))
		newPod       = startedAt(noon.Add(-10 * time.Second))
		outage       = "ERROR: https://rancher.example.com/ping is not accessible (Connection timed out)"
		// often logs the lines every ten seconds.
		often = func(lastAgo time.Duration, lines ...string) edit {
			var log strings.Builder
			for ago := lastAgo + 30*time.Second; ago >= lastAgo; ago -= 10 * time.Second {
				for _, line := range lines {
					fmt.Fprintf(&log, "time=%q level=error %s\n", noon.Add(-ago).Format(time.RFC3339), line)
				}
			}
			return logs(log.String())
		}
	)
	for name, tc := range map[string]struct {
		edit               edit
		want, usable, says string
	}{
		"a request outweighs Connected and an old log": {all(works, disconnected, logs(wedge)), "", "True", ""},
		"and a Ready that trails":                      {all(works, newPod, notReady("Error", "tunnel disconnect")), "", "True", ""},
		"a Ready that stays False is a Warning": {
			all(works, notReady("Error", "tunnel disconnect")), "RancherNotReady", "True", "Warning",
		},
		"F66 a wedged tunnel is seen, and gets a minute": {hangs, "TunnelWedged", "False", "tunnel is stuck"},
		"a new pod gets time":                            {all(hangs, newPod), "AgentConnecting", "False", ""},
		"unless it has worked": {
			all(hangs, newPod, func(w *world) { w.Through.Worked = true }), "TunnelWedged", "False", "",
		},
		"the UI's path counts": {
			answers(rancher.Answer{Failure: "HTTP 404", Status: 404, OnlyUI: true}), "RancherNotReady", "False", "UI uses does not",
		},
		"another cluster answers": {answers(rancher.Answer{UID: "other"}), "RancherRecordMismatch", "False", "is other"},
		"a CA on record that nobody knows is a Warning": {
			all(works, func(w *world) { w.Record = read.Found(Record{Mismatch: true}) }), "RancherRecordMismatch", "True", "Warning",
		},
		"F65 half of the requests fail": {
			all(works, disconnected, func(w *world) { w.Through.FailedPercent = 50 }), "TunnelUnstable", "False", "50%",
		},
		"one look between two cuts":         {all(works, often(3*time.Second, cut)), "TunnelUnstable", "False", "every 10 seconds"},
		"cuts that have ended are history":  {all(works, often(30*time.Second, cut)), "", "True", ""},
		"so are the tries during an outage": {all(works, often(3*time.Second, refused, cut)), "", "True", ""},
		"F68 a crash loop that is over":     {all(works, restarted(6, exited("Error", 1, time.Second, 20*time.Second))), "", "True", ""},
		"also where each try took long": {
			all(works, restarted(6, exited("Error", 1, 2*time.Minute, 20*time.Second)), func(w *world) { w.PreviousLog = outage }), "", "True", "",
		},
		"a later fault does not bring the crash loop back": {
			all(hangs, restarted(3, exited("Error", 1, time.Second, 20*time.Second)), func(w *world) { w.Through.Worked = true }),
			"TunnelWedged", "False", "",
		},
		"an agent that runs out of memory still does": {
			all(works, restarted(6, exited("OOMKilled", 137, 10*time.Second, 5*time.Second))), "AgentRestarting", "True", "memory",
		},
		"without a request, Connected decides": {noToken, "", "Unknown", ""},
		"but not that of an earlier pod":       {all(noToken, newPod), "AgentConnecting", "Unknown", ""},
		"until Rancher would have taken it back": {
			all(noToken, connectedAt(longAgo.Time), startedAt(noon.Add(-connectedLag))), "", "Unknown", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), healthy("v2.15.0", tc.edit)
			findings := w.findings()
			g.Expect(verdict(findings)).To(Equal(tc.want))
			g.Expect(w.snapshot().Usability().Status).To(BeEquivalentTo(tc.usable))
			g.Expect(w.snapshot().Serves(noon)).To(Equal(tc.usable == "True" || tc.want == ""), "whether a repair can be confirmed")
			if tc.says != "" {
				g.Expect(string(findings[0].Severity) + findings[0].Message).To(ContainSubstring(tc.says))
			}
		})
	}
}

func TestPlannedRolloutsAreNotFlapping(t *testing.T) {
	w, now := healthy("v2.15.0", answers(rancher.Answer{UID: "child"})), noon
	for range 2 * flapsFrom {
		now = now.Add(5 * time.Minute)
		w.pods[0].CreationTimestamp = metav1.NewTime(now)
		on(Ref, func(d *appsv1.Deployment) {
			d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, LastUpdateTime: metav1.NewTime(now)}}
		})(w)
		_, w.Memory.Memory = w.snapshot().Learn(now)
	}
	NewWithT(t).Expect(Check(w.snapshot(), now)).To(BeEmpty())
}

func TestAWebhookThatTheAPIServerWouldNotTrustIsInDoubt(t *testing.T) {
	served, _, err := cert.GenerateSelfSignedCertKey("rancher-webhook.cattle-system.svc", nil, nil)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for name, tc := range map[string]struct {
		bundle []byte
		after  time.Duration
		want   bool
	}{
		"its own CA":             {served, 0, true},
		"a wrong caBundle":       {[]byte(someCA), 0, false},
		"none":                   {nil, 0, false},
		"an expired certificate": {served, 20000 * time.Hour, false},
	} {
		w := healthy("v2.15.0", webhook(WebhookName), on("ValidatingWebhookConfiguration "+WebhookConfiguration,
			func(c *admissionv1.ValidatingWebhookConfiguration) { c.Webhooks[0].ClientConfig.CABundle = tc.bundle }))
		NewWithT(t).Expect(w.snapshot().TrustsWebhook(served, time.Now().Add(tc.after))).To(Equal(tc.want), name)
	}
}

func TestAnAgentGetsTimeToConnectAfterAnOutage(t *testing.T) {
	g, w := NewWithT(t), healthy("v2.15.0", answers(rancher.Answer{Failure: "no answer in time"}))
	w.Memory.Began = map[finding.Fault]time.Time{{Reason: finding.RancherUnavailable.Reason}: noon.Add(-time.Hour)}
	findings := w.findings()
	g.Expect(verdict(findings)).To(Equal("AgentConnecting"))

	fault := finding.FaultOf(findings[0].Finding)
	w.Memory.Began = map[finding.Fault]time.Time{fault: noon.Add(time.Second - leastGrace)}
	g.Expect(verdict(w.findings())).To(Equal("AgentConnecting"))
	w.Memory.Began[fault] = noon.Add(-leastGrace)
	g.Expect(verdict(w.findings())).To(Equal("TunnelWedged"))
}
