package pass

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/repair"
	"github.com/remora/remora/internal/report"
	"github.com/remora/remora/internal/text"
)

const maxMessageBytes = 2000

// report writes the view into the status.
func (p *pass) report(v *view) {
	finding.Sort(v.findings)
	var stored []v1alpha1.Finding
	for i := range v.findings {
		f := &v.findings[i]
		f.Message, f.Remedy = text.Clean(v.redact(f.Message), maxMessageBytes), text.Clean(v.redact(f.Remedy), maxMessageBytes)
		f.Since = metav1.NewTime(f.FirstSeen(slices.Concat(p.status.Findings, p.Previous.Findings), v.now).Truncate(time.Second))
		stored = append(stored, f.Finding)
	}
	p.status.Findings = stored
	p.status.Conditions = report.Conditions(p.status.Conditions, report.Verdict{
		Findings: v.findings, Checked: v.checked, Inapplicable: v.inapplicable, Rancher: v.link.Cluster, Paused: v.cluster.Paused,
	}, v.now)
}

// redact is for a child that echoes a credential, as an admission webhook does a refused Secret.
func (v *view) redact(message string) string {
	if v.agent == nil {
		return message
	}
	return v.child.Redact(text.Hide(message, v.agent.Token(), v.agent.RepairToken))
}

// The back-off for what no watch reports: each wait is half the age of the fault.
const (
	minRecheck = time.Second
	maxRecheck = 2 * time.Minute
	// maxRetry applies where a repair is only waiting for its next try.
	maxRetry = 30 * time.Second
)

// recheckAt needs no state of its own: the findings carry their age.
func (p *pass) recheckAt(v *view) time.Time {
	now := time.Now()
	backOff := func(since time.Time, limit time.Duration) time.Time {
		return now.Add(min(max(now.Sub(since)/2, minRecheck), limit))
	}
	// Times are judged from the look itself: one that passed during it is due at once.
	times := append([]time.Time{repair.History(p.status.Repairs).NextChange(p.Limits, v.now)}, v.rechecks...)
	for _, f := range v.findings {
		times = append(times, f.RecheckAt)
		switch {
		case f.Is(finding.ChildUnreachable) && v.probed:
			times = append(times, now.Add(maxRecheck))
		case f.Is(finding.ManifestUnavailable) || f.Is(finding.RepairFailed) || f.Is(finding.ChildUnauthorized):
			times = append(times, backOff(f.Since.Time, maxRetry))
		case f.Severity == v1alpha1.SeverityError, f.Is(finding.ChildUnreachable), f.Is(finding.CheckIncomplete),
			f.Action != "" && !slices.Contains([]v1alpha1.Hold{v1alpha1.HeldByPolicy, v1alpha1.HeldByAnnotation, v1alpha1.HeldByHistory}, f.HeldBy):
			times = append(times, backOff(f.Since.Time, maxRecheck))
		}
	}
	for _, r := range p.status.Repairs {
		if r.Open() && (r.Deadline.IsZero() || r.SettledTime.IsZero() && r.Deadline.After(v.now)) {
			times = append(times, backOff(r.Time.Time, maxRetry))
		}
	}
	if v.agent != nil {
		if since, rolling := v.agent.RollingSince(); rolling {
			times = append(times, backOff(since, maxRecheck))
		}
	}
	return repair.Earliest(v.now, times...)
}
