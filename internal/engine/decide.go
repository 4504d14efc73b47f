package engine

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/action"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
)

// Rules is what decides, beside a diagnosis, what may be done.
type Rules struct {
	Limits
	Policy Policy
	// Repairs is the stored history, oldest first.
	Repairs []v1alpha1.Repair
	// Written has the objects of its Unknown writes, as they are now.
	Written map[string]metav1.Object
	// Brake is nil where the brake is not to be asked.
	Brake BrakeState
}

// Decision is a diagnosis whose findings say what holds them, and the steps that nothing holds.
type Decision struct {
	*diagnose.Diagnosis
	// Rules.Repairs has been reviewed.
	Rules

	// Steps come in the order of action.All.
	Steps []Step
}

// Step is one action, for the findings that it repairs and the repairs that it goes on with.
type Step struct {
	Action *action.Action
	action.Task
	// Subjects is the findings, and one in the place of each repair whose own is gone.
	Subjects []finding.Finding
	// Changes is set once the step is planned.
	Changes []change.Change
	// MayNeedRedeploy is true if RedeployPending may follow it.
	MayNeedRedeploy bool
}

// Decide diagnoses, reviews and authorizes. It is pure.
func Decide(s *diagnose.Snapshot, rules Rules) *Decision {
	d := &Decision{Diagnosis: diagnose.Diagnose(s), Rules: rules}
	action.Assign(d.Findings, func(name v1alpha1.Action) bool { return rules.Policy.Refusal(name) == "" })
	d.Repairs = Review(d.Diagnosis, rules)
	for _, a := range action.All {
		if step := d.authorize(a); len(step.Subjects) > 0 {
			d.Steps = append(d.Steps, step)
		}
	}
	d.Repairs = abandon(d.Repairs, d.Steps, s.Time)
	return d
}

// authorize gathers what the action is due for, and keeps what may run.
func (d *Decision) authorize(a *action.Action) Step {
	due := slices.DeleteFunc(slices.Clone(d.Findings), func(f finding.Finding) bool { return f.Action != a.Name })
	found := len(due)
	unfinished := slices.DeleteFunc(slices.Clone(d.Repairs), func(r v1alpha1.Repair) bool {
		return r.Action != a.Name || !r.Unfinished() || progress(d.Diagnosis, r) != action.Unfinished
	})
	for _, r := range unfinished {
		if !slices.ContainsFunc(due[:found], func(f finding.Finding) bool { return continues(r, f) }) {
			due = append(due, finding.Finding{Finding: v1alpha1.Finding{Reason: r.Reason, Object: r.Object, Input: r.Input, Action: r.Action}})
		}
	}

	verdicts := make([]Verdict, len(due))
	for i, f := range due {
		verdicts[i] = Authorize(f, d.circumstances(i >= found))
	}
	// Half of a correction could not be confirmed, so the brake holds all that it could hold, or none.
	braked := slices.IndexFunc(verdicts, func(v Verdict) bool { return v.HeldBy == v1alpha1.HeldByBrake })
	step := Step{Action: a, Task: action.Task{Time: d.Time}}
	for i, f := range due {
		verdict := verdicts[i]
		if braked >= 0 && verdict.HeldBy == "" && disruptive(f) {
			verdict = verdicts[braked]
		}
		if verdict.HeldBy != "" {
			d.hold(f, verdict)
			continue
		}
		if step.Subjects = append(step.Subjects, f); i < found {
			step.Findings = append(step.Findings, f)
		}
	}
	step.Repairs = slices.DeleteFunc(unfinished, func(r v1alpha1.Repair) bool { return !step.goesOnWith(r) })
	return step
}

func (d *Decision) circumstances(finishing bool) Circumstances {
	return Circumstances{Diagnosis: d.Diagnosis, Rules: d.Rules, Finishing: finishing}
}

// hold marks the finding, or reports that a repair whose finding is gone may not go on.
func (d *Decision) hold(f finding.Finding, v Verdict) {
	i := slices.IndexFunc(d.Findings, func(other finding.Finding) bool { return finding.FaultOf(other.Finding) == finding.FaultOf(f.Finding) })
	if i >= 0 {
		d.Findings[i].HeldBy, d.Findings[i].Remedy = v.HeldBy, strings.TrimSpace(v.Because+" "+f.Remedy+" "+v.Remedy)
	} else {
		d.Add(finding.RepairHeld.On(f.Object, "%s for %s was cut short, and may not go on (held by %s).", f.Action, f.Reason, v.HeldBy).
			WithRemedy(strings.TrimSpace(v.Because + " Its writes, in status.repairs, show what is left. " + v.Remedy)))
	}
	d.Add(v.Findings...)
}

// Braked lists the findings that need a place in the brake.
func (s Step) Braked() []finding.Finding {
	return slices.DeleteFunc(slices.Clone(s.Findings), func(f finding.Finding) bool { return !disruptive(f) })
}

func (s Step) goesOnWith(r v1alpha1.Repair) bool {
	return slices.ContainsFunc(s.Subjects, func(f finding.Finding) bool { return continues(r, f) })
}

func disruptive(f finding.Finding) bool { return action.Disruptive(f.Reason, f.Action) }

// needsPing says whether Rancher's answer could change the decision, and how old it may be. A repair that
// is about to count as failed gets a fresh one, since an outage may have begun after the last.
func (d *Decision) needsPing() (notBefore time.Time, needed bool) {
	stopping := func(r v1alpha1.Repair) bool {
		return r.Outcome == v1alpha1.OutcomeFailed && d.Memory.Repaired[r.Reason].UnderWay
	}
	if slices.ContainsFunc(d.Repairs, stopping) {
		return d.Time, true
	}
	return d.Time.Add(-rancher.PingLifetime), slices.ContainsFunc(d.Repairs, v1alpha1.Repair.Open) ||
		slices.ContainsFunc(d.Steps, func(s Step) bool { return slices.ContainsFunc(s.Subjects, disruptive) }) ||
		slices.ContainsFunc(d.Findings, func(f finding.Finding) bool {
			return f.HeldBy == v1alpha1.HeldByBrake || f.Is(finding.FleetAgentSilent)
		})
}
