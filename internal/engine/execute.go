package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/repair"
)

// recordTimeout bounds the recording of results, which an interrupt does not stop.
const recordTimeout = 20 * time.Second

// execute plans the steps in order, and takes the first that can be taken. It adds to the decision why others could not.
func (p *pass) execute(ctx context.Context, result *Result) error {
	d := p.decision
	for _, step := range d.Steps {
		err := p.fetch(ctx, &step)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			d.NoManifest(err)
			continue
		}
		p.plan(&step)
		if p.caller.Mode == Propose {
			result.Proposed = append(result.Proposed, step)
			continue
		}
		if p.caller.Agreed != nil && !p.caller.Agreed(d.Diagnosis, step) {
			result.Proposed = append(result.Proposed, step)
			d.Hold(step, repair.Verdict{HeldBy: v1alpha1.HeldByConsent})
			continue
		}

		mayGoOn, err := p.confirm(ctx, &step)
		switch {
		case errors.Is(err, errOtherKubeconfig):
			return err // What was learnt may be of the wrong child.
		case err != nil:
			// The verdict is stored all the same.
			if !errors.Is(err, ErrOutdated) && ctx.Err() == nil {
				d.NotConfirmed(step, err)
			}
			return errors.Join(err, p.save(ctx, p.status(d.Repairs)))
		case p.stillRefused(ctx, step, mayGoOn):
			continue
		}
		if err := p.take(ctx, step, mayGoOn, result); result.Taken != nil || err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) fetch(ctx context.Context, step *repair.Step) (err error) {
	d := p.decision
	if step.Action.NeedsManifest == nil || !step.Action.NeedsManifest(d.Diagnosis, step.Task) {
		return nil
	}
	token, ok := d.Agent.CurrentToken.Found()
	if !ok {
		return d.Agent.CurrentToken.Err()
	}
	// A slow Rancher must not hold the workers that other clusters need.
	patience := 30 * time.Second
	if p.caller.Hurried && d.ManifestWasUnavailable() {
		patience = 0
	} else if p.caller.Hurried {
		patience = 2 * time.Second
	}
	step.Manifest, err = p.Observer.Web.Manifest(ctx, d.Server, d.LastLinked, token, patience)
	return err
}

func (p *pass) plan(step *repair.Step) {
	d, secrets := p.decision, p.secrets()
	step.Time = time.Now()
	step.Changes = step.Action.Plan(d.Diagnosis, step.Task)
	step.Findings = slices.Clone(step.Findings)
	for i, f := range step.Findings {
		step.Findings[i] = f.Redacted(secrets) // The command line shows them.
	}
	memory := *d.Learnt.DeepCopy()
	p.remember(*step, false, &memory)
	step.MayNeedRedeploy = memory.RedeployPending && !d.Learnt.RedeployPending
}

// remember changes what is known of the child once the step has begun, or is complete.
func (p *pass) remember(step repair.Step, complete bool, memory *v1alpha1.Memory) {
	if step.Action.OnStart != nil {
		step.Action.OnStart(p.decision.Diagnosis, step.Task, memory)
	}
	if complete && step.Action.OnApplied != nil {
		step.Action.OnApplied(p.decision.Diagnosis, memory)
	}
}

// stillRefused retries a refused step as a dry run, so that a lasting refusal causes no status writes.
func (p *pass) stillRefused(ctx context.Context, step repair.Step, mayGoOn func() error) bool {
	if !slices.ContainsFunc(step.Repairs, func(r v1alpha1.Repair) bool { return r.Outcome == v1alpha1.OutcomeRefused }) {
		return false
	}
	results, _ := change.ApplyAll(ctx, step.Changes, client.NewDryRunClient(p.seen.Child), client.NewDryRunClient(p.Management.Live), mayGoOn)
	has := func(state v1alpha1.WriteState) bool {
		return slices.ContainsFunc(results, func(r change.Result) bool { return r.State == state })
	}
	return has(v1alpha1.WriteRefused) && !has(v1alpha1.WriteMade)
}

// take stores the attempt before its first write, so that neither a crash nor another process can lose the
// repair, repeat it or get it past the brake. It leaves result.Taken nil if the brake holds the step after all.
func (p *pass) take(ctx context.Context, step repair.Step, mayGoOn func() error, result *Result) error {
	d := p.decision
	attempt := d.Begin(step, change.Describe(step.Changes, management.Scheme, time.Now().Add(d.Agent.Skew)), p.caller.Name)
	history, stored := attempt.Intended(d.Repairs, step.Time), false
	held, err := p.Brake.admit(ctx, p.target.Key(), step.Braked(), attempt, func() error {
		status := p.status(history)
		// A step without writes is done by being remembered, so it must have its place first.
		if len(step.Changes) > 0 {
			p.remember(step, false, &status.Memory)
		}
		err := p.save(ctx, status)
		stored = err == nil
		return err
	})
	if held.HeldBy != "" {
		d.Hold(step, held)
	}
	if held.HeldBy != "" || err != nil {
		if !stored {
			return err
		}
		// The pass ends here, since another process may have stored what this process has not seen.
		withdraw := func(status *v1alpha1.RancherImportStatus) { status.Repairs = attempt.Withdrawn(status.Repairs) }
		return errors.Join(cmp.Or(err, ErrOutdated), p.saveEdited(ctx, p.status(attempt.Withdrawn(history)), withdraw))
	}

	results, stopped := change.ApplyAll(ctx, step.Changes, p.seen.Child, p.Management.Live, mayGoOn)
	taken, failed := step, false
	taken.Changes = nil
	for i, r := range results {
		if r.State == v1alpha1.WriteMade {
			taken.Changes = append(taken.Changes, step.Changes[i])
		} else if r.Err != nil {
			results[i].Err, failed = errors.New(p.secrets().Hide(r.Err.Error())), true
		}
	}
	result.Taken, result.Complete, result.RecheckAt = &taken, change.Complete(results), time.Now()
	result.Status = p.status(attempt.Answered(history, results, time.Now()))
	p.remember(step, result.Complete, &result.Status.Memory)
	if len(taken.Changes) == 0 && failed {
		result.RecheckAt = d.RecheckAt(result.Status, time.Now())
	} else if len(taken.Changes) == 0 && !result.Complete {
		stopped = cmp.Or(stopped, ErrOutdated) // Someone else wrote first.
	}
	store := func() error {
		return p.saveEdited(ctx, result.Status, func(status *v1alpha1.RancherImportStatus) {
			status.Repairs = attempt.Answered(status.Repairs, results, time.Now())
			if status.ChildUID == result.Status.ChildUID {
				p.remember(step, result.Complete, &status.Memory)
			}
		})
	}
	if p.caller.Hurried && result.Complete && step.ResultsCanWait() {
		result.Store = store
		return nil
	}
	return errors.Join(stopped, store())
}

// saveEdited saves the status even after an interrupt, since only this process knows the results of its writes.
// If another process has stored a status meanwhile, that status is newer, and gets only the edit.
func (p *pass) saveEdited(ctx context.Context, status v1alpha1.RancherImportStatus, edit func(*v1alpha1.RancherImportStatus)) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		err := p.save(ctx, status)
		if !apierrors.IsConflict(err) {
			return err
		}
		if err := p.record.Reload(ctx); err != nil {
			return err
		}
		if stored := p.record.Object(); stored.UID != "" {
			status = *stored.Status.DeepCopy()
			edit(&status)
		}
		return err
	})
}
