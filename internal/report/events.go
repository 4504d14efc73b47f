package report

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/text"
)

// maxNote is the API server's limit on an Event's text.
const maxNote = 1024

// The pace at which Events are sent, and how many may wait for it. Each holds a goroutine meanwhile.
const (
	EventsPerSecond  = 20
	maxWaitingEvents = 5000
)

// Announcer tells of findings and repairs. Those that come too fast for Events are only logged.
type Announcer struct {
	recorder events.EventRecorder
	room     *rate.Limiter
}

// NewAnnouncer takes a recorder whose client sends EventsPerSecond.
func NewAnnouncer(recorder events.EventRecorder) *Announcer {
	return &Announcer{recorder: recorder, room: rate.NewLimiter(EventsPerSecond, maxWaitingEvents)}
}

// Announce logs, and records as Events, what is new in a RancherImport since its status was before.
func (a *Announcer) Announce(ctx context.Context, before v1alpha1.RancherImportStatus, obj *v1alpha1.RancherImport) {
	say := func(warning bool, reason, action, note string) {
		eventType := corev1.EventTypeNormal
		if warning {
			eventType = corev1.EventTypeWarning
		}
		if a.room.Allow() {
			// client-go merges Events that differ only in their note, but not those that differ here.
			related := &corev1.ObjectReference{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: "RancherImport", Namespace: obj.Namespace, Name: obj.Name,
				FieldPath: fmt.Sprintf("status{%08x}", crc32.ChecksumIEEE([]byte(note))),
			}
			a.recorder.Eventf(obj, related, eventType, reason, action, "%s", text.Clean(note, maxNote))
		}
		log.FromContext(ctx).Info(note, "reason", reason, "action", action)
	}
	for _, f := range newFindings(before.Findings, obj.Status.Findings) {
		say(f.Severity != v1alpha1.SeverityInfo, string(f.Reason), "Check", f.Message)
	}
	for _, r := range Progress(before, obj.Status) {
		switch reason := string(r.Reason); r.Outcome {
		case v1alpha1.OutcomeStarted:
		case v1alpha1.OutcomeApplied:
			say(false, string(r.Action), string(r.Action), "For "+reason+": "+cmp.Or(r.Message, "done")+".")
		default:
			good := r.Outcome == v1alpha1.OutcomeConfirmed || r.Outcome == v1alpha1.OutcomeSuperseded
			say(!good, "Repair"+string(r.Outcome), string(r.Action), string(r.Action)+" for "+reason+": "+string(r.Outcome)+".")
		}
	}
	for _, r := range obj.Status.Repairs {
		told := func(old v1alpha1.Repair) bool { return old.ID == r.ID && writesMade(old) >= writesMade(r) }
		if r.Outcome == v1alpha1.OutcomeStarted && writesMade(r) > 0 && !slices.ContainsFunc(before.Repairs, told) {
			say(false, "RepairStarted", string(r.Action), "For "+string(r.Reason)+", so far: "+strings.TrimSuffix(r.Message, ".")+".")
		}
	}
	was := meta.FindStatusCondition(before.Conditions, v1alpha1.ReadyCondition)
	if was != nil && was.Status != metav1.ConditionTrue && meta.IsStatusConditionTrue(obj.Status.Conditions, v1alpha1.ReadyCondition) {
		say(false, reasonHealthy, "Check", "The import is healthy.")
	}
}

func writesMade(r v1alpha1.Repair) int64 {
	n := r.UnlistedWrites
	for _, w := range r.Writes {
		if w.State == v1alpha1.WriteMade {
			n++
		}
	}
	return n
}

// newFindings leaves out a finding whose words alone have changed, but not a second one like it.
func newFindings(before, after []v1alpha1.Finding) []v1alpha1.Finding {
	same := func(a, b v1alpha1.Finding) bool { return finding.Same(a, b) && a.Severity == b.Severity }
	unchanged := func(a, b v1alpha1.Finding) bool { return same(a, b) && a.Message == b.Message }
	return unmatched(unmatched(after, before, unchanged), unmatched(before, after, unchanged), same)
}

// Progress lists the repairs that are new or have a new outcome.
func Progress(before, after v1alpha1.RancherImportStatus) []v1alpha1.Repair {
	return unmatched(after.Repairs, before.Repairs, func(a, b v1alpha1.Repair) bool {
		return a.Reason == b.Reason && a.Input == b.Input && a.Time.Equal(&b.Time) && a.Outcome == b.Outcome
	})
}

// unmatched returns the items that are left when each of the known ones has taken away one that matches it.
func unmatched[T any](items, known []T, match func(a, b T) bool) []T {
	left := slices.Clone(items)
	for _, old := range known {
		if i := slices.IndexFunc(left, func(item T) bool { return match(old, item) }); i >= 0 {
			left = slices.Delete(left, i, i+1)
		}
	}
	return left
}
