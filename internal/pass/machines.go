package pass

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/machines"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/remote"
)

// observeMachines reads the management cluster alone, so it needs no gate to be open.
func (p *pass) observeMachines(ctx context.Context, v *view) error {
	switch {
	case p.Unowned != nil:
		v.inapplicable[v1alpha1.MachinesJoinedCondition] = "Cluster API does not own the cluster."
		return nil
	case finding.Has(v.findings, finding.Paused, finding.ClusterDeleting, finding.RemovedFromRancher):
		return nil
	}
	all, err := p.Cluster.Machines(ctx, p.Cache)
	if err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("listing Machines: %w", err)
	}
	if len(all) == 0 {
		v.inapplicable[v1alpha1.MachinesJoinedCondition] = "The Cluster has no Machines."
		return nil
	}
	v.machines = &machines.Snapshot{Cluster: p.Cluster, Machines: all, Server: v.server, StuckAfter: p.StuckAfter}
	machines.Observe(ctx, v.machines, p.Cache, p.Live, v.now)
	return context.Cause(ctx)
}

func (v *view) needsNodes() bool { return v.machines != nil && v.machines.NeedsNodes(v.now) }

// observeClosed lets go of a child behind a closed gate, unless its Nodes are the reason why the
// gate is closed: without a cloud controller, a control plane never becomes available.
func (p *pass) observeClosed(ctx context.Context, v *view) error {
	if !v.needsNodes() || !finding.Has(v.findings, finding.ControlPlaneNotReady, finding.AwaitingImport) {
		p.Children.Drop(p.Cluster.Key())
		return nil
	}
	child, err := p.connect(ctx)
	if errors.Is(err, remote.ErrConnecting) {
		return err
	}
	// A child that is not up yet is no fault of its own, and the finding says that it was not read.
	if err == nil {
		if v.observeNodes(ctx, child); v.machines.Nodes.Err() != nil {
			v.machines.Nodes = read.Result[[]machines.Node]{}
		}
	}
	return context.Cause(ctx)
}

func (v *view) observeNodes(ctx context.Context, child *remote.Child) {
	if child == nil || !v.needsNodes() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, childTimeout)
	defer cancel()
	v.machines.Nodes = machines.ReadNodes(ctx, child)
}

func (v *view) checkMachines() {
	if v.machines != nil {
		v.take(v1alpha1.MachinesJoinedCondition, machines.Check(v.machines, v.now))
	}
}
