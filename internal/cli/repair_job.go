package cli

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cli/diff"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/pass"
	"github.com/remora/remora/internal/repair"
)

// job is the repair of one cluster.
type job struct {
	*subject

	consent consent
	// proposed is the steps that the last pass wanted and had no consent for.
	proposed []pass.Step
	// active is true once the user has agreed to a step, or an earlier repair is to be settled.
	active bool
	// fresh is true from a consent to the next pass.
	fresh bool
	// declined is true once the user has said no, and is not to be asked again.
	declined bool
	// started is when its first pass that could write began.
	started time.Time
	// due is the time of its next pass, or zero if none is needed.
	due time.Time
	// errors counts the passes in a row that gave no verdict, and steps those that were agreed to or taken.
	errors, steps int
	// shownHeld is true if a proposal said that the brake would hold it.
	shownHeld bool
	// held is what was last said of the brake.
	held string
}

// consent holds what the user has seen and agreed to. Each pass plans afresh on a live read, so
// this is what keeps it from making another change than the one that was shown.
type consent map[string]bool

// redeploy stands for the one redeploy that follows a restore, which is announced with it.
const redeploy = "redeploy"

func (c consent) give(step pass.Step) {
	for _, mark := range marks(step) {
		c[mark] = true
	}
	c[redeploy] = c[redeploy] || step.OwesRedeploy
}

// covers also takes part of a step: a rival may have created some of its objects meanwhile.
func (c consent) covers(step pass.Step) bool {
	if c[redeploy] && step.Action == v1alpha1.RequestRancherRedeploy && finding.Has(step.Findings, finding.RedeployPending) {
		return true
	}
	return !slices.ContainsFunc(marks(step), func(mark string) bool { return !c[mark] })
}

func marks(step pass.Step) []string {
	var marks []string
	for _, c := range step.Changes {
		marks = append(marks, string(step.Action)+" "+diff.Identity(c))
	}
	if len(marks) == 0 {
		for _, f := range step.Findings {
			marks = append(marks, string(step.Action)+" "+string(f.Reason)+" "+f.Input)
		}
	}
	return marks
}

func (j *job) activate() {
	j.active, j.fresh, j.due = true, true, time.Now()
	j.steps++
}

func (j *job) approve(step pass.Step) bool {
	if j.consent.covers(step) {
		return true
	}
	if !j.declined {
		j.proposed = append(j.proposed, step)
	}
	return false
}

// verifying reports whether a repair that was made has yet to show its effect.
func (j *job) verifying() bool {
	if finding.RepairFailed.In(j.status.Findings) || meta.IsStatusConditionTrue(j.status.Conditions, v1alpha1.PausedCondition) {
		return false
	}
	// Once the finding is there, the redeploy is either asked for or held.
	owed := j.status.RedeployPending && !finding.RedeployPending.In(j.status.Findings) &&
		meta.IsStatusConditionTrue(j.status.Conditions, v1alpha1.ReadyCondition)
	return owed || slices.ContainsFunc(j.status.Repairs, func(r v1alpha1.Repair) bool {
		held := func(f v1alpha1.Finding) bool { return f.Reason == r.Reason && f.HeldBy != "" }
		return r.Outcome == v1alpha1.OutcomeApplied || r.Open() && !slices.ContainsFunc(j.status.Findings, held)
	})
}

// queued reports whether the brake holds it behind repairs that may yet be confirmed.
// A window that is full of failures stays shut for an hour.
func (j *job) queued(lanes []repair.Lane) bool {
	return slices.ContainsFunc(j.status.Findings, func(f v1alpha1.Finding) bool {
		return f.HeldBy == v1alpha1.HeldByBrake &&
			!slices.ContainsFunc(lanes, func(l repair.Lane) bool { return l.Reason == f.Reason && l.Failed >= l.Window })
	})
}

// fellShort reports whether a repair that was agreed to is unmade, unconfirmed or has failed.
// That can be so of a cluster that counts as healthy.
func (j *job) fellShort() bool {
	failed := func(r v1alpha1.Repair) bool {
		return r.Outcome == v1alpha1.OutcomeFailed && !r.EndTime.Time.Before(j.started.Truncate(time.Second))
	}
	return j.active && (!j.due.IsZero() || j.steps >= maxSteps || slices.ContainsFunc(j.status.Repairs, failed) ||
		finding.RepairFailed.In(j.status.Findings) || finding.RepairHeld.In(j.status.Findings))
}
