package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/target"
)

// recheckTimeout is how old a live answer may be when the write that rests on it begins.
const recheckTimeout = 10 * time.Second

var errOtherKubeconfig = fmt.Errorf("%w: its kubeconfig is another now", ErrOutdated)

// confirm decides and plans again, on live reads of the management cluster. A download takes time, and
// after an outage a cache lags by up to a minute. It fails with ErrOutdated unless the step comes out the same.
func (p pass) confirm(ctx context.Context, seen *observation, step *Step) error {
	live, rules, err := p.observeLive(ctx, seen, *step)
	if err != nil {
		return err
	}
	was, is := seen.Agent, live.Agent
	if step.Manifest != nil && (!reflect.DeepEqual(was.Server, is.Server) || !equality.Semantic.DeepEqual(was.Rancher.Spec, is.Rancher.Spec) || was.CurrentToken != is.CurrentToken) {
		return ErrOutdated
	}
	rules.Brake = nil // It is asked last, when the step takes its place.
	d := Decide(live, rules)
	i := slices.IndexFunc(d.Steps, func(s Step) bool { return s.Action == step.Action })
	if i < 0 {
		return ErrOutdated
	}
	for _, f := range step.Subjects {
		if !slices.ContainsFunc(d.Steps[i].Subjects, func(other finding.Finding) bool { return finding.FaultOf(other.Finding) == finding.FaultOf(f.Finding) }) {
			return ErrOutdated
		}
	}
	changes := step.Action.Plan(d.Diagnosis, step.Task)
	if !slices.EqualFunc(changes, step.Changes, change.Same) {
		return ErrOutdated
	}
	step.Changes = changes // These have the live resourceVersions.
	return nil
}

// observeLive is the observation with all that a step rests on read again, but for the child.
func (p pass) observeLive(ctx context.Context, seen *observation, step Step) (*diagnose.Snapshot, Rules, error) {
	live, rules, s := *seen.Snapshot, seen.rules, *seen.Agent
	id, m := s.Rancher.Name, p.Management
	// These reads are large or many. A restore with a token that was just revoked replaces nothing, and the next pass corrects it.
	costly, risky := m.Cache, slices.ContainsFunc(step.Subjects, disruptive)
	if risky {
		costly = m.Live
	}

	var reads errgroup.Group
	reads.Go(func() (err error) {
		live.Registration, rules.Policy, err = p.register(ctx, seen, target.Live)
		return err
	})
	reads.Go(func() (err error) {
		live.Server, err = rancher.ReadServer(ctx, costly)
		return err
	})
	if step.Manifest != nil && risky {
		reads.Go(func() error {
			s.CurrentToken = p.currentToken(ctx, m.Live, id)
			return s.CurrentToken.Err()
		})
	}
	if owner, known := s.TokenOwner.Found(); known && owner != id {
		reads.Go(func() error {
			owner, err := p.tokenOwner(ctx, id, seen.Agent.Token(), time.Now())
			s.TokenOwner = read.Found(owner)
			return err
		})
	}
	if seen.Fleet != nil {
		live.Fleet = new(*seen.Fleet)
	}
	if ofFleet(step.Subjects[0]) {
		reads.Go(func() error {
			same, err := live.Fleet.Refresh(ctx, m.Live)
			if err == nil && !same {
				return ErrOutdated
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, rules, err
	}
	s.Rancher, s.Server, live.Agent = live.Registration.Link.Cluster, live.Server, &s
	if live.Fleet != nil {
		live.Fleet.Rancher, live.Fleet.Server = s.Rancher, s.Server
	}
	return &live, rules, nil
}

// register reads the target's registration and policy anew. It fails with ErrOutdated if the target
// now has another Rancher cluster or another kubeconfig than were observed.
func (p pass) register(ctx context.Context, seen *observation, freshness target.Freshness) (r target.Registration, policy Policy, _ error) {
	var reaches bool
	var reachErr, err error
	read.Together(
		func() { reaches, reachErr = p.target.Reaches(ctx, seen.child) },
		func() {
			if r, err = p.target.Read(ctx, freshness, p.provenLink()); err == nil {
				policy, err = p.readPolicy(ctx, freshness, r)
			}
		},
	)
	switch err = cmp.Or(err, reachErr); {
	case err == nil && !reaches:
		return r, policy, errOtherKubeconfig
	case errors.Is(err, target.ErrReplaced), err == nil && (r.Link.Cluster == nil || r.Link.Cluster.UID != seen.Agent.Rancher.UID):
		return r, policy, ErrOutdated
	default:
		return r, policy, err
	}
}

// mayGoOn is asked before each write begins, so that a pause, a hold, a policy, another kubeconfig or an interrupt stops the rest.
func (p pass) mayGoOn(ctx context.Context, seen *observation, d *Decision, step Step) error {
	ctx, cancel := context.WithTimeout(ctx, recheckTimeout)
	defer cancel()
	now, diagnosis, in := *d.Snapshot, *d.Diagnosis, d.circumstances(true)
	diagnosis.Snapshot, in.Diagnosis = &now, &diagnosis
	var err error
	if now.Registration, in.Policy, err = p.register(ctx, seen, target.OwnerLive); err != nil {
		return err
	}
	if slices.ContainsFunc(step.Subjects, func(f finding.Finding) bool { return Authorize(f, in).HeldBy != "" }) {
		return ErrOutdated
	}
	return context.Cause(ctx)
}
