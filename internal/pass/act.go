package pass

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/agent"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/fleet"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/repair"
)

// writeTimeout bounds the writes of one step.
const writeTimeout = 30 * time.Second

// act takes the first step that may be taken, and reports whether the view is out of date.
func (p *pass) act(ctx context.Context, v *view) (bool, error) {
	for _, entry := range finding.Actions {
		findings := p.admit(v, entry.Action)
		if len(findings) == 0 {
			continue
		}
		step, err := p.plan(ctx, v, findings)
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		if err != nil {
			p.drop(v, entry.Action, finding.ManifestUnavailable.On("", "The import manifest of %s cannot be had: %v.", v.link.Cluster.Name, err))
			continue
		}
		if !p.Approve(step) {
			p.drop(v, entry.Action)
			continue
		}
		if err := p.stillRefused(ctx, v, step); err != nil {
			p.drop(v, entry.Action, refused(step, err))
			continue
		}
		return true, p.apply(ctx, v, step)
	}
	return false, nil
}

// admit returns the findings to act on now, less those that the brake holds.
func (p *pass) admit(v *view, action v1alpha1.Action) []finding.Finding {
	findings := v.due(action)
	if why, dropped := p.dropped[action]; dropped && len(findings) > 0 {
		v.add(why...)
		return nil
	}
	held, ok := p.Brake.Admit(p.Cluster.Key(), findings, v.now)
	if ok {
		return findings
	}
	for i, f := range v.findings {
		if f.Action == action && f.HeldBy == "" && finding.Disruptive(f.Reason, f.Action) {
			v.hold(i, v1alpha1.HeldByBrake, held)
		}
	}
	return v.due(action)
}

// drop gives up on an action for the rest of the pass.
func (p *pass) drop(v *view, action v1alpha1.Action, why ...finding.Finding) {
	p.dropped[action] = why
	v.add(why...)
}

// plan fails only for want of the manifest.
func (p *pass) plan(ctx context.Context, v *view, findings []finding.Finding) (Step, error) {
	step := Step{Action: findings[0].Action, Findings: findings}
	if step.ofFleet() {
		step.Changes = fleet.Plan(v.fleet, step.Action, v.now)
		return step, nil
	}
	var manifest *rancher.Manifest
	if agent.NeedsManifest(v.agent, findings) {
		token, err := v.repairToken()
		if err != nil {
			return step, err
		}
		v.agent.RepairToken = token
		if manifest, err = p.Web.Manifest(ctx, v.server, v.link.Cluster.Name, token, p.downloadPatience()); err != nil {
			return step, err
		}
	}
	step.Changes, step.OwesRedeploy = agent.Plan(v.agent, findings, manifest, v.now), agent.OwesRedeploy(v.agent, step.Action)
	return step, nil
}

// downloadPatience keeps a slow Rancher from holding the workers that other clusters need.
func (p *pass) downloadPatience() time.Duration {
	switch {
	case !p.Yield:
		return 30 * time.Second
	case finding.ManifestUnavailable.In(p.Previous.Findings):
		return 0
	}
	return 2 * time.Second
}

// stillRefused retries a refused step as a dry run, so that a lasting refusal causes no status writes.
func (p *pass) stillRefused(ctx context.Context, v *view, step Step) error {
	if !repair.History(p.status.Repairs).Refused(step.Findings) {
		return nil
	}
	made, err := change.ApplyAll(ctx, step.Changes, client.NewDryRunClient(v.child), client.NewDryRunClient(p.Live))
	if len(made) > 0 || !change.Refused(err) {
		return nil
	}
	return err
}

func refused(step Step, err error) finding.Finding {
	return finding.RepairFailed.On("", "%s was refused: %v.", step.Action, err)
}

// apply stores the repair before its first write, so that neither a crash nor a new leader can
// lose it, repeat it or get it past the brake.
func (p *pass) apply(ctx context.Context, v *view, step Step) error {
	asked := time.Now()
	if err := p.confirmStanding(ctx, v, step); err != nil {
		return p.postpone(ctx, v, step, err)
	}
	resumesReset := repair.History(p.status.Repairs).ResumesReset(step.Findings)
	p.status.Repairs = repair.History(p.status.Repairs).Start(step.Findings, p.Limits, time.Now())
	p.status.RedeployPending = p.status.RedeployPending || agent.OwesRedeploy(v.agent, step.Action)
	if err := p.save(ctx, v); err != nil {
		return err
	}
	if time.Since(asked) > standingLife {
		return p.postpone(ctx, v, step, errSlowStanding)
	}

	writeCtx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	made, err := change.ApplyAll(writeCtx, step.Changes, v.child, p.Live)
	// If a rival created the last object first, the next look says whether more is needed.
	done := err == nil && (len(step.Changes) == 0 || slices.Contains(made, step.Changes[len(step.Changes)-1]))
	p.status.Repairs = repair.History(p.status.Repairs).Wrote(step.Findings, change.Summary(made), done, p.Limits, time.Now())
	if len(made) > 0 || done {
		p.steps = append(p.steps, Step{Action: step.Action, Findings: step.Findings, Changes: made})
	}

	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil && !change.Raced(err):
		p.drop(v, step.Action, refused(step, err))
		if len(made) == 0 && change.Refused(err) && !resumesReset {
			p.status.Repairs = repair.History(p.status.Repairs).Refuse(step.Findings, v.redact(err.Error()), time.Now())
		}
	case len(made) == 0 && !done:
		p.forestalled = step.Findings
	case done && step.Action == v1alpha1.RestoreObjects:
		if p.yielded = p.Yield && v.agent.Deployment.Absent(); p.yielded {
			return nil
		}
	case done && step.Action == v1alpha1.AdoptRebuiltCluster:
		_, known := v.agent.Identify()
		p.status.ChildMemory = v1alpha1.ChildMemory{ChildUID: v.agent.ChildUID(), Foreign: known.Foreign && known.ChildUID == v.agent.ChildUID()}
	case done && step.Action == v1alpha1.RequestRancherRedeploy:
		p.status.RedeployPending = false
	}
	return p.save(ctx, v)
}

func (p *pass) save(ctx context.Context, v *view) error {
	p.report(v)
	if p.Save == nil {
		return nil
	}
	return p.Save(ctx, p.status)
}
