package repair

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/text"
)

const (
	// Memory is how long failures and undone repairs count.
	Memory = time.Hour
	// maxHistory holds MaxRepairsLimit repairs for each of two reasons.
	maxHistory = 20
	// MaxRepairsLimit is the highest --max-repairs that the history can count to.
	MaxRepairsLimit = 10
)

// Limits are the settings of history and brake.
type Limits struct {
	// ConfirmTimeout is how long a repair has to show its effect.
	ConfirmTimeout time.Duration
	// ConfirmAfter is how long after the last old pod Rancher must still say Connected.
	ConfirmAfter time.Duration
	// MaxRepairs is how often in an hour one repair may be undone.
	MaxRepairs int
}

// History is a cluster's repairs, oldest first. Its methods return a changed copy.
type History []v1alpha1.Repair

// stamp has the precision that the API keeps, so that a status equals itself when read back.
func stamp(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

func repairs(r v1alpha1.Repair, f finding.Finding) bool {
	return r.Reason == f.Reason && r.Input == f.Input
}

// continues reports whether acting on the finding is more of an open repair, and not a new one.
func continues(r v1alpha1.Repair, f finding.Finding) bool {
	if r.Action != f.Action {
		return false
	}
	return r.Outcome == v1alpha1.OutcomeStarted && (repairs(r, f) || r.Action == v1alpha1.RestoreObjects) ||
		r.Open() && repairs(r, f) && r.Action == v1alpha1.UnblockNamespace
}

func continuesAny(r v1alpha1.Repair, findings []finding.Finding) bool {
	return slices.ContainsFunc(findings, func(f finding.Finding) bool { return continues(r, f) })
}

// end gives a repair its final outcome.
func end(r *v1alpha1.Repair, outcome v1alpha1.Outcome, now time.Time) {
	r.Outcome, r.EndTime, r.Deadline = outcome, stamp(now), metav1.Time{}
}

// Start records that the findings are about to be repaired.
func (h History) Start(findings []finding.Finding, limits Limits, now time.Time) History {
	h = slices.Clone(h)
	for _, f := range findings {
		if slices.ContainsFunc(h, func(r v1alpha1.Repair) bool { return continues(r, f) }) {
			continue
		}
		h = slices.DeleteFunc(h, func(r v1alpha1.Repair) bool { return refusal(r, f) })
		for i, r := range h {
			if r.Open() && repairs(r, f) {
				h[i].Outcome, h[i].EndTime = v1alpha1.OutcomeReverted, stamp(now)
			}
		}
		h = append(h, v1alpha1.Repair{
			Action: f.Action, Reason: f.Reason, Input: f.Input, Outcome: v1alpha1.OutcomeStarted,
			Time: stamp(now), Deadline: stamp(now.Add(limits.ConfirmTimeout)),
		})
	}
	for len(h) > maxHistory {
		// What the brake still counts goes last.
		oldest := max(0, slices.IndexFunc(h, func(r v1alpha1.Repair) bool { return !r.Open() && !countsAsFailure(r, now) }))
		h = slices.Delete(h, oldest, oldest+1)
	}
	return h
}

// Wrote records the writes that were made for the findings, and whether they were the last.
func (h History) Wrote(findings []finding.Finding, writes string, done bool, limits Limits, now time.Time) History {
	h = slices.Clone(h)
	for i, r := range h {
		if !continuesAny(r, findings) {
			continue
		}
		if r.Message != "" && writes != "" {
			h[i].Message += ", "
		}
		h[i].Message = text.Clean(h[i].Message+writes, 1000)
		if done && r.Outcome == v1alpha1.OutcomeStarted {
			h[i].Outcome, h[i].Deadline = v1alpha1.OutcomeApplied, stamp(now.Add(limits.ConfirmTimeout))
		}
	}
	return h
}

// ResumesReset reports whether acting on the findings goes on with a ResetFleetRelease. No refusal may
// end that: if it has deleted revisions, only its open record tells that the agent is still to be woken.
func (h History) ResumesReset(findings []finding.Finding) bool {
	return slices.ContainsFunc(h, func(r v1alpha1.Repair) bool {
		return r.Action == v1alpha1.ResetFleetRelease && continuesAny(r, findings)
	})
}

// Refuse records that a write for the findings was turned down, so their repair holds no place in the brake.
func (h History) Refuse(findings []finding.Finding, why string, now time.Time) History {
	h = slices.Clone(h)
	for i, r := range h {
		if r.Outcome == v1alpha1.OutcomeStarted && continuesAny(r, findings) {
			end(&h[i], v1alpha1.OutcomeRefused, now)
			h[i].Message = text.Clean(r.Message+" "+why, 1000)
		}
	}
	return h
}

// Refused reports whether the last try to repair one of the findings was refused.
func (h History) Refused(findings []finding.Finding) bool {
	return slices.ContainsFunc(h, func(r v1alpha1.Repair) bool {
		return slices.ContainsFunc(findings, func(f finding.Finding) bool { return refusal(r, f) })
	})
}

func refusal(r v1alpha1.Repair, f finding.Finding) bool {
	return r.Outcome == v1alpha1.OutcomeRefused && r.Action == f.Action && (repairs(r, f) || r.Action == v1alpha1.RestoreObjects)
}

// Bar reports whether what was done before keeps the finding's action from running now.
// The finding that it may return says why.
func (h History) Bar(f finding.Finding, limits Limits, now time.Time) (barred bool, why []finding.Finding) {
	if f.Action == v1alpha1.RestoreObjects || f.Action == v1alpha1.UnblockNamespace {
		return false, nil
	}
	var undone []time.Time
	for _, r := range h {
		forgotten := r.EndTime.Add(Memory)
		switch {
		case !repairs(r, f) || r.Outcome == v1alpha1.OutcomeStarted || r.Outcome == v1alpha1.OutcomeRefused:
		case r.Outcome == v1alpha1.OutcomeApplied:
			return true, nil
		case r.Action == v1alpha1.RequestRancherRedeploy:
			return true, []finding.Finding{finding.RepairHeld.On(f.Object, "Rancher was asked to redeploy the agent at %s, and is asked only once.", clock(r.Time.Time)).
				WithRemedy("Look for the cause in Rancher's log.")}
		case r.Outcome == v1alpha1.OutcomeFailed && countsAsFailure(r, now):
			return true, []finding.Finding{finding.RepairHeld.On(f.Object, "%s for %s failed here, and is not tried again before %s unless its input changes.",
				f.Action, f.Reason, clock(forgotten)).Until(forgotten).
				WithRemedy("The message of that repair, in status.repairs, says what was missing. Removing the entry has it tried again at once.")}
		case (r.Outcome == v1alpha1.OutcomeReverted || r.Outcome == v1alpha1.OutcomeConfirmed) && now.Sub(r.Time.Time) < Memory:
			undone = append(undone, r.Time.Time)
		}
	}
	if len(undone) < limits.MaxRepairs {
		return false, nil
	}
	rival := "A client that left no field manager behind"
	if f.Rival != "" {
		rival = fmt.Sprintf("Field manager %q", f.Rival)
	}
	resumes := undone[len(undone)-limits.MaxRepairs].Add(Memory)
	return true, []finding.Finding{finding.RepairLoop.On(f.Object, "%s undid the repair of %s %d times in an hour, so it is not made again before %s.",
		rival, f.Reason, limits.MaxRepairs, clock(resumes)).Until(resumes)}
}

// Contested reports whether something keeps deleting what is restored. That bars no restore, but slows them.
func (h History) Contested(now time.Time) bool {
	const times, within = 10, 5 * time.Minute
	restores := 0
	for _, r := range h {
		if r.Action == v1alpha1.RestoreObjects && r.Outcome != v1alpha1.OutcomeRefused && now.Sub(r.Time.Time) < within {
			restores++
		}
	}
	return restores >= times
}

func failed(r v1alpha1.Repair) bool {
	return r.Outcome == v1alpha1.OutcomeFailed || r.Outcome == v1alpha1.OutcomeReverted
}

func countsAsFailure(r v1alpha1.Repair, now time.Time) bool {
	return failed(r) && finding.Disruptive(r.Reason, r.Action) && now.Sub(r.EndTime.Time) < Memory
}

func clock(t time.Time) string { return t.UTC().Format(time.RFC3339) }
