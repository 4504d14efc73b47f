package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cli/show"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/pass"
	"github.com/remora/remora/internal/repair"
	"github.com/remora/remora/internal/report"
)

const (
	// The command has no watches. It looks at a repair under way every pollInterval, and every
	// brakeInterval at what a manager has done to the brake.
	pollInterval  = time.Second
	brakeInterval = 15 * time.Second
	// maxErrors is how many passes in a row may fail before a cluster is given up.
	maxErrors = 5
	// maxSteps ends a fight with something that undoes each repair, or keeps changing what it needs.
	maxSteps = 20
)

// repairRun takes the clusters from a proposal to confirmed repairs.
type repairRun struct {
	*session

	flags   *repairFlags
	out     *show.Printer
	stderr  io.Writer
	answers *bufio.Reader
	jobs    []*job

	// mu guards out and what follows, while passes run.
	mu        sync.Mutex
	woken     map[client.ObjectKey]bool
	lastWrite time.Time
}

// propose plans every repair, shows them and asks. It writes nothing.
func (r *repairRun) propose(ctx context.Context) (proceed bool, err error) {
	// Planned past the brake, a whole fleet takes one question. The writes go through the real one.
	planner := *r.runner
	planner.Brake = repair.NewBrake(math.MaxInt32)
	for _, subject := range r.subjects {
		r.jobs = append(r.jobs, &job{subject: subject, consent: consent{}})
	}
	each(r.jobs, r.concurrency, show.NewProgress(r.stderr, "Checking", len(r.jobs)), func(j *job) {
		r.look(ctx, &planner, j.subject, func(step pass.Step) { j.proposed = append(j.proposed, step) })
	})
	for _, j := range r.jobs {
		if err := j.wrongChild(); err != nil {
			return false, err
		}
	}
	if err := r.loadBrake(ctx); err != nil {
		return false, err
	}

	proposing := r.showProposals()
	switch {
	case len(proposing) == 0 && len(r.jobs) > 0:
		r.out.Note("There is nothing that may be repaired now.")
	case r.flags.dryRun && len(proposing) > 0:
		r.out.Note("This was a dry run: nothing was changed.")
	}
	if err := r.out.Flush(); err != nil || r.flags.dryRun {
		return false, err
	}
	if agreed, err := r.seekConsent(ctx, proposing); err != nil || !agreed {
		return false, err
	}
	// An earlier run may have left a repair open, where it takes up a place in the brake.
	for _, j := range r.jobs {
		if j.unsettled {
			j.activate()
		}
	}
	return true, nil
}

func (r *repairRun) loadBrake(ctx context.Context) error {
	if !r.records {
		return nil
	}
	return r.runner.LoadBrake(ctx)
}

// showProposals prints the steps that lack consent, each with what the brake would say to it now.
func (r *repairRun) showProposals() []*job {
	proposing := slices.DeleteFunc(slices.Clone(r.jobs), func(j *job) bool { return len(j.proposed) == 0 })
	now := time.Now()
	for _, j := range proposing {
		r.out.Proposal(j.verdict(), j.server)
		for _, step := range j.proposed {
			held, admitted := r.runner.Brake.Admit(j.cluster.Key(), step.Findings, now)
			j.shownHeld = j.shownHeld || !admitted
			r.out.Step(step, held.Message, len(proposing) == 1)
		}
	}
	for _, j := range proposing {
		r.runner.Brake.Record(j.cluster.Key(), j.status, now) // Gives back the places that were tried.
	}
	return proposing
}

func (r *repairRun) seekConsent(stop context.Context, proposing []*job) (bool, error) {
	if len(proposing) == 0 {
		return true, nil
	}
	agreed, err := r.ask(stop, len(proposing))
	if err != nil {
		return false, err
	}
	for _, j := range proposing {
		if agreed {
			for _, step := range j.proposed {
				j.consent.give(step)
			}
			j.activate()
			r.lastWrite = time.Now()
		}
		j.proposed, j.declined = nil, !agreed
	}
	if !agreed {
		r.out.Note("These changes were not made.")
	}
	return agreed, r.out.Flush()
}

// carryOut passes over the clusters until each is settled, --wait is over, or stop ends.
func (r *repairRun) carryOut(ctx, stop context.Context) error {
	r.woken, r.lastWrite = map[client.ObjectKey]bool{}, time.Now()
	progress := show.NewProgress(r.stderr, "", 0)
	defer progress.Clear()
	for brakeLoaded := (time.Time{}); ; {
		if time.Since(brakeLoaded) > brakeInterval {
			if err := r.loadBrake(ctx); err != nil {
				return err
			}
			brakeLoaded = time.Now()
		}
		due := slices.DeleteFunc(slices.Clone(r.jobs), func(j *job) bool {
			return j.due.IsZero() || j.due.After(time.Now()) && !r.woken[j.cluster.Key()]
		})
		clear(r.woken)
		progress.Clear()
		// Those that the proposal showed as held go second, so that it was right about who is first.
		for _, held := range []bool{false, true} {
			each(due, r.concurrency, nil, func(j *job) {
				if j.shownHeld == held && stop.Err() == nil {
					r.advance(ctx, j)
				}
			})
		}
		// What a repair uncovers, or a change that is no longer the one shown, is asked about anew.
		proposing := r.showProposals()
		if err := r.out.Flush(); err != nil {
			return err
		}
		if _, err := r.seekConsent(stop, proposing); err != nil {
			return err
		}

		waiting := r.dropHopeless()
		switch {
		case waiting == 0:
			r.out.Break()
			return r.out.Flush()
		case stop.Err() != nil || len(proposing) == 0 && time.Since(r.lastWrite) >= r.flags.wait:
			r.out.Break()
			r.out.Note("Stopped waiting, with " + show.Count(waiting, "cluster") + " not confirmed. What was written stays; run the command again to go on.")
			return r.out.Flush()
		}
		progress.Say("Waiting for " + show.Count(waiting, "cluster") + " to confirm")
		select {
		case <-stop.Done():
		case <-time.After(pollInterval):
		}
	}
}

// dropHopeless ends the jobs that have nothing left to wait for, and counts the others.
func (r *repairRun) dropHopeless() (waiting int) {
	lanes := r.runner.Brake.Lanes(time.Now())
	for _, j := range r.jobs {
		if j.due.IsZero() {
			continue
		}
		// One that was woken looks once more, if only to learn whose failure holds it.
		hope := j.err != nil || j.fresh || r.woken[j.cluster.Key()] || j.verifying() || j.queued(lanes)
		if !hope || j.errors >= maxErrors || j.steps >= maxSteps {
			j.due = time.Time{}
			continue
		}
		waiting++
	}
	return waiting
}

// advance runs one pass that may write, and says what came of it.
func (r *repairRun) advance(ctx context.Context, j *job) {
	before := j.status
	if j.started.IsZero() {
		j.started = time.Now()
	}
	result, err := r.run(ctx, r.runner, j.subject, j.approve, true)
	wake := r.runner.Brake.Record(j.cluster.Key(), j.status, time.Now())

	j.due, j.fresh, j.steps = time.Now(), false, j.steps+len(result.Steps)
	switch {
	case errors.Is(err, pass.ErrOutdated) || apierrors.IsConflict(err):
		j.proposed = nil
	case err != nil:
		j.proposed = nil
		j.errors++
	case j.verifying():
		j.errors = 0
	default:
		// The brake wakes it when its turn comes, unless a manager's repair is what it waits for.
		j.errors, j.due = 0, j.due.Add(max(time.Until(result.RecheckAt), brakeInterval))
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range wake {
		r.woken[key] = true
	}
	if len(result.Steps) > 0 {
		r.lastWrite = time.Now()
	}
	r.narrate(j, result.Steps, report.Progress(before, j.status))
}

func (r *repairRun) narrate(j *job, steps []pass.Step, progress []v1alpha1.Repair) {
	item := j.verdict()
	for _, step := range steps {
		r.out.Applied(item, step)
	}
	for _, repair := range progress {
		if !repair.Open() {
			r.out.Outcome(item, repair)
		}
	}
	if i := slices.IndexFunc(j.status.Findings, func(f v1alpha1.Finding) bool { return f.Reason == finding.RepairHeld.Reason }); i >= 0 {
		if why := j.status.Findings[i].Message; why != j.held {
			j.held = why
			r.out.Held(item, why)
		}
	}
	_ = r.out.Flush() // A failure comes back at the next one.
}
