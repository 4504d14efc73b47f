package finding

import "time"

// Verdict is the result of the checks of one area, where things may be under way and not yet stuck.
type Verdict struct {
	Findings []Finding
	// Undecided, if set, says why the lack of an Error does not show that all is well.
	Undecided string
	// RecheckAt is when something that is under way starts to count as stuck, or zero.
	RecheckAt time.Time
}

// Add reports findings.
func (v *Verdict) Add(findings ...Finding) { v.Findings = append(v.Findings, findings...) }

// Reached reports whether the time has come, and if not, asks for a look when it does.
func (v *Verdict) Reached(t, now time.Time) bool {
	if now.Before(t) && (v.RecheckAt.IsZero() || t.Before(v.RecheckAt)) {
		v.RecheckAt = t
	}
	return !now.Before(t)
}
