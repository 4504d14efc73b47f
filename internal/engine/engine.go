// Package engine runs one pass over one target, for the manager and the command line alike:
//
//	observe   I/O   package observe    the child, the management cluster, Rancher
//	diagnose  pure  package diagnose   whose child it is, and what is wrong
//	decide    pure  package repair     how far each repair has come, and which step may run
//	execute   I/O   execute.go         one step, recorded before and after its writes
//	report    pure  status.go          the status
package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/observe"
	"github.com/remora/remora/internal/policies"
	"github.com/remora/remora/internal/redact"
	"github.com/remora/remora/internal/repair"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/remote"
)

// Setup is the settings that all passes share.
type Setup struct {
	repair.Flags
	repair.Limits
	observe.Settings
	RepairWindow int
	// RetryRate is how many clusters a second may take a step of a paced action.
	RetryRate int
}

// Engine runs passes. Those for different targets may run at once.
type Engine struct {
	Setup
	Management target.Management
	Observer   *observe.Observer
	Policies   *policies.Store
	Brake      *Brake

	pacer *pacer
}

// New returns an engine. The cache of m must have management.Kinds, and for repairs also management.Records.
func New(ctx context.Context, setup Setup, m target.Management, web observe.Web) (*Engine, error) {
	observer, err := observe.New(ctx, setup.Settings, m, web)
	if err != nil {
		return nil, err
	}
	rules := repair.Brake{Window: setup.RepairWindow, Pause: setup.ConfirmTimeout, NoQueue: setup.Outside}
	return &Engine{
		Setup: setup, Management: m, Observer: observer, Policies: policies.New(m), Brake: newBrake(rules, m.Cache),
		pacer: newPacer(setup.RetryRate),
	}, nil
}

// Mode says how far a pass goes.
type Mode int

// The modes.
const (
	// Look gives a verdict, and stores nothing.
	Look Mode = iota
	// Propose also plans each step that only the brake or a person could still hold.
	Propose
	// Act stores the verdict, and takes the first step that may be taken.
	Act
)

// Caller is whoever runs a pass.
type Caller struct {
	Mode Mode
	// Name goes into the record of each repair and write.
	Name string
	// Agreed, if set, limits the steps to those that a person has agreed to.
	Agreed func(*diagnose.Diagnosis, repair.Step) bool
	// Hurried says that other targets wait for this worker. It then waits only briefly for a download, and may get a Result.Store.
	Hurried bool
	// Lease, if set, goes into the status. It is the Lease of the manager that keeps the status current.
	Lease string
	// Findings is what a manager knows of the target apart from the pass.
	Findings []finding.Finding
	// Stored, if set, is told of each status that has been saved.
	Stored func(ctx context.Context, before v1alpha1.RancherImportStatus, after *v1alpha1.RancherImport)
}

// Result is the end of a pass.
type Result struct {
	// Covered is false for a target that is neither selected nor linked. It has no status.
	Covered bool
	Status  v1alpha1.RancherImportStatus
	// Identity is the zero value if the child was not read.
	Identity target.Identity
	// Unsettled is true if the record had an open repair before the pass.
	Unsettled bool
	// Proposed is the steps that lack consent.
	Proposed []repair.Step
	// Taken, if set, is the step that was taken, with the changes that were made.
	Taken *repair.Step
	// Complete is true if that step left nothing to write.
	Complete bool
	// Store, if set, saves Status. A hurried caller may serve other targets first, but calls it before this target's next pass.
	Store func() error
	// RecheckAt is when to look again even if nothing changes, or zero if there is no hurry.
	RecheckAt time.Time
}

// ErrOutdated says that a step was not taken, or not to its end, because what it rested on has changed. Run again.
var ErrOutdated = observe.ErrOutdated

// pass is what the parts of one pass work with.
type pass struct {
	*Engine
	caller Caller
	target target.Target
	record target.Record
	// before is the status that the last pass left.
	before v1alpha1.RancherImportStatus

	seen     *observe.Observation
	secrets  func() *redact.Secrets
	decision *repair.Decision
}

// Pass looks at a target, and takes one step at most. A broken child is a finding; an error means that
// the management cluster could not be read or written, or is ErrOutdated or remote.ErrConnecting.
func (e *Engine) Pass(ctx context.Context, t target.Target, caller Caller) (Result, error) {
	return logged(ctx, t, (&pass{Engine: e, caller: caller, target: t}).run)
}

func (p *pass) run(ctx context.Context) (_ Result, err error) {
	p.record, err = p.target.Open(ctx)
	if err != nil {
		return Result{}, err
	}
	p.before = repair.Migrate(p.record.Object().Status)
	p.seen, err = p.Observer.Observe(ctx, p.target, p.before)
	if err != nil {
		return Result{}, err
	}
	p.secrets = sync.OnceValue(p.seen.Secrets) // A healthy cluster has nothing to search.
	acting, registration := p.caller.Mode == Act, p.seen.Registration
	if !registration.Covered() || acting && registration.Leaving && p.record.Object().UID == "" {
		if acting {
			err = p.record.Delete(ctx)
		}
		return Result{}, err
	}
	p.decision, err = p.decide(ctx)
	if err == nil && acting {
		err = p.pace(ctx)
	}
	if err != nil {
		return Result{}, err
	}

	result := Result{Covered: true, Identity: p.decision.Identity, Unsettled: slices.ContainsFunc(p.before.Repairs, v1alpha1.Repair.Open)}
	if p.caller.Mode != Look {
		if err := p.execute(ctx, &result); result.Taken != nil || err != nil {
			return result, err
		}
	}
	if acting && p.decision.Provisional {
		return result, remote.ErrConnecting // The Meter queues the target with the answer.
	}
	result.Status = p.status(p.decision.Repairs)
	result.RecheckAt = p.decision.RecheckAt(result.Status, time.Now())
	if acting {
		err = p.save(ctx, result.Status)
	}
	return result, err
}

// decide asks Rancher's web endpoint and the brake only where the diagnosis shows that the answer matters.
func (p *pass) decide(ctx context.Context) (*repair.Decision, error) {
	all, err := p.Policies.List(ctx, target.Cached)
	if err != nil {
		return nil, err
	}
	diagnosis, policy := diagnose.Diagnose(p.seen.Snapshot), all.For(p.Flags, p.seen.Registration)
	for _, f := range p.caller.Findings {
		diagnosis.Rechecks = append(diagnosis.Rechecks, f.RecheckAt)
	}
	braked := repair.Assign(diagnosis, policy)

	// A repair that is about to count as failed gets a fresh answer, since an outage may have begun after the last answer.
	open, overdue := repair.AwaitsRancher(p.before.Repairs, p.seen.Time)
	if open || len(braked) > 0 || diagnosis.SuspectsOutage() {
		diagnosis.NoteOutage(p.Observer.Ping(ctx, p.seen, overdue))
	}
	rules := p.rules(policy)
	rules.Braked, err = p.askBrake(ctx, braked)
	if err != nil {
		return nil, err
	}
	decision := repair.Decide(diagnosis, rules)
	if decision.Checked[v1alpha1.AgentHealthyCondition] {
		mayWait := p.caller.Mode == Look || len(decision.Steps) == 0 // No step waits for Rancher's handshake.
		decision.CheckCertificates(p.Observer.Web.Certificates(ctx, decision.Server, mayWait))
	}
	return decision, nil
}

func (p *pass) rules(policy repair.Policy) repair.Rules {
	return repair.Rules{Limits: p.Limits, Policy: policy, Repairs: p.before.Repairs, Counters: p.before.Counters}
}

// askBrake gives a mere look the stored answer, since only a process that repairs watches the other clusters' records.
func (p *pass) askBrake(ctx context.Context, findings []finding.Finding) (map[finding.Fault]repair.Verdict, error) {
	if p.caller.Mode == Act {
		return p.Brake.verdicts(ctx, p.target.Key(), findings)
	}
	stored := map[finding.Fault]repair.Verdict{}
	for _, f := range p.before.Findings {
		if f.HeldBy == v1alpha1.HeldByBrake && p.caller.Mode == Look {
			stored[finding.FaultOf(f)] = repair.Verdict{HeldBy: f.HeldBy}
		}
	}
	return stored, nil
}

func (p *pass) save(ctx context.Context, status v1alpha1.RancherImportStatus) error {
	before := p.record.Object().Status
	if err := p.record.Save(ctx, status); err != nil {
		return err
	}
	if p.record.Object().UID == "" {
		p.Brake.unstored.Store(p.target.Key(), status)
	}
	if p.caller.Stored != nil {
		p.caller.Stored(ctx, before, p.record.Object())
	}
	return nil
}
