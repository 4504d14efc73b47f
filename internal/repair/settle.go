package repair

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
)

// Evidence is what a pass saw of the effect of earlier repairs.
type Evidence struct {
	Findings []finding.Finding
	// Checked holds the conditions whose checks ran. In the others, no finding proves nothing.
	Checked map[string]bool
	// Awaited holds the actions whose effect is yet to be seen, even if their finding is gone.
	Awaited map[v1alpha1.Action]bool
	// Forestalled is the findings of a step that has just lost its first write to someone else's.
	Forestalled []finding.Finding
	// RolledOut is true if the agent has a ready pod, and none of an earlier spec.
	RolledOut bool
	Connected bool
	// RancherBusy is true while Rancher has yet to finish deploying the agent.
	RancherBusy bool
	// Outage is true while Rancher does not answer.
	Outage bool
}

// Settle gives open repairs their outcome, and forgets failures whose input has changed.
func (h History) Settle(e Evidence, limits Limits, now time.Time) History {
	h = slices.DeleteFunc(slices.Clone(h), e.madeByAnother)
	for i := range h {
		if outcome := e.judge(&h[i], limits, now); outcome != h[i].Outcome {
			h[i].Outcome = outcome
			if !h[i].Open() {
				end(&h[i], outcome, now)
			}
		}
	}
	return h
}

// GiveUp ends each overdue Started repair that has had no effect and may not run now. Left open,
// it would keep its place in the brake, and be confirmed by whoever mends the fault.
func (h History) GiveUp(findings []finding.Finding, now time.Time) History {
	h = slices.Clone(h)
	for i, r := range h {
		stopped := func(f finding.Finding) bool { return repairs(r, f) && (f.Action == "" || f.HeldBy != "") }
		if r.Outcome == v1alpha1.OutcomeStarted && finding.ActionOf(r.Action).Instant && !now.Before(r.Deadline.Time) && slices.ContainsFunc(findings, stopped) {
			end(&h[i], v1alpha1.OutcomeSuperseded, now)
			addSentence(&h[i], "Cut short, and then not allowed to go on.")
		}
	}
	return h
}

func addSentence(r *v1alpha1.Repair, sentence string) {
	r.Message = strings.TrimPrefix(r.Message+". "+sentence, ". ")
}

// madeByAnother keeps a rival's work from being confirmed as ours. A retried request can conflict
// with its own first try, so what the brake has to count is never put down to a rival.
func (e Evidence) madeByAnother(r v1alpha1.Repair) bool {
	return r.Outcome == v1alpha1.OutcomeStarted && r.Message == "" && !finding.Disruptive(r.Reason, r.Action) && !e.unfinished(r) &&
		continuesAny(r, e.Forestalled)
}

// unfinished reports whether a Started repair may have writes left to make. It cannot have failed
// then, however long a crash or an outage has kept it from them.
func (e Evidence) unfinished(r v1alpha1.Repair) bool {
	brokenAgent := func(f finding.Finding) bool {
		return f.Severity == v1alpha1.SeverityError && finding.Of(f.Reason).Condition == v1alpha1.AgentHealthyCondition
	}
	switch {
	case !e.Checked[v1alpha1.AgentHealthyCondition]:
		return true // The child was not read.
	case r.Action == v1alpha1.RequestRancherRedeploy && (!e.Connected || slices.ContainsFunc(e.Findings, brokenAgent)):
		return true // That hides the need for it.
	case r.Action == v1alpha1.ResetFleetRelease:
		return !e.Checked[v1alpha1.FleetAgentHealthyCondition] || finding.Has(e.Findings, finding.FleetReleaseStuck)
	}
	// A finding may be without its action for a while. For Fleet, that may be because the write was made.
	return slices.ContainsFunc(e.Findings, func(f finding.Finding) bool {
		return continues(r, f) || repairs(r, f) && finding.ActionOf(r.Action).NeedsAgent
	})
}

// halfRecreated reports whether a delete may have been made, whose create is left to RestoreObjects.
func (e Evidence) halfRecreated(r v1alpha1.Repair) bool {
	return r.Outcome == v1alpha1.OutcomeStarted && r.Action == v1alpha1.RecreateImmutable &&
		finding.Has(e.Findings, finding.ObjectMissing, finding.AgentMissing, finding.NamespaceMissing)
}

// judge returns the repair's outcome, and keeps its clocks.
func (e Evidence) judge(r *v1alpha1.Repair, limits Limits, now time.Time) v1alpha1.Outcome {
	has := func(match func(finding.Finding) bool) bool { return slices.ContainsFunc(e.Findings, match) }
	stands := has(func(f finding.Finding) bool { return repairs(*r, f) || continues(*r, f) })
	action := finding.ActionOf(r.Action)
	// A delete ends its finding, even if the create after it is lost to a rival's.
	tookEffect := action.Instant && r.Outcome == v1alpha1.OutcomeApplied || r.Action == v1alpha1.RecreateImmutable && r.Message != ""
	if r.Outcome == v1alpha1.OutcomeStarted && r.Deadline.IsZero() {
		r.Deadline = stamp(now.Add(limits.ConfirmTimeout)) // Without one, its place in the brake would never lapse.
	}
	switch {
	case !r.Open() && !countsAsFailure(*r, now), !stands && e.halfRecreated(*r):
		return r.Outcome
	case !stands && has(func(f finding.Finding) bool { return f.Reason == r.Reason && f.Action != "" }):
		return v1alpha1.OutcomeSuperseded
	case !r.Open():
		return r.Outcome
	case stands && tookEffect:
		return v1alpha1.OutcomeReverted
	case r.Outcome == v1alpha1.OutcomeStarted && e.unfinished(*r):
		return r.Outcome
	}

	gone := !stands && e.Checked[finding.Of(r.Reason).Condition] && !e.Awaited[r.Action]
	if gone && r.Outcome == v1alpha1.OutcomeStarted {
		// A crash came between the last write and its record.
		r.Outcome, r.Deadline = v1alpha1.OutcomeApplied, metav1.Time{}
	}
	switch {
	case gone && !action.NeedsAgent:
		return v1alpha1.OutcomeConfirmed
	case !gone || !e.RolledOut || e.RancherBusy && r.Action == v1alpha1.RequestRancherRedeploy:
		r.SettledTime = metav1.Time{}
	case r.SettledTime.IsZero():
		r.SettledTime = stamp(now.Add(time.Second))
	case e.Connected && !now.Before(r.SettledTime.Add(limits.ConfirmAfter)):
		return v1alpha1.OutcomeConfirmed
	}

	switch {
	case e.Outage:
		r.Deadline = metav1.Time{}
	case r.Deadline.IsZero():
		r.Deadline = stamp(now.Add(limits.ConfirmTimeout))
	case !now.Before(r.Deadline.Time) && (r.SettledTime.IsZero() || !e.Connected):
		// One that has settled and is connected has only the wait for ConfirmAfter left.
		addSentence(r, "Not confirmed in time: "+e.shortfall(r, stands)+".")
		return v1alpha1.OutcomeFailed
	}
	return r.Outcome
}

func (e Evidence) shortfall(r *v1alpha1.Repair, stands bool) string {
	switch {
	case stands:
		return "the finding still stood"
	case !e.Checked[finding.Of(r.Reason).Condition]:
		return "its effect could not be checked"
	case !finding.ActionOf(r.Action).NeedsAgent || e.RolledOut && e.Connected:
		return "what it set in motion did not finish"
	case !e.RolledOut:
		return "the agent's new pod did not take over"
	default:
		return "Rancher did not say Connected"
	}
}

// NextChange is when time alone next changes an outcome, or zero.
func (h History) NextChange(limits Limits, now time.Time) time.Time {
	var times []time.Time
	for _, r := range h {
		if r.Open() {
			times = append(times, r.Deadline.Time, r.SettledTime.Add(limits.ConfirmAfter))
		}
	}
	return Earliest(now, times...)
}

// Earliest returns the first of the times that is still to come, or zero.
func Earliest(now time.Time, times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if t.After(now) && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
