package engine

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/redact"
	"github.com/remora/remora/internal/repair"
	"github.com/remora/remora/internal/report"
	"github.com/remora/remora/internal/target"
)

// status puts the decision, with that history, into the form in which it is stored and shown.
func (p *pass) status(history []v1alpha1.Repair) v1alpha1.RancherImportStatus {
	d, secrets := p.decision, p.secrets
	status := v1alpha1.RancherImportStatus{
		RancherCluster: d.LastLinked, AgentVersion: p.before.AgentVersion, Lease: cmp.Or(p.caller.Lease, p.before.Lease),
		Memory: *d.Learnt.DeepCopy(), Policy: d.Policy.Applied(), Repairs: redactedRepairs(history, secrets), Counters: d.Counters,
	}
	if p.Outside {
		status.Policy = repair.AsManagerSees(status.Policy, p.before.Policy)
	}
	if d.Checked[v1alpha1.AgentHealthyCondition] {
		status.AgentVersion = d.Agent.Version().String()
		if d.Agent.RolledOut() {
			status.ObservedSettings = d.Server.EndpointDigest()
		}
	}
	status.Hold, status.DisplayName = d.Registration.Hold(d.Time), target.DisplayName(d.Registration.Link.Cluster)
	findings := slices.Concat(d.Findings, d.Failures(history), d.Policy.Findings(), p.caller.Findings)
	if p.Outside {
		findings = append(findings, finding.OnlyManagersKnow(p.before.Findings)...)
	}
	finding.Sort(findings)
	for i, f := range findings {
		f = f.Redacted(secrets())
		if p.caller.Mode == Act {
			// Stored evidence may be from a pass that knew fewer secrets.
			f = f.Steady(p.before.Findings).Redacted(secrets())
		}
		f.Since = metav1.NewTime(d.Memory.Since(f, d.Time).Truncate(time.Second))
		findings[i], status.Findings = f, append(status.Findings, f.Finding)
	}
	status.Conditions = report.Conditions(p.before.Conditions, report.Verdict{
		Findings: findings, Checked: d.Checked, Undecided: d.Undecided, Inapplicable: d.Inapplicable, Usable: d.Usable,
		Rancher: d.Registration.Link.Cluster, Paused: d.Registration.Paused, Repairs: status.Repairs, StuckAfter: p.StuckAfter,
	}, d.Time)
	return status
}

// redactedRepairs covers the whole history, which may hold a refusal that was stored when fewer secrets were known.
func redactedRepairs(repairs []v1alpha1.Repair, secrets func() *redact.Secrets) []v1alpha1.Repair {
	repairs = slices.Clone(repairs)
	for i := range repairs {
		if !slices.ContainsFunc(repairs[i].Writes, func(w v1alpha1.Write) bool { return w.Error != "" }) {
			continue
		}
		r := repairs[i].DeepCopy()
		r.Message = secrets().Hide(r.Message)
		for j := range r.Writes {
			r.Writes[j].Error = secrets().Hide(r.Writes[j].Error)
		}
		repairs[i] = *r
	}
	return repairs
}
