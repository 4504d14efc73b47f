package finding

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/remora/remora/api/v1alpha1"
)

// Memory is all that a check may know of earlier passes.
type Memory struct {
	v1alpha1.Memory

	// Began says when each fault that stands was first seen.
	Began map[Fault]time.Time
	// Repaired has the latest repair for each reason.
	Repaired map[v1alpha1.Reason]Attempt
}

// Fault tells findings apart, whatever their words.
type Fault struct {
	Reason        v1alpha1.Reason
	Object, Input string
}

// FaultOf is the same for two findings of one fault.
func FaultOf(f v1alpha1.Finding) Fault { return Fault{f.Reason, f.Object, f.Input} }

// ForgetAfter is how long failures and undone repairs count.
const ForgetAfter = time.Hour

// Attempt is when a repair began and ended, and how far it has come.
type Attempt struct {
	Time, End time.Time
	Outcome   v1alpha1.Outcome
	// UnderWay is true until the repair has ended.
	UnderWay bool
}

// Confirmable reports whether the repair may yet show its effect.
func (a Attempt) Confirmable(now time.Time) bool {
	return a.UnderWay || a.Outcome == v1alpha1.OutcomeFailed && now.Sub(a.End) < ForgetAfter
}

// Recall reads the memory from a stored status.
func Recall(status v1alpha1.RancherImportStatus) Memory {
	m := Memory{Memory: *status.Memory.DeepCopy(), Began: map[Fault]time.Time{}, Repaired: map[v1alpha1.Reason]Attempt{}}
	for _, f := range status.Findings {
		if !f.Since.IsZero() {
			m.Began[FaultOf(f)] = f.Since.Time
		}
	}
	for _, r := range status.Repairs {
		m.Repaired[r.Reason] = Attempt{r.Time.Time, r.EndTime.Time, r.Outcome, r.Open() || r.Unfinished()}
	}
	return m
}

// Since is when the finding's fault was first seen, or now.
func (m Memory) Since(f Finding, now time.Time) time.Time {
	return cmp.Or(m.Began[FaultOf(f.Finding)], now)
}

// Stood reports whether a fault with one of the reasons stood at the last look.
func (m Memory) Stood(entries ...*Entry) bool {
	for fault := range m.Began {
		if Among(fault.Reason, entries) {
			return true
		}
	}
	return false
}

// Confirmable reports whether any repair may yet show its effect.
func (m Memory) Confirmable(now time.Time) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.Repaired)), func(a Attempt) bool { return a.Confirmable(now) })
}

// Repairing reports whether a repair is under way.
func (m Memory) Repairing() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.Repaired)), func(a Attempt) bool { return a.UnderWay })
}

// RepairingAt reports whether one was then. Times from a child are right to within a second or two.
func (m Memory) RepairingAt(t time.Time) bool {
	const slack = 2 * time.Second
	return slices.ContainsFunc(slices.Collect(maps.Values(m.Repaired)), func(a Attempt) bool {
		return t.After(a.Time.Add(-slack)) && (a.UnderWay || t.Before(a.End.Add(slack)))
	})
}
