package repair

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/action"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/finding"
)

// Review judges the recorded repairs by what is seen now. It drops those that wrote nothing and have nothing left to do.
func Review(d *diagnose.Diagnosis, rules Rules) []v1alpha1.Repair {
	var reviewed []v1alpha1.Repair
	for i, r := range rules.Repairs {
		latest := !slices.ContainsFunc(rules.Repairs[i+1:], func(later v1alpha1.Repair) bool {
			return later.Reason == r.Reason && later.Input == r.Input
		})
		keep := true
		if r.Open() || r.Unfinished() || failedLately(r, d.Time) && latest {
			r, keep = review{d, rules}.judge(*r.DeepCopy())
		}
		if keep {
			reviewed = append(reviewed, r)
		}
	}
	return reviewed
}

// progress takes no other child's word on a repair. Nor does a finding count as gone while its check is skipped.
func progress(d *diagnose.Diagnosis, r v1alpha1.Repair) action.Progress {
	if !d.Checked[v1alpha1.AgentHealthyCondition] || cmp.Or(r.ChildUID, d.Learnt.ChildUID) != d.Agent.ChildUID() ||
		awaitsTokenOwner(d, r.Reason) {
		return action.Unseen
	}
	if finding.Of(r.Reason).Area == finding.FleetAgent && (d.Fleet == nil || d.Fleet.Err() != nil) {
		return action.Unseen
	}
	return action.Named(r.Action).Progress(d, r)
}

type review struct {
	*diagnose.Diagnosis
	Rules
}

func (v review) advance(r v1alpha1.Repair, e event, why string) v1alpha1.Repair {
	return advance(r, e, why, v.Limits, v.Time)
}

func (v review) judge(r v1alpha1.Repair) (_ v1alpha1.Repair, keep bool) {
	if progress(v.Diagnosis, r) != action.Unseen {
		r = settleLostAnswers(r, v.Diagnosis, v.Repairs)
	}
	p := progress(v.Diagnosis, r)
	switch {
	case r.ChildUID != "" && v.Learnt.Proven() && r.ChildUID != v.Learnt.ChildUID:
		return v.advance(r, overtaken, "The cluster has another child now."), true
	case p == action.Unfinished && r.Outcome == v1alpha1.OutcomeApplied:
		return v.advance(r, resumed, ""), true
	case r.Unfinished() && (p == action.Unfinished || p == action.Unseen):
		// However long a crash or an outage keeps it from its writes, it has not failed. Without a
		// deadline, though, its place in the brake would never lapse.
		if r.Open() && r.Deadline.IsZero() {
			r.Deadline = stamp(v.Time.Add(v.ConfirmTimeout))
		}
		return r, true
	case r.Unfinished() && !r.MayHaveWritten(anyWrite):
		return v.advance(r, overtaken, ""), r.Outcome == v1alpha1.OutcomeRefused
	case p != action.Unseen && v.inputChanged(r):
		return v.advance(r, overtaken, ""), true
	case r.Unfinished():
		// Nothing is left to write. Either a crash came between the last write and its record, or someone else did the rest.
		r = v.advance(r, resumed, "")
		if lastWriteMade(r) {
			r = v.advance(r, written, "")
			p = progress(v.Diagnosis, r)
		}
	}
	if p == action.Undone {
		return v.advance(r, undone, ""), true
	}
	return v.await(r, p), true
}

// inputChanged reports whether the repair's finding has made way for one that needs another repair.
func (v review) inputChanged(r v1alpha1.Repair) bool {
	return !slices.ContainsFunc(v.Findings, func(f finding.Finding) bool { return action.Repairs(r, f) }) &&
		slices.ContainsFunc(v.Findings, func(f finding.Finding) bool {
			return f.Reason == r.Reason && f.Action != "" && f.Object == cmp.Or(r.Object, f.Object)
		})
}

// await keeps the clocks of a repair that has nothing left to write, and ends it when they say so.
func (v review) await(r v1alpha1.Repair, p action.Progress) v1alpha1.Repair {
	needsAgent := action.Named(r.Action).NeedsAgent && finding.Of(r.Reason).Area != finding.FleetAgent
	connected := p != action.Unseen && v.Agent.Serves(v.Time)
	effect := p == action.Done && !needsAgent
	switch {
	case effect:
	case p != action.Done || !v.Agent.RolledOut() || v.Agent.Unusable():
		r.SettledTime = metav1.Time{}
	case r.SettledTime.IsZero():
		r.SettledTime = stamp(v.Time.Add(time.Second))
	default:
		// An agent may connect, and then crash as it starts its controllers.
		effect = connected && !v.Time.Before(r.SettledTime.Add(v.ConfirmAfter))
	}

	switch {
	case effect && (r.Outcome == v1alpha1.OutcomeApplied || lastWriteMade(r)):
		return v.advance(r, worked, "")
	case effect:
		return v.advance(r, overtaken, "The fault is gone, and the repair's last write is not known to have been made.")
	case !r.Open():
	case v.Outage != nil:
		r.Deadline = metav1.Time{}
	case r.Deadline.IsZero():
		r.Deadline = stamp(v.Time.Add(v.ConfirmTimeout))
	// One that has settled and is connected has only the wait for ConfirmAfter left.
	case isOverdue(r, v.Time) && (r.SettledTime.IsZero() || !connected):
		return v.advance(r, overdue, "Not confirmed in time: "+v.shortfall(p)+".")
	}
	return r
}

func (v review) shortfall(p action.Progress) string {
	switch {
	case p == action.Unseen:
		return "its effect could not be checked"
	case p == action.Ineffective:
		return "the finding still stood"
	case p == action.Awaited:
		return "what it set in motion did not finish"
	case !v.Agent.RolledOut():
		return "the agent's new pod did not take over"
	case v.Agent.Unusable():
		return "requests through Rancher did not reach the cluster"
	default:
		return "Rancher did not say Connected"
	}
}

// abandon ends each overdue repair that has written nothing and may not go on. Left open, it would keep its place in the brake.
func abandon(repairs []v1alpha1.Repair, steps []Step, now time.Time) []v1alpha1.Repair {
	for i, r := range repairs {
		goesOn := slices.ContainsFunc(steps, func(s Step) bool { return s.goesOnWith(r) })
		if r.Unfinished() && isOverdue(r, now) && !r.MayHaveWritten(anyWrite) && !goesOn {
			repairs[i] = advance(r, overtaken, "Cut short, and then not allowed to go on.", Limits{}, now)
		}
	}
	return repairs
}
