package repair

import (
	"slices"
	"time"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/timeutil"
)

// byFruitlessTries is the limit of a paced action. Tries that worked do not count, so that each outage gets its try.
// A sign that keeps coming, as from a Rancher that keeps falling over, cannot keep a crash loop at its fastest.
func byFruitlessTries(f finding.Finding, in Circumstances) Verdict {
	var tried []time.Time
	for _, r := range in.Repairs {
		switch {
		case r.Action != f.Action || r.Reason != f.Reason:
		case r.Outcome == v1alpha1.OutcomeConfirmed:
			tried = nil
		case !continues(r, f) && r.MayHaveWritten(anyWrite) && in.Time.Sub(r.Time.Time) < forgetAfter:
			tried = append(tried, r.Time.Time)
		}
	}
	if len(tried) < in.MaxRepairs {
		return Verdict{}
	}
	resumes := tried[len(tried)-in.MaxRepairs].Add(forgetAfter)
	return explained(v1alpha1.HeldByHistory, finding.RepairHeld.On(f.Object,
		"%s for %s did not help %d times in an hour, so it is not tried again before %s.", f.Action, f.Reason, in.MaxRepairs, clock(resumes)).
		Until(resumes).WithRemedy("The kubelet goes on starting the agent. Read the agent's log after its next start."))
}

// Deadline is when time alone takes the last of the step's findings away, or zero.
func (s Step) Deadline() (last time.Time) {
	for _, f := range s.Findings {
		last = timeutil.Latest(last, f.RecheckAt)
	}
	return last
}

// Postpone drops the action's step from this pass. Its findings need no look before that time.
func (d *Decision) Postpone(name v1alpha1.Action, until time.Time) {
	d.Steps = slices.DeleteFunc(d.Steps, func(s Step) bool { return s.Action.Name == name })
	d.Rechecks, d.postponed = append(d.Rechecks, until), append(d.postponed, name)
}
