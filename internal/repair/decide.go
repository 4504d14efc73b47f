// Package repair decides what may be done about a diagnosis: policies, history and the brake. All of it is pure.
package repair

import (
	"slices"
	"strings"
	"time"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/action"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/fault"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/target"
)

// Rules is what decides, beside a diagnosis, what may be done.
type Rules struct {
	Limits
	Policy Policy
	// Repairs and Counters are as the status has them.
	Repairs  []v1alpha1.Repair
	Counters []v1alpha1.Counter
	// Braked has the brake's verdict on each fault that it holds.
	Braked map[finding.Fault]Verdict
}

// Decision is a diagnosis whose findings say what holds them, and the steps that nothing holds.
type Decision struct {
	*diagnose.Diagnosis
	// Rules has the reviewed repairs, and their counters.
	Rules
	// Steps come in the order of action.All.
	Steps []Step

	// postponed names the actions that wait for their turn.
	postponed []v1alpha1.Action
}

// Step is one action, for the findings that it repairs and the repairs that it goes on with.
type Step struct {
	Action *action.Action
	action.Task
	// Subjects is the findings, and a stand-in finding for each repair whose own finding is gone.
	Subjects []finding.Finding

	// Changes is set once the step is planned.
	Changes []change.Change
	// MayNeedRedeploy is true if RedeployPending may follow the step.
	MayNeedRedeploy bool
}

// Assign gives each finding its action. It returns the findings whose actions need a place in the brake, if they run.
func Assign(d *diagnose.Diagnosis, policy Policy) (braked []finding.Finding) {
	permitted := func(name v1alpha1.Action) bool { return policy.Refusal(name) == "" }
	action.Assign(d.Findings, permitted)
	return slices.DeleteFunc(slices.Clone(d.Findings), func(f finding.Finding) bool {
		return f.Action == "" || !disruptive(f) || !permitted(f.Action)
	})
}

// AwaitsRancher reports whether a repair's outcome depends on Rancher being up, and whether it is about to count as failed.
func AwaitsRancher(history []v1alpha1.Repair, now time.Time) (open, overdue bool) {
	return slices.ContainsFunc(history, func(r v1alpha1.Repair) bool { return r.Open() || r.Unfinished() }),
		slices.ContainsFunc(history, func(r v1alpha1.Repair) bool { return r.Open() && isOverdue(r, now) })
}

// Decide reviews the history, and authorizes the actions that Assign gave the findings.
func Decide(diagnosis *diagnose.Diagnosis, rules Rules) *Decision {
	d := &Decision{Diagnosis: diagnosis, Rules: rules}
	d.Repairs = Review(diagnosis, rules)
	d.Counters = count(diagnosis, rules.Counters, d.Repairs)
	for _, a := range action.All {
		if step := d.authorize(a); len(step.Subjects) > 0 {
			d.Steps = append(d.Steps, step)
		}
	}
	d.Repairs = abandon(d.Repairs, d.Steps, d.Time)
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
		verdicts[i] = Authorize(f, Circumstances{Diagnosis: d.Diagnosis, Rules: d.Rules, Finishing: i >= found})
	}
	// Half of a correction could not be confirmed, so the brake holds all that it could hold, or nothing.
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
		step.Subjects = append(step.Subjects, f)
		if i < found {
			step.Findings = append(step.Findings, f)
		}
	}
	step.Repairs = slices.DeleteFunc(unfinished, func(r v1alpha1.Repair) bool { return !step.goesOnWith(r) })
	return step
}

// StillAllowed reports whether a step that has begun may go on, under the registration and policy of this moment.
func (d *Decision) StillAllowed(step Step, registration target.Registration, policy Policy) bool {
	snapshot, diagnosis, rules := *d.Snapshot, *d.Diagnosis, d.Rules
	snapshot.Registration, diagnosis.Snapshot, rules.Policy = registration, &snapshot, policy
	in := Circumstances{Diagnosis: &diagnosis, Rules: rules, Finishing: true}
	return !slices.ContainsFunc(step.Subjects, func(f finding.Finding) bool { return Authorize(f, in).HeldBy != "" })
}

// Hold marks all of a step's subjects as held.
func (d *Decision) Hold(step Step, verdict Verdict) {
	for _, f := range step.Subjects {
		d.hold(f, verdict)
	}
}

// hold marks the finding, or reports that a repair whose finding is gone may not go on.
func (d *Decision) hold(f finding.Finding, v Verdict) {
	i := slices.IndexFunc(d.Findings, func(other finding.Finding) bool { return finding.Same(other.Finding, f.Finding) })
	if i >= 0 {
		d.Findings[i].HeldBy, d.Findings[i].Remedy = v.HeldBy, strings.TrimSpace(v.Because+" "+f.Remedy+" "+v.Remedy)
	} else {
		d.Add(finding.RepairHeld.On(f.Object, "%s for %s was cut short, and may not go on (held by %s).", f.Action, f.Reason, v.HeldBy).
			WithRemedy(strings.TrimSpace(v.Because + " Its writes, in status.repairs, show what is left. " + v.Remedy)))
	}
	d.Add(v.Findings...)
}

// NoManifest reports that a step could not be planned.
func (d *Decision) NoManifest(err error) {
	d.Add(finding.ManifestUnavailable.On("", "The import manifest of %s cannot be had: %v.", d.LastLinked, err))
}

// ManifestWasUnavailable reports whether the last pass got no manifest either.
func (d *Decision) ManifestWasUnavailable() bool { return d.Memory.Stood(finding.ManifestUnavailable) }

// NotConfirmed reports that the live reads before a step have failed.
func (d *Decision) NotConfirmed(step Step, err error) {
	d.Add(finding.RepairHeld.On("", "%s waits until the management cluster confirms that it may run: %s.",
		step.Action.Name, fault.Describe(err)).WithRemedy("Look at the management cluster's API server. Remora retries with back-off."))
}

// Failures reports the failed writes that stand in the way of a step, each once.
func (d *Decision) Failures(history []v1alpha1.Repair) (findings []finding.Finding) {
	for _, r := range history {
		failure := lastFailure(r)
		if failure == "" || !slices.ContainsFunc(d.Steps, func(s Step) bool { return s.goesOnWith(r) }) {
			continue
		}
		f := finding.RepairFailed.On("", "%s failed to %s.", r.Action, failure)
		if !slices.ContainsFunc(findings, func(other finding.Finding) bool { return other.Message == f.Message }) {
			findings = append(findings, f)
		}
	}
	return findings
}

// Braked lists the findings that need a place in the brake.
func (s Step) Braked() []finding.Finding {
	return slices.DeleteFunc(slices.Clone(s.Findings), func(f finding.Finding) bool { return !disruptive(f) })
}

// Disruptive reports whether the step could hurt a working agent.
func (s Step) Disruptive() bool { return slices.ContainsFunc(s.Subjects, disruptive) }

// ResultsCanWait is true of a restore. No limit counts its results, and after a crash the objects show what was written.
func (s Step) ResultsCanWait() bool {
	return s.Action.Unlimited && !s.Action.Destructive && !s.Disruptive()
}

// Covers reports whether the step has all subjects of the other step.
func (s Step) Covers(other Step) bool {
	return s.Action == other.Action && !slices.ContainsFunc(other.Subjects, func(f finding.Finding) bool {
		return !slices.ContainsFunc(s.Subjects, func(own finding.Finding) bool { return finding.Same(own.Finding, f.Finding) })
	})
}

func (s Step) goesOnWith(r v1alpha1.Repair) bool {
	return slices.ContainsFunc(s.Subjects, func(f finding.Finding) bool { return continues(r, f) })
}

func disruptive(f finding.Finding) bool { return action.Disruptive(f.Reason, f.Action) }
