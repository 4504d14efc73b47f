package engine

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/target"
)

// errInDoubt ends a quick pass that cannot confirm the stored verdict.
var errInDoubt = errors.New("the stored verdict is in doubt")

// atRest reports whether a status is one that a quick pass may confirm.
func atRest(status v1alpha1.RancherImportStatus) bool {
	return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ReadyCondition) && !slices.ContainsFunc(status.Repairs, v1alpha1.Repair.Open)
}

// runQuick is a pass that takes the record, the token and the watched objects from caches. With Act it can only
// confirm a verdict that is at rest, and stores and writes nothing: for all else it fails with errInDoubt.
func (e *Engine) runQuick(ctx context.Context, t target.Target, caller Caller) (Result, error) {
	record, err := t.Open(ctx, target.Cached)
	if err != nil || caller.Mode != Look && !atRest(record.Object().Status) {
		return Result{}, errInDoubt
	}
	p := e.newPass(t, caller, record)
	p.quick = true
	seen, err := p.observe(ctx)
	switch {
	case err != nil:
		return Result{}, err
	case !seen.Registration.Covered():
		return Result{}, errInDoubt
	}
	d, result := p.decide(ctx, seen)
	result = p.conclude(seen, d, result)
	if caller.Mode == Look {
		return result, nil
	}
	if len(d.Steps) > 0 || !record.Holds(result.Status) {
		return Result{}, errInDoubt
	}
	p.tellStored(ctx, record.Object().Status)
	return result, nil
}

// inDoubt spares a quick pass the child, where Rancher has already seen a change.
func (p pass) inDoubt(seen *observation) bool {
	return p.quick && p.caller.Mode != Look && !seen.Registration.Link.Cluster.Connected()
}
