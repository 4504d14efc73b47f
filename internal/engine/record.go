package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/action"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/text"
)

// maxWrites bounds the list of one repair. A restore has a dozen; a stuck namespace can take thousands.
const maxWrites = 100

func anyWrite(v1alpha1.Write) bool { return true }

// lastWriteMade takes a repair without a list, which has nothing to show, at its word.
func lastWriteMade(r v1alpha1.Repair) bool {
	return len(r.Writes) == 0 || r.Writes[len(r.Writes)-1].State == v1alpha1.WriteMade
}

// continues reports whether acting on the finding is more of an unfinished repair, and not a new one.
func continues(r v1alpha1.Repair, f finding.Finding) bool {
	return r.Unfinished() && r.Action == f.Action && (action.Repairs(r, f) || action.Named(r.Action).OneRecord)
}

// begin returns the record of each of the step's repairs, as it stands before any write.
func (d *Decision) begin(step Step, by string, now time.Time) []v1alpha1.Repair {
	var repairs []v1alpha1.Repair
	for _, r := range step.Repairs {
		if r = advance(r, resumed, "", d.Limits, now); isOverdue(r, now) {
			r.Deadline = stamp(now.Add(d.ConfirmTimeout)) // Its place in the brake lasts as long as it is tried.
		}
		repairs = append(repairs, r)
	}
	for _, f := range step.Subjects {
		if !slices.ContainsFunc(repairs, func(r v1alpha1.Repair) bool { return continues(r, f) }) {
			repairs = append(repairs, v1alpha1.Repair{
				ID: newID(f.Reason, f.Input, now, slices.Concat(d.Repairs, repairs)), Action: f.Action, Reason: f.Reason, Object: f.Object, Input: f.Input,
				By: by, ChildUID: d.Agent.ChildUID(), Outcome: v1alpha1.OutcomeStarted, Time: stamp(now), Deadline: stamp(now.Add(d.ConfirmTimeout)),
			})
		}
	}
	// So the record always changes, and of two processes that go on with one repair each learns of the other.
	for i := range repairs {
		repairs[i].Attempts++
	}
	return repairs
}

func newID(reason v1alpha1.Reason, input string, at time.Time, taken []v1alpha1.Repair) string {
	for n := 0; ; n++ {
		id := fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, reason, input, at.UnixNano(), n)))
		if !slices.ContainsFunc(taken, func(r v1alpha1.Repair) bool { return r.ID == id }) {
			return id
		}
	}
}

// intended is the repair with writes that may be made from now on.
func intended(r v1alpha1.Repair, writes []v1alpha1.Write) v1alpha1.Repair {
	writes = slices.Clone(writes)
	for i := range writes {
		writes[i].State = v1alpha1.WriteUnknown
	}
	r.Writes = list(r.Writes, writes)
	return sumUp(r)
}

// overwritten is the history once other writes may go to the same objects, which then no longer tell of its Unknown ones.
func overwritten(history []v1alpha1.Repair, writes []v1alpha1.Write) []v1alpha1.Repair {
	history = slices.Clone(history)
	for i, r := range history {
		history[i].Writes = slices.Clone(r.Writes)
		for j, listed := range r.Writes {
			if slices.ContainsFunc(writes, func(w v1alpha1.Write) bool { return w.Object == listed.Object && w.Management == listed.Management }) {
				history[i].Writes[j].Before = v1alpha1.Revision{}
			}
		}
	}
	return history
}

// answered is the repair, as it began, with what came of those writes.
func answered(r v1alpha1.Repair, writes []v1alpha1.Write, results []change.Result, limits Limits, now time.Time) v1alpha1.Repair {
	writes = slices.Clone(writes)
	for i, result := range results {
		if writes[i].State = result.State; result.Err != nil {
			writes[i].Error = result.Err.Error()
		}
	}
	r.Writes = list(r.Writes, writes)
	switch r = sumUp(r); {
	case change.Complete(results):
		return advance(r, written, "", limits, now)
	case slices.ContainsFunc(results, func(result change.Result) bool { return result.State == v1alpha1.WriteRefused }):
		return advance(r, refused, "", limits, now)
	}
	return r
}

// retries reports whether a write is another try at a listed one. The optimistic lock lets at most one of
// two writes succeed that start from the same revision.
func retries(w, listed v1alpha1.Write) bool {
	return w.Verb == listed.Verb && w.Object == listed.Object && w.Management == listed.Management &&
		(!listed.MayBeMade() || w.Verb == v1alpha1.Create || listed.State == v1alpha1.WriteUnknown && equality.Semantic.DeepEqual(w.Before, listed.Before))
}

// list adds writes, or takes in other tries at listed ones, in their order: the last says whether the repair
// was finished. A try that failed does not undo an earlier one that may not have.
func list(listed, writes []v1alpha1.Write) []v1alpha1.Write {
	// Nothing that came before a change that was made is tried again, but for a create.
	listed, next := slices.Clone(listed), len(listed)
	for next > 0 && (listed[next-1].State != v1alpha1.WriteMade || listed[next-1].Verb == v1alpha1.Create) {
		next--
	}
	for _, w := range writes {
		// An object could not tell two creates apart, so one that may be made is listed once, wherever it is.
		i := 0
		for i < len(listed) && (!retries(w, listed[i]) || i < next && (w.Verb != v1alpha1.Create || !listed[i].MayBeMade())) {
			i++
		}
		switch {
		case i == len(listed):
			listed = append(listed, w)
		case listed[i].State == v1alpha1.WriteMade && w.State != v1alpha1.WriteMade, listed[i].MayBeMade() && !w.MayBeMade():
			listed[i].Error = w.Error
		case w.State == v1alpha1.WriteUnknown:
			w.Error = cmp.Or(w.Error, listed[i].Error) // It stands until this try has an answer.
			fallthrough
		default:
			listed[i] = w
		}
		if listed[i].State != v1alpha1.WriteUnknown {
			listed[i].Before = v1alpha1.Revision{}
		}
		next = max(next, i+1)
	}
	return listed
}

// resolveWrites settles what the objects tell of writes whose answers were lost. Until it is final, one that
// has not arrived may still be on its way, perhaps from another process.
func resolveWrites(r v1alpha1.Repair, objects map[string]metav1.Object, final bool) v1alpha1.Repair {
	untouched := map[string]bool{}
	for i, w := range r.Writes {
		// An object that has not changed since before one write has not had a later one either.
		state := tell(w, objects)
		if w.State == v1alpha1.WriteUnknown && (untouched[w.Object] || state == v1alpha1.WriteNotMade) {
			state, untouched[w.Object] = v1alpha1.WriteNotMade, true
		}
		// One that has changed tells only of the last time.
		last := !slices.ContainsFunc(r.Writes[i+1:], func(later v1alpha1.Write) bool { return later.Object == w.Object && later.MayBeMade() })
		if state != w.State && (state == v1alpha1.WriteMade && last || state == v1alpha1.WriteNotMade && final) {
			r.Writes[i].State, r.Writes[i].Before = state, v1alpha1.Revision{}
			if state == v1alpha1.WriteMade {
				r.Writes[i].Error = ""
			}
			r = sumUp(r)
		}
	}
	return r
}

func tell(w v1alpha1.Write, objects map[string]metav1.Object) v1alpha1.WriteState {
	if obj := objects[w.Object]; obj != nil && w.State == v1alpha1.WriteUnknown {
		return change.Tell(w, obj)
	}
	return w.State
}

// sumUp keeps the list within its bound, and makes the message from it.
func sumUp(r v1alpha1.Repair) v1alpha1.Repair {
	if excess := len(r.Writes) - maxWrites; excess > 0 {
		for _, w := range r.Writes[maxWrites-1:][:excess] {
			if w.State == v1alpha1.WriteMade {
				r.UnlistedWrites++
			}
		}
		r.Writes = slices.Delete(r.Writes, maxWrites-1, maxWrites-1+excess) // The last says whether the repair was finished.
	}
	var made []string
	for _, w := range r.Writes {
		if w.State == v1alpha1.WriteMade {
			made = append(made, string(w.Verb)+" "+w.Object)
		}
	}
	r.Message = text.List(made, 12)
	if failure := lastFailure(r); failure != "" {
		r.Message = strings.TrimPrefix(r.Message+". Failed to "+failure, ". ")
	}
	r.Message = text.Clean(r.Message, 1000)
	return r
}

// lastFailure names a write whose last try failed, and says why.
func lastFailure(r v1alpha1.Repair) string {
	for i, w := range r.Writes {
		if w.Error != "" && !slices.ContainsFunc(r.Writes[i+1:], func(later v1alpha1.Write) bool { return later.Verb == w.Verb && later.Object == w.Object }) {
			return fmt.Sprintf("%s %s: %s", w.Verb, w.Object, w.Error)
		}
	}
	return ""
}

// reconcile brings what came of one attempt at each begun repair into a history that someone else has stored
// meanwhile. A begun repair that is not among the results is taken back, unless another process has gone on with it.
func reconcile(history, begun, results []v1alpha1.Repair, now time.Time) []v1alpha1.Repair {
	for _, r := range begun {
		stored, _ := find(history, r.ID)
		own, kept := find(results, r.ID)
		switch overtaken := stored.Attempts > r.Attempts; {
		case overtaken && kept:
			history = merge(history, []v1alpha1.Repair{withMade(stored, own)}, now)
		case kept:
			history = merge(history, []v1alpha1.Repair{withMade(own, stored)}, now)
		case !overtaken:
			history = slices.DeleteFunc(slices.Clone(history), func(other v1alpha1.Repair) bool { return other.ID == r.ID })
		}
	}
	return history
}

func find(repairs []v1alpha1.Repair, id string) (_ v1alpha1.Repair, found bool) {
	if i := slices.IndexFunc(repairs, func(r v1alpha1.Repair) bool { return r.ID == id }); i >= 0 {
		return repairs[i], true
	}
	return v1alpha1.Repair{}, false
}

// withMade adds what another version of the repair knows to have been made. A listed write keeps its place in every version.
func withMade(r, other v1alpha1.Repair) v1alpha1.Repair {
	r.Writes = slices.Clone(r.Writes)
	for i, w := range other.Writes[:min(len(r.Writes), len(other.Writes))] {
		if listed := r.Writes[i]; w.State == v1alpha1.WriteMade && listed.State != w.State && listed.Verb == w.Verb && listed.Object == w.Object {
			r.Writes[i] = w
			r = sumUp(r)
		}
	}
	return r
}

// merge puts repairs in the places of those with their IDs, or else at the end.
func merge(history, repairs []v1alpha1.Repair, now time.Time) []v1alpha1.Repair {
	history = slices.Clone(history)
	for _, r := range repairs {
		if i := slices.IndexFunc(history, func(old v1alpha1.Repair) bool { return old.ID == r.ID }); i >= 0 {
			history[i] = r
		} else {
			history = append(history, r)
		}
	}
	return shorten(history, now)
}
