package pass

import (
	"cmp"
	"context"
	"slices"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/agent"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/repair"
	"github.com/remora/remora/internal/text"
)

// decide runs the checks, judges earlier repairs by them, and marks the actions that may not run.
func (p *pass) decide(ctx context.Context, v *view) {
	p.check(v)
	v.checkFleet()
	p.explainSilence(ctx, v)
	v.checkMachines()
	finding.Sort(v.findings)

	history := repair.History(p.status.Repairs)
	evidence := repair.Evidence{Findings: v.findings, Checked: v.checked, Awaited: v.awaited, Forestalled: p.forestalled}
	p.forestalled = nil
	if v.agent != nil {
		evidence.RolledOut, evidence.Connected, evidence.RancherBusy = v.agent.RolledOut(), v.agent.Rancher.Connected(), v.agent.RancherBusy()
	}
	evidence.Outage = p.outage(ctx, v, history)
	history = history.Settle(evidence, p.Limits, v.now)

	for i, f := range v.findings {
		if f.Action != "" {
			p.permit(ctx, v, i, history)
		}
	}
	p.status.Repairs = history.GiveUp(v.findings, v.now)
}

// outage is only asked for an open repair. One that is about to count as failed gets a fresh
// answer, since the outage may have begun after the last one.
func (p *pass) outage(ctx context.Context, v *view, history repair.History) bool {
	if slices.ContainsFunc(history, func(r v1alpha1.Repair) bool { return !r.Deadline.IsZero() && !v.now.Before(r.Deadline.Time) }) {
		return p.Web.PingSince(ctx, v.server, v.now) != nil
	}
	return slices.ContainsFunc(history, v1alpha1.Repair.Open) && p.Web.Ping(ctx, v.server) != nil
}

func (p *pass) check(v *view) {
	if v.agent == nil {
		// What protects a child must outlast a time when it cannot be read.
		for _, stored := range p.status.Findings {
			switch f := (finding.Finding{Finding: stored}); {
			case f.Is(finding.HostsRancher) && !finding.Has(v.findings, finding.HostsRancher):
				v.findings = append(v.findings, f)
			case f.Is(finding.PermissionsChanged):
				f.HeldBy = ""
				v.findings = append(v.findings, f.As(v1alpha1.SeverityInfo).ReportOnly("This was so when the child was last read."))
			}
		}
		return
	}
	v.checked[v1alpha1.AgentHealthyCondition] = true
	v.agent.MayRecreate = v.policy.Refusal(v1alpha1.RecreateImmutable) == ""
	for _, f := range agent.Check(v.agent, v.now) {
		switch {
		case f.Action != "" && v.link.Managed:
			f = f.ReportOnly("Rancher provisioned this cluster, so Remora leaves its agent alone. " + f.Remedy)
		case f.Action != "" && !v.selected:
			f = f.ReportOnly("The Cluster is not selected for auto-import, so Remora leaves its agent alone. " + f.Remedy)
		}
		v.findings = append(v.findings, f)
	}

	p.status.AgentVersion = v.agent.Version().String()
	p.identity, p.status.ChildMemory = v.agent.Identify()
	if v.agent.Redeployed() {
		p.status.RedeployPending = false
	}
}

// permit marks the finding at i as held, unless all but the brake let its action run.
func (p *pass) permit(ctx context.Context, v *view, i int, history repair.History) {
	f := v.findings[i]
	if refusal := v.policy.Refusal(f.Action); refusal != "" {
		v.findings[i].Remedy += " " + refusal
		v.hold(i, v1alpha1.HeldByPolicy)
	} else if why, held := v.cluster.Annotations[v1alpha1.HoldAnnotation]; held {
		v.hold(i, v1alpha1.HeldByAnnotation, finding.RepairHeld.On(v.cluster.Ref(), "The hold annotation stops repairs: %s", cmp.Or(text.Short(why), "no reason given")).
			WithRemedy("To resume, remove the annotation "+v1alpha1.HoldAnnotation+" from the Cluster."))
	} else if barred, why := history.Bar(f, p.Limits, v.now); barred {
		v.hold(i, v1alpha1.HeldByHistory, why...)
	} else if finding.Disruptive(f.Reason, f.Action) {
		// Even a connected agent would not come back from a restart while Rancher does not answer.
		if err := p.Web.Ping(ctx, v.server); err != nil {
			v.hold(i, v1alpha1.HeldByOutage, finding.RepairHeld.On("", "Disruptive repairs wait until Rancher answers: %v.", err).
				WithRemedy(finding.RancherUnavailable.Remedy))
		} else if p.Approve == nil && slices.ContainsFunc(p.Previous.Findings, func(old v1alpha1.Finding) bool {
			return finding.Same(old, f.Finding) && old.HeldBy == v1alpha1.HeldByBrake
		}) {
			v.hold(i, v1alpha1.HeldByBrake) // A mere look does not ask the brake, so the last answer stands.
		}
	}
}

// hold marks the finding at i, and adds the findings that say why, each once.
func (v *view) hold(i int, by v1alpha1.Hold, why ...finding.Finding) {
	v.findings[i].HeldBy = by
	v.add(why...)
}

func (v *view) add(findings ...finding.Finding) {
	for _, f := range findings {
		if !slices.ContainsFunc(v.findings, func(old finding.Finding) bool { return old.Reason == f.Reason && old.Message == f.Message }) {
			v.findings = append(v.findings, f)
		}
	}
}

// due lists the findings for which the action may run.
func (v *view) due(action v1alpha1.Action) []finding.Finding {
	return slices.DeleteFunc(slices.Clone(v.findings), func(f finding.Finding) bool { return f.Action != action || f.HeldBy != "" })
}
