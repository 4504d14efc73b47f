package rancherside

import (
	"cmp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
)

// A symptom is how a finding shows that Rancher and a cluster do not get on. It limits what may be named as the cause:
// Rancher's last restart does not explain why a cluster's DNS fails.
type symptom int

const (
	// down: Rancher does not answer at its URL.
	down symptom = 1 << iota
	// unreached: the agent's requests get nowhere, which can as well be the child's network.
	unreached
	// misrouted: another server answers, or another certificate.
	misrouted
	// barred: a firewall or a login answers.
	barred
	// inFront: the fault is in a name, a certificate or a load balancer, which only other clusters can show to be Rancher's.
	inFront
	// dropped: the tunnel is made, and lost.
	dropped
	// unseen: the agent is right, and Rancher does not count it as connected.
	unseen
	// unused: Rancher has the tunnel, and its requests fail.
	unused
	// stuck: one of Rancher's controllers fails.
	stuck
	fleetCutOff

	inside = unseen | unused | stuck
)

var (
	symptomByCause = map[v1alpha1.Cause]symptom{
		"GatewayWithoutRancher": down,
		"ConnectionRefused":     unreached, "ConnectionTimesOut": unreached, "NoRouteToRancher": unreached,
		"TLSHandshakeFails": unreached, cause.PingHangs: unreached,
		"RancherNameNotResolved": inFront, cause.ClusterDNSUpstreamFails: inFront, "CertificateExpired": inFront,
		"UpgradeRefused": inFront, "UpgradeDropped": inFront, "HeadersTooLarge": inFront, cause.LargeAnswerHangs: inFront,
		"ConnectionCutOff": unreached | dropped, "ConnectionGoesSilent": unreached | dropped,
		cause.RancherPathNotFound: misrouted, "CertificateForOtherName": misrouted, "CertificateNotTrusted": misrouted,
		"FirewallInFront": barred, "RedirectInFront": barred, cause.PageInPlaceOfRancher: barred,
		"WebSocketCutOff": dropped, cause.TunnelConnectionFails: dropped, cause.NoTunnelSession: unseen,
		"RancherRefusesAgent": unseen, "WebSocketRefused": unseen, "UnexpectedAnswer": unseen,
		cause.NoAnswerThroughTunnel: unused, "OwnAPIUnreachableForRancher": unused, cause.RancherGoesThroughProxy: unused,
		cause.FleetCannotReachRancher: fleetCutOff, cause.FleetCannotReachURL: unreached,
	}
	// symptomByReason is for a finding without a cause.
	symptomByReason = map[v1alpha1.Reason]symptom{
		finding.RancherUnavailable.Reason:      down,
		finding.RancherDisconnected.Reason:     unseen,
		finding.RancherNotReady.Reason:         unused,
		finding.TunnelUnstable.Reason:          dropped | unseen,
		finding.AgentFlapping.Reason:           dropped,
		finding.RancherDeployFailing.Reason:    stuck,
		finding.RancherConditionFailing.Reason: stuck,
	}
)

func symptomOf(f finding.Finding) symptom {
	switch {
	case f.Severity == v1alpha1.SeverityInfo:
		return 0
	case f.Cause != "":
		return symptomByCause[f.Cause]
	}
	return symptomByReason[f.Reason]
}

// suspect is a check of Rancher's side. What it finds is the cause of the symptoms that it explains.
// Beside a symptom that it only may explain, it is mentioned, unless many clusters have that fault together.
type suspect struct {
	find                 func(*Snapshot) cause.Cause
	explains, mayExplain symptom
}

// suspects come causes first.
var suspects = []suspect{
	{(*Snapshot).namespaceMissing, inside, 0},
	{(*Snapshot).tokenSecretMissing, inside | dropped, 0},
	{(*Snapshot).noReadyPod, down | fleetCutOff, unreached | dropped | inside},
	{(*Snapshot).fleetsServiceWrong, fleetCutOff, 0},
	{(*Snapshot).serviceWrong, down | fleetCutOff, unreached | misrouted},
	{(*Snapshot).backendWrong, down, 0},
	{(*Snapshot).closedToAll, down, unreached},
	{(*Snapshot).closedToFleet, fleetCutOff, 0},
	{(*Snapshot).replicasCutOff, unseen | unused, dropped | stuck},
	{(*Snapshot).closedToReplicas, 0, inside | dropped},
	{(*Snapshot).proxied, unused, stuck | unseen},
	{(*Snapshot).logged, inside, 0},
	{(*Snapshot).restarting, dropped, down | unreached | inside},
	{(*Snapshot).ingressWrong, misrouted, down | unreached},
	{(*Snapshot).ingressRestricts, barred, 0},
	{(*Snapshot).noIngress, 0, down | misrouted},
}

// trace follows the first symptom to Rancher's side.
// The findings after it, and Warnings beside an Error, are as a rule its effects.
func (s *Snapshot) trace(findings []finding.Finding) {
	broken := slices.ContainsFunc(findings, finding.Finding.IsError)
	i := slices.IndexFunc(findings, func(f finding.Finding) bool { return symptomOf(f) != 0 && f.IsError() == broken })
	if i < 0 || s.Installation == nil {
		return
	}
	f, seen, together := findings[i], symptomOf(findings[i]), s.together()
	var why, aside cause.Cause
	for _, check := range suspects {
		switch {
		case check.explains&seen != 0, together && check.mayExplain&seen != 0 && !f.Is(finding.RancherUnavailable):
			why = cause.First(why, check.find(s))
		case check.mayExplain&seen != 0:
			aside = cause.First(aside, check.find(s))
		}
	}
	if seen&(inside|dropped) != 0 {
		f = s.showingLog(f)
	}
	if together {
		f.Message += " Many other clusters lost Rancher at about the same time."
	}
	switch {
	case why.Known():
		f.Message += " On Rancher's side, " + why.What + "."
		f.Cause, f.Subject, f.Remedy = why.ID, why.Subject, why.Remedy
		// A restart of the agent does not help, except with a tunnel that the end of a pod of Rancher has left stuck.
		f.ReportedOnly = f.ReportedOnly || f.Is(finding.TunnelWedged) && !s.restarting().Known()
	case aside.Known() && f.Is(finding.RancherUnavailable):
		f.Message += " On Rancher's side, " + aside.What + ", which may be why."
		f.Remedy = aside.Remedy + " " + s.unread() + "Otherwise: " + f.Remedy
	case aside.Known():
		f.Message += " On Rancher's side, " + aside.What + ", which may be why."
		f.Remedy = strings.TrimSpace(f.Remedy + " For Rancher's side: " + aside.Remedy + " " + s.unread())
	case together && !f.Is(finding.RancherUnavailable):
		f.Remedy = "Start at what the clusters share: Rancher's pods and ingress, and the load balancer, DNS name and certificate " +
			"of server-url. " + cause.RancherObjects + ". " + s.unread() + "If all that is sound: " + f.Remedy
	case seen != inFront:
		f.Remedy = strings.TrimSpace(f.Remedy + " " + s.policyNote(seen) + s.unread())
	}
	findings[i] = f
}

// together reports whether Rancher lost a good part of its clusters when it lost this one. One replica of three holds a third.
func (s *Snapshot) together() bool {
	const window, fewest, part = 5 * time.Minute, 3, 4
	at, count := rancher.LostAt(s.Rancher), 0
	for _, other := range s.Installation.Losses {
		if other.Sub(at).Abs() <= window {
			count++
		}
	}
	return count >= fewest && count*part >= s.Installation.Clusters
}

// showingLog puts Rancher's lines about this cluster before the child's, which stay the evidence that says most.
func (s *Snapshot) showingLog(f finding.Finding) finding.Finding {
	const shown = 2
	var lines []string
	for _, line := range s.Installation.Log.About[s.Rancher.Name] {
		lines = append(lines, "Rancher's log: "+line.Text)
	}
	f.Evidence, f.Nearby = slices.Concat(lines[max(0, len(lines)-shown):], f.Evidence), slices.Concat(f.Nearby, lines)
	return f
}

// unread says what could not be seen, as a sentence and a space, or nothing.
func (s *Snapshot) unread() string {
	in, forbidden := s.Installation, false
	var parts []string
	for _, part := range []struct {
		name string
		err  error
	}{
		{"its token Secret for this cluster", s.TokenSecret.Err()},
		{"its Deployment", in.Deployment.Err()}, {"its pods", in.Pods.Err()}, {"its log", cmp.Or(in.Log.Err, in.Pods.Err())},
		{"its Service", in.Services.Err()}, {"its Ingress", in.Ingresses.Err()}, {"its NetworkPolicies", in.Policies.Err()},
	} {
		if part.err != nil {
			parts, forbidden = append(parts, part.name), forbidden || apierrors.IsForbidden(part.err)
		}
	}
	if len(parts) == 0 {
		return ""
	}
	says := "The cause may be on Rancher's side, where Remora could not read " + strings.Join(parts, ", ") + ". "
	if forbidden {
		says += "The chart values rancher.inspect and rancher.inspectLog give the manager the rights in cattle-system. "
	}
	return says
}
