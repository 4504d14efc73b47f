// Package finding declares every reason once. Conditions, `remora explain` and the reference of
// reasons all come from its table.
package finding

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remora/remora/api/v1alpha1"
)

// Finding is one thing that a check saw.
type Finding struct {
	v1alpha1.Finding

	// RecheckAt is when time alone changes the verdict, if it does.
	RecheckAt time.Time
	// ReportedOnly is true if the action for its reason would not help in this case.
	ReportedOnly bool
	// Unfit names those of its reason's actions that are not for this case.
	Unfit []v1alpha1.Action
	// Contained is true of a Warning that makes its own condition false, as an Error would, and leaves Ready alone.
	Contained bool
	// Rival is the field manager that last wrote the faulty field, if that is known.
	Rival string
	// Nearby is the other lines that its evidence was chosen from.
	Nearby []string
}

// On reports the reason about an object, with the severity and remedy of its entry.
// The message must stay the same between passes: no ages, no counters.
func (e *Entry) On(object, format string, args ...any) Finding {
	return Finding{Finding: v1alpha1.Finding{
		Reason:   e.Reason,
		Severity: e.Severity,
		Message:  fmt.Sprintf(format, args...),
		Remedy:   e.Remedy,
		Object:   object,
	}}
}

// Is reports whether the finding has one of the reasons.
func (f Finding) Is(entries ...*Entry) bool { return Among(f.Reason, entries) }

// IsError reports whether the finding has that severity.
func (f Finding) IsError() bool { return f.Severity == v1alpha1.SeverityError }

// As changes the severity, for a case that is milder or worse than its reason's usual one.
func (f Finding) As(severity v1alpha1.Severity) Finding {
	f.Severity = severity
	return f
}

// WithRemedy replaces the remedy with one that fits this case better.
func (f Finding) WithRemedy(remedy string) Finding {
	f.Remedy = remedy
	return f
}

// ReportOnly says that no action would help, and what to do instead.
func (f Finding) ReportOnly(remedy string) Finding {
	f.ReportedOnly = true
	return f.WithRemedy(remedy)
}

// NotBy leaves the repair to the other actions of its reason.
func (f Finding) NotBy(name v1alpha1.Action) Finding {
	f.Unfit = append(slices.Clip(f.Unfit), name)
	return f
}

// From records what the repair is made from. When that changes, the repair is a new one and
// the failure of the old one is forgotten.
func (f Finding) From(inputs ...string) Finding {
	f.Input = digest(inputs)
	return f
}

// Sharing adds the input that many clusters have in common, after From. Only confirmations of
// the same shared input widen the brake, so that a good one opens no door for a later bad one.
func (f Finding) Sharing(inputs ...string) Finding {
	f.Input += "." + digest(inputs)
	return f
}

// Own is the part of an input that From made.
func Own(input string) string {
	own, _, _ := strings.Cut(input, ".")
	return own
}

// Shared is the part of an input that Sharing added.
func Shared(input string) string {
	_, shared, _ := strings.Cut(input, ".")
	return shared
}

func digest(inputs []string) string {
	sum := sha256.Sum256([]byte(strings.Join(inputs, "\x00")))
	return hex.EncodeToString(sum[:4])
}

// Until says when to look again, because time alone changes the verdict.
func (f Finding) Until(t time.Time) Finding {
	f.RecheckAt = t
	return f
}

// Same reports whether two findings are one fault, whatever their words.
func Same(a, b v1alpha1.Finding) bool {
	return FaultOf(a) == FaultOf(b)
}

// Has reports whether any of the findings has one of the reasons.
func Has(findings []Finding, entries ...*Entry) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Is(entries...) })
}

// In reports whether a status lists the reason.
func (e *Entry) In(findings []v1alpha1.Finding) bool {
	return slices.ContainsFunc(findings, func(f v1alpha1.Finding) bool { return f.Reason == e.Reason })
}

// Sort puts causes before their symptoms.
func Sort(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int { return Of(a.Reason).rank - Of(b.Reason).rank })
}

// Stopped reports whether one of the findings stops the check of the agent.
func Stopped(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return Of(f.Reason).Stops })
}
