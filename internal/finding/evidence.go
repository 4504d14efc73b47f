package finding

import (
	"slices"
	"strings"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/text"
)

// The limits of what is stored and shown.
const (
	maxMessageBytes  = 2000
	maxEvidenceLines = 5
	maxEvidenceBytes = 600
)

// Showing adds lines that the finding rests on, as they were read. The one that says most comes last.
func (f Finding) Showing(lines ...string) Finding {
	f.Evidence = append(slices.Clip(f.Evidence), lines...)
	return f
}

// Redacted is the finding as it may be stored and shown.
func (f Finding) Redacted(secrets ...string) Finding {
	f.Message = text.Clean(text.Hide(f.Message, secrets...), maxMessageBytes)
	f.Remedy = text.Clean(text.Hide(f.Remedy, secrets...), maxMessageBytes)
	clean := func(lines []string) (cleaned []string) {
		if len(lines) == 0 {
			return nil
		}
		// Shapes go first, since hiding a value can break the shape around it.
		joined := strings.ReplaceAll(strings.Join(lines, "\x00"), "\n", " ")
		for line := range strings.Lines(text.HidePrefixes(text.HideShapes(strings.ReplaceAll(joined, "\x00", "\n")), secrets...)) {
			if line = text.Clean(line, maxEvidenceBytes); line != "" && len(cleaned) < len(lines) {
				cleaned = append(cleaned, line)
			}
		}
		return cleaned
	}
	f.Evidence, f.Nearby = clean(f.Evidence[max(0, len(f.Evidence)-maxEvidenceLines):]), clean(f.Nearby)
	return f
}

// Steady keeps the evidence that was stored for a redacted finding, for as long as its like is still seen.
// A log moves on between any two passes, and each change would be a write.
func (f Finding) Steady(stored []v1alpha1.Finding) Finding {
	for _, old := range stored {
		if !Same(old, f.Finding) || old.Message != f.Message || len(old.Evidence) == 0 {
			continue
		}
		shape := text.Shape(old.Evidence[len(old.Evidence)-1])
		// A log that could not be read this time, as just after a restart, takes nothing back.
		if len(f.Evidence) == 0 || slices.ContainsFunc(slices.Concat(f.Evidence, f.Nearby), func(line string) bool { return text.Shape(line) == shape }) {
			f.Evidence = old.Evidence
		}
	}
	return f
}
