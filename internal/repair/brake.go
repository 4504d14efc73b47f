package repair

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/text"
)

// Brake bounds, for each reason, how many clusters have a disruptive repair that is unconfirmed
// or has failed. All that it knows is in the RancherImports, so a new process only has to
// Record them all before it admits anything.
type Brake struct {
	base int

	mu    sync.Mutex
	fleet map[client.ObjectKey]struct{}
	lanes map[v1alpha1.Reason]lane
}

// lane holds the clusters that have to do with one reason.
type lane map[client.ObjectKey]place

// place is a cluster's part in a lane.
type place struct {
	// repairs is its disruptive repairs for the reason, oldest first.
	repairs []v1alpha1.Repair
	waiting bool
}

// NewBrake starts each window at that many clusters.
func NewBrake(window int) *Brake {
	return &Brake{base: window, fleet: map[client.ObjectKey]struct{}{}, lanes: map[v1alpha1.Reason]lane{}}
}

// Record takes in a cluster's stored status, in place of all that was known or admitted of it.
// It returns the held clusters that should look again.
func (b *Brake) Record(cluster client.ObjectKey, status v1alpha1.RancherImportStatus, now time.Time) []client.ObjectKey {
	places := map[v1alpha1.Reason]place{}
	for _, r := range status.Repairs {
		if finding.Disruptive(r.Reason, r.Action) {
			places[r.Reason] = place{repairs: append(places[r.Reason].repairs, r)}
		}
	}
	for _, f := range status.Findings {
		if f.HeldBy == v1alpha1.HeldByBrake {
			places[f.Reason] = place{repairs: places[f.Reason].repairs, waiting: true}
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fleet[cluster] = struct{}{}
	return b.move(cluster, places, now)
}

// Forget drops a cluster that is gone, and returns the held clusters that should look again.
func (b *Brake) Forget(cluster client.ObjectKey, now time.Time) []client.ObjectKey {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.fleet, cluster)
	return b.move(cluster, nil, now)
}

func (b *Brake) move(cluster client.ObjectKey, places map[v1alpha1.Reason]place, now time.Time) []client.ObjectKey {
	for reason := range places {
		b.lane(reason)
	}
	var wake []client.ObjectKey
	for reason, l := range b.lanes {
		before := l[cluster]
		after, stays := places[reason]
		if stays {
			l[cluster] = after
		} else {
			delete(l, cluster)
		}
		switch freed := before.occupies(now) && !after.occupies(now) || before.waiting && !after.waiting && !after.occupies(now); {
		case !before.failing(now) && after.failing(now):
			wake = append(wake, l.queue()...) // Their findings name the failures that hold them.
		case freed:
			queue := l.queue()
			wake = append(wake, queue[:min(len(queue), max(0, b.window(l, l.latestInput(), now)-l.occupied(now)))]...)
		}
	}
	return wake
}

func (b *Brake) lane(reason v1alpha1.Reason) lane {
	if b.lanes[reason] == nil {
		b.lanes[reason] = lane{}
	}
	return b.lanes[reason]
}

// Admit takes a place for each disruptive finding until the cluster's next Record. It takes all or
// none, since half of a correction could not be confirmed. If none, the finding says why.
func (b *Brake) Admit(cluster client.ObjectKey, findings []finding.Finding, now time.Time) (held finding.Finding, ok bool) {
	findings = slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return !finding.Disruptive(f.Reason, f.Action) })
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, f := range findings {
		l := b.lane(f.Reason)
		if own := l[cluster]; !own.occupies(now) && b.window(l, f.Input, now)-l.occupied(now) <= l.ahead(own) {
			return l.explain(f, now), false
		}
	}
	for _, f := range findings {
		l := b.lane(f.Reason)
		l[cluster] = place{repairs: append(slices.Clip(l[cluster].repairs), v1alpha1.Repair{Outcome: v1alpha1.OutcomeStarted})}
	}
	return finding.Finding{}, true
}

// window grows by one with each confirmation of the last hour that no failure came after, and
// that shared its input with this repair.
func (b *Brake) window(l lane, input string, now time.Time) int {
	since := now.Add(-Memory)
	var confirmations []time.Time
	for _, p := range l {
		for _, r := range p.repairs {
			if failed(r) && r.EndTime.After(since) {
				since = r.EndTime.Time
			} else if r.Outcome == v1alpha1.OutcomeConfirmed && finding.Shared(r.Input) == finding.Shared(input) {
				confirmations = append(confirmations, r.EndTime.Time)
			}
		}
	}
	confirmations = slices.DeleteFunc(confirmations, func(t time.Time) bool { return !t.After(since) })
	return max(b.base, min(b.base+len(confirmations), len(b.fleet)/10))
}

func (l lane) latestInput() string {
	var latest v1alpha1.Repair
	for _, p := range l {
		if last := p.last(); last.Time.After(latest.Time.Time) {
			latest = last
		}
	}
	return latest.Input
}

func (p place) last() v1alpha1.Repair {
	if len(p.repairs) == 0 {
		return v1alpha1.Repair{}
	}
	return p.repairs[len(p.repairs)-1]
}

func (p place) failing(now time.Time) bool { return countsAsFailure(p.last(), now) }

func (p place) stalled(now time.Time) bool {
	last := p.last()
	return last.Outcome == v1alpha1.OutcomeStarted && !last.Deadline.IsZero() && now.After(last.Deadline.Time) && p.occupies(now)
}

// occupies counts a cluster once, whatever the number of its repairs. An open repair that nobody
// settles, as `remora repair` can leave one, lapses as if it had failed.
func (p place) occupies(now time.Time) bool {
	return p.failing(now) || slices.ContainsFunc(p.repairs, func(r v1alpha1.Repair) bool {
		return r.Open() && (r.Deadline.IsZero() || now.Sub(r.Deadline.Time) < Memory)
	})
}

func (l lane) count(match func(place) bool) int {
	n := 0
	for _, p := range l {
		if match(p) {
			n++
		}
	}
	return n
}

func (l lane) occupied(now time.Time) int {
	return l.count(func(p place) bool { return p.occupies(now) })
}

// turn orders the queue: those that never failed, then the others by the time of their failure.
func (p place) turn() time.Time {
	if last := p.last(); failed(last) {
		return last.EndTime.Time
	}
	return time.Time{}
}

// ahead counts the waiting clusters whose turn comes before this one's.
func (l lane) ahead(own place) int {
	return l.count(func(p place) bool { return p.waiting && p.turn().Before(own.turn()) })
}

func (l lane) queue() []client.ObjectKey {
	queue := slices.DeleteFunc(slices.Collect(maps.Keys(l)), func(cluster client.ObjectKey) bool { return !l[cluster].waiting })
	slices.SortFunc(queue, func(a, b client.ObjectKey) int { return l[a].turn().Compare(l[b].turn()) })
	return queue
}

func (l lane) explain(f finding.Finding, now time.Time) finding.Finding {
	var names, stalled []string
	var lapses []time.Time
	for cluster, p := range l {
		if p.failing(now) {
			names, lapses = append(names, cluster.String()), append(lapses, p.last().EndTime.Add(Memory))
		} else if p.stalled(now) {
			stalled = append(stalled, cluster.String())
		}
	}
	if len(names) == 0 && len(stalled) > 0 {
		slices.Sort(stalled)
		return finding.RepairHeld.On(f.Object, "The brake holds %s for %s, because that repair was cut short on %s and has not gone on.", f.Action, f.Reason, text.List(stalled, 5)).
			WithRemedy("Look at the findings there. Such a repair gives up its place an hour after its deadline.")
	}
	if len(names) == 0 {
		return finding.RepairHeld.On(f.Object, "The brake holds %s for %s until the same repair is confirmed on other clusters.", f.Action, f.Reason).
			WithRemedy("Nothing to do. Its turn comes as the others confirm.")
	}
	slices.SortFunc(names, strings.Compare)
	until := Earliest(now, lapses...)
	return finding.RepairHeld.On(f.Object, "The brake holds %s for %s, because that repair failed on %s. The first of those failures is forgotten at %s, or as soon as its input changes.",
		f.Action, f.Reason, text.List(names, 5), clock(until)).Until(until)
}

// Lane is the state of the brake for one reason.
type Lane struct {
	Reason                               v1alpha1.Reason
	Window, Unconfirmed, Failed, Waiting int
}

// Lanes reports on each reason that has had a disruptive repair.
func (b *Brake) Lanes(now time.Time) []Lane {
	b.mu.Lock()
	defer b.mu.Unlock()
	var lanes []Lane
	for _, reason := range slices.Sorted(maps.Keys(b.lanes)) {
		l := b.lanes[reason]
		failures := l.count(func(p place) bool { return p.failing(now) })
		lanes = append(lanes, Lane{
			Reason: reason, Window: b.window(l, l.latestInput(), now), Unconfirmed: l.occupied(now) - failures, Failed: failures,
			Waiting: l.count(func(p place) bool { return p.waiting }),
		})
	}
	return lanes
}
