package report

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
)

// course is what happens next: Remora goes on (Reconciling), a person is needed (Stalled), or neither.
// kstatus takes the first of the two that is True, so never both are. The message has no text from a child.
type course struct {
	conditionType, reason, message string
}

// The reasons of Reconciling. That of Stalled is the finding's that needs a person.
const (
	reasonRepairing = "Repairing"
	reasonQueued    = "Queued"
	reasonWaiting   = "Waiting"
)

// obstacles keep a repair from being made or from working, and passing lists the other Errors that often end by themselves.
var (
	obstacles = []*finding.Entry{finding.RancherUnavailable, finding.ManifestUnavailable, finding.RepairFailed}
	passing   = []*finding.Entry{finding.CleanupInProgress, finding.NamespaceTerminating}
	// lasting leave the verdict Unknown until someone corrects an object.
	lasting = []*finding.Entry{finding.KubeconfigRejected, finding.ObjectUnreadable}
)

func (c course) as(conditionType string) metav1.Condition {
	if c.conditionType != conditionType {
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: "Not" + conditionType}
	}
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: c.reason, Message: c.message}
}

// isDefault knows the condition that the CRD gives an empty status, whose time means nothing.
func isDefault(c metav1.Condition) bool {
	return c.Type == v1alpha1.ReconcilingCondition && c.Reason == reasonNotChecked
}

func reconciling(reason, format string, args ...any) course {
	return course{v1alpha1.ReconcilingCondition, reason, fmt.Sprintf(format, args...)}
}

func stalled(f finding.Finding, format string, args ...any) course {
	return course{v1alpha1.StalledCondition, string(f.Reason), string(f.Reason) + " needs a person: " + fmt.Sprintf(format, args...)}
}

func (v Verdict) course(now time.Time) course {
	ready := v.ready()
	cause, found := v.first(func(f finding.Finding, _ *finding.Entry) bool { return string(f.Reason) == ready.Reason })
	switch {
	case ready.Status == metav1.ConditionFalse:
		return v.whileBroken(cause, now)
	case ready.Status == metav1.ConditionTrue:
		c, _ := v.underWay()
		return c
	case !found || finding.Of(cause.Reason).Area == finding.Gates:
		return course{} // A gate is someone's choice, or another controller's work.
	case finding.Among(cause.Reason, lasting):
		return stalled(cause, "Remora cannot check the cluster.")
	}
	return v.await(cause, now)
}

// whileBroken is Stalled only once Remora has nothing left that it may do.
func (v Verdict) whileBroken(cause finding.Finding, now time.Time) course {
	withAction := func(holds ...v1alpha1.Hold) (finding.Finding, bool) {
		return v.first(func(f finding.Finding, e *finding.Entry) bool {
			return isError(f, e) && f.Action != "" && slices.Contains(holds, f.HeldBy)
		})
	}
	underWay, open := v.underWay()
	due, isDue := withAction("")
	queued, isQueued := withAction(v1alpha1.HeldByBrake)
	_, outage := withAction(v1alpha1.HeldByOutage)
	obstacle, blocked := v.first(func(f finding.Finding, _ *finding.Entry) bool { return finding.Among(f.Reason, obstacles) })
	switch {
	case blocked && (open || isDue || isQueued || outage || obstacle.Reason == cause.Reason):
		return v.await(obstacle, now)
	case open:
		return underWay
	case isDue: // `check` says this too, and repairs nothing.
		return reconciling(reasonRepairing, "Remora can repair %s with %s.", due.Reason, due.Action)
	case isQueued:
		return reconciling(reasonQueued, "Remora will repair %s with %s when the brake lets it.", queued.Reason, queued.Action)
	case outage, cause.Action == "" && finding.Among(cause.Reason, passing):
		return v.await(cause, now)
	}
	if held, ok := v.first(func(f finding.Finding, e *finding.Entry) bool {
		return isError(f, e) && f.Reason == cause.Reason && f.HeldBy != ""
	}); ok {
		return stalled(held, "Remora does not run %s (held by %s).", held.Action, held.HeldBy)
	}
	return stalled(cause, "Remora has no repair for it.")
}

// underWay finds a repair that is being made, or awaits its effect. One that was cut short and is held is neither.
func (v Verdict) underWay() (course, bool) {
	for _, r := range slices.Backward(v.Repairs) {
		_, held := v.first(func(f finding.Finding, _ *finding.Entry) bool {
			return f.Is(finding.RepairHeld) || f.Reason == r.Reason && f.HeldBy != ""
		})
		if r.Outcome == v1alpha1.OutcomeApplied || r.Open() && !held {
			return reconciling(reasonRepairing, "Remora is repairing %s with %s.", r.Reason, r.Action), true
		}
	}
	return course{}, false
}

// await gives a fault time to pass, since Flux gives up on what is Stalled.
func (v Verdict) await(f finding.Finding, now time.Time) course {
	if !f.Since.IsZero() && now.Sub(f.Since.Time) >= v.StuckAfter {
		return stalled(f, "it has lasted longer than %s. Remora keeps trying.", v.StuckAfter)
	}
	return reconciling(reasonWaiting, "Remora is waiting for %s to pass.", f.Reason)
}
