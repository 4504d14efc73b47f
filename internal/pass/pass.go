// Package pass runs one pass over one cluster: observe, decide, act. The controller and the
// command line both use it.
package pass

import (
	"context"
	"slices"
	"time"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/remote"
)

// Request is one cluster to pass over.
type Request struct {
	Cluster capi.Cluster
	// Unowned, if set, stands in for the link and the kubeconfig Secret. Cluster then needs only a name.
	Unowned *Unowned
	// Previous is the status that the last pass left.
	Previous v1alpha1.RancherImportStatus
	// Approve is asked before each step's writes. If it is nil, no step is even planned.
	Approve func(Step) bool
	// Save, if set, stores the status before each step's writes and after them.
	Save func(context.Context, v1alpha1.RancherImportStatus) error
	// Yield says that other clusters may wait for this worker. The pass then hardly queues for a
	// download, and ends once it has put an agent back, without the Save that would follow.
	Yield bool
}

// Unowned is an imported cluster that Cluster API does not own.
type Unowned struct {
	RancherCluster string
	Child          *remote.Child
}

// Step is one action, for the findings that it repairs.
type Step struct {
	Action   v1alpha1.Action
	Findings []finding.Finding
	Changes  []change.Change
	// OwesRedeploy is true if RequestRancherRedeploy is to follow, once the agent is connected.
	OwesRedeploy bool
}

func (s Step) ofFleet() bool { return finding.Of(s.Findings[0].Reason).Area == finding.FleetAgent }

func (s Step) disruptive() bool {
	return slices.ContainsFunc(s.Findings, func(f finding.Finding) bool { return finding.Disruptive(f.Reason, f.Action) })
}

// Result is the end of a pass. The caller stores the status, and records it with the brake.
type Result struct {
	// Covered is false for a Cluster that is neither selected nor linked. It has no status.
	Covered bool
	Status  v1alpha1.RancherImportStatus
	// Identity is the zero value if the child was not read.
	Identity target.Identity
	// Steps is what was done, each with the changes that were made.
	Steps []Step
	// RecheckAt is when to look again even if no watch rings, or zero if there is no hurry.
	RecheckAt time.Time
	// Yielded is true if the pass ended with a restore. Its Status is then for the next pass to go on from.
	Yielded bool
}

// maxRounds bounds the steps of one pass. Unblocking, restoring and losing a race take three.
const maxRounds = 6

// pass is the state of one run.
type pass struct {
	*Runner
	Request

	status   v1alpha1.RancherImportStatus
	identity target.Identity
	steps    []Step
	yielded  bool
	// forestalled is as in repair.Evidence, until the next look has been judged.
	forestalled []finding.Finding
	// dropped holds the actions that are not to be tried again, with the findings that say why.
	dropped map[v1alpha1.Action][]finding.Finding
}

// Run looks at a cluster, repairs what may be repaired, and looks again after each step.
// A broken child is a finding; an error means that the management cluster could not be read or
// written, or is remote.ErrConnecting.
func (r *Runner) Run(ctx context.Context, request Request) (Result, error) {
	p := &pass{
		Runner: r, Request: request, status: *request.Previous.DeepCopy(),
		dropped: map[v1alpha1.Action][]finding.Finding{},
	}
	for round := 0; ; round++ {
		v, err := p.observe(ctx)
		if err != nil || !v.covered {
			return Result{Steps: p.steps}, err
		}
		p.decide(ctx, v)
		acted := false
		if p.Approve != nil && round < maxRounds {
			if acted, err = p.act(ctx, v); err != nil {
				return Result{Steps: p.steps}, err
			}
		}
		if p.yielded {
			p.report(v)
			return Result{Covered: true, Status: p.status, Steps: p.steps, RecheckAt: time.Now(), Yielded: true}, nil
		}
		if !acted {
			p.report(v)
			return Result{Covered: true, Status: p.status, Identity: p.identity, Steps: p.steps, RecheckAt: p.recheckAt(v)}, nil
		}
	}
}
