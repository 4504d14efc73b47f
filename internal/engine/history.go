package engine

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/action"
	"github.com/remora/remora/internal/finding"
)

const (
	forgetAfter = finding.ForgetAfter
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

// byHistory holds a repair that was made already, and is awaited, has failed or keeps being undone.
func byHistory(f finding.Finding, in Circumstances) Verdict {
	a := action.Named(f.Action)
	if a.Unlimited || in.Finishing {
		return Verdict{}
	}
	var made []time.Time
	for _, r := range in.Repairs {
		forgotten := r.EndTime.Add(forgetAfter)
		switch {
		case a.OneAtATime && r.Action == f.Action && r.Reason != f.Reason && r.Open():
			return because(v1alpha1.HeldByHistory, "%s is under way, and is given --confirm-timeout to work.", f.Action)
		case !action.Repairs(r, f):
		case r.Outcome == v1alpha1.OutcomeApplied:
			return explained(v1alpha1.HeldByHistory)
		// An answer that was lost must not use up the one request. --max-repairs bounds those.
		case finding.Among(f.Reason, a.Once) && (r.Made(anyWrite) || !r.Unfinished() && timesMade(r, in.Written) > 0):
			return explained(v1alpha1.HeldByHistory, finding.RepairHeld.On(f.Object, "Rancher was asked to redeploy the agent at %s, and is asked only once.", clock(r.Time.Time)).
				WithRemedy("Look for the cause in Rancher's log."))
		case failing(r, in.Time):
			return explained(v1alpha1.HeldByHistory, finding.RepairHeld.On(f.Object, "%s for %s failed here, and is not tried again before %s unless its input changes.",
				f.Action, f.Reason, clock(forgotten)).Until(forgotten).
				WithRemedy("The message of that repair, in status.repairs, says what was missing. Removing the entry has it tried again at once."))
		case in.Time.Sub(r.Time.Time) < forgetAfter:
			made = append(made, slices.Repeat([]time.Time{r.Time.Time}, timesMade(r, in.Written))...)
		}
	}
	if len(made) < in.MaxRepairs {
		return Verdict{}
	}
	rival := "A client that left no field manager behind"
	if f.Rival != "" {
		rival = fmt.Sprintf("Field manager %q", f.Rival)
	}
	resumes := made[len(made)-in.MaxRepairs].Add(forgetAfter)
	return explained(v1alpha1.HeldByHistory, finding.RepairLoop.On(f.Object, "%s undid the repair of %s %d times in an hour, so it is not made again before %s.",
		rival, f.Reason, in.MaxRepairs, clock(resumes)).Until(resumes))
}

// timesMade counts how often a repair may have changed its last object. A write whose answer was
// lost counts unless that object is as it was, so that no failure to record gets it past a limit.
func timesMade(r v1alpha1.Repair, written map[string]metav1.Object) int {
	n := 0
	for _, w := range r.Writes {
		if w.Object == r.Writes[len(r.Writes)-1].Object && w.Verb != v1alpha1.Create && w.MayBeMade() && tell(w, written) != v1alpha1.WriteNotMade {
			n++
		}
	}
	if r.Outcome == v1alpha1.OutcomeConfirmed || r.Outcome == v1alpha1.OutcomeReverted || r.Outcome == v1alpha1.OutcomeFailed {
		return max(n, 1)
	}
	return n
}

// failing reports whether a repair is a disruptive one that has failed lately.
func failing(r v1alpha1.Repair, now time.Time) bool {
	return failedLately(r, now) && action.Disruptive(r.Reason, r.Action)
}

func failedLately(r v1alpha1.Repair, now time.Time) bool {
	return r.Outcome == v1alpha1.OutcomeFailed && now.Sub(r.EndTime.Time) < forgetAfter
}

// Contested reports whether something keeps undoing repairs that have no limit. That bars none, but slows them.
func Contested(repairs []v1alpha1.Repair, now time.Time) bool {
	const times, within = 10, 5 * time.Minute
	n := 0
	for _, r := range repairs {
		if action.Named(r.Action).Unlimited && now.Sub(r.Time.Time) < within {
			n++
		}
	}
	return n >= times
}

// shorten drops the oldest repairs that have ended. What the brake still counts goes last.
func shorten(repairs []v1alpha1.Repair, now time.Time) []v1alpha1.Repair {
	for len(repairs) > maxHistory {
		oldest := max(0, slices.IndexFunc(repairs, func(r v1alpha1.Repair) bool { return !r.Open() && !r.Unfinished() && !failing(r, now) }))
		repairs = slices.Delete(repairs, oldest, oldest+1)
	}
	return repairs
}

func clock(t time.Time) string { return t.UTC().Format(time.RFC3339) }
