package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/remora/remora/api/v1alpha1"
)

// Patience is far more than any wait takes that is going to end, on a busy machine too.
func Patience(members int) time.Duration {
	return 2*time.Minute + time.Duration(members)*2*time.Second/3
}

// Until waits until check has returned nil once for each member.
func Until(ctx context.Context, members []*Member, check func(*Member) error) error {
	return UntilWithin(ctx, Patience(len(members)), members, check)
}

// UntilWithin is Until with a timeout of the caller's.
func UntilWithin(ctx context.Context, timeout time.Duration, members []*Member, check func(*Member) error) error {
	return Poll(ctx, timeout, func() error {
		for ; len(members) > 0; members = members[1:] {
			if err := check(members[0]); err != nil {
				return fmt.Errorf("%s: %w", members[0].Key(), err)
			}
		}
		return nil
	})
}

// Poll waits until check returns nil. It rests four times as long as a failed check took,
// so that it takes little from what it waits for.
func Poll(ctx context.Context, timeout time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		started := time.Now()
		err := check()
		if err == nil {
			return nil
		}
		if Sleep(ctx, min(max(4*time.Since(started), 20*time.Millisecond), 3*time.Second)) != nil {
			return errors.Join(ctx.Err(), err)
		}
	}
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Watched is a check that a manager watches the child, which Remora does once it has read it.
func Watched(m *Member) error {
	if m.Sim.Watches() == 0 {
		return errors.New("nothing watches the child")
	}
	return nil
}

// WatchedObjects is the agent's eight fixed objects and its Secret.
const WatchedObjects = 9

// FullyWatched is a check that all watches are open on a healthy child. After a start, most wait for the passes.
func FullyWatched(m *Member) error {
	if n := m.Sim.Watches(); n < WatchedObjects {
		return fmt.Errorf("the child has %d watches", n)
	}
	return nil
}

// Restored is a check that the agent's Deployment was created since Reset.
func Restored(m *Member) error {
	if m.Activity().AgentCreated.IsZero() {
		return errors.New("the agent has not been created")
	}
	return nil
}

// Statuses reads every RancherImport.
func (f *Fleet) Statuses(ctx context.Context) (map[client.ObjectKey]v1alpha1.RancherImportStatus, error) {
	var list v1alpha1.RancherImportList
	err := f.Client.List(ctx, &list)
	statuses := map[client.ObjectKey]v1alpha1.RancherImportStatus{}
	for i := range list.Items {
		statuses[client.ObjectKeyFromObject(&list.Items[i])] = list.Items[i].Status
	}
	return statuses, err
}

// WaitStatus waits until each member's status has been as wanted.
func (f *Fleet) WaitStatus(ctx context.Context, members []*Member, what string, wanted func(v1alpha1.RancherImportStatus) bool) error {
	members = slices.Clone(members)
	return Poll(ctx, Patience(len(members)), func() error {
		statuses, err := f.Statuses(ctx)
		if err != nil {
			return err
		}
		if members = slices.DeleteFunc(members, func(m *Member) bool { return wanted(statuses[m.Key()]) }); len(members) == 0 {
			return nil
		}
		last, _ := yaml.Marshal(statuses[members[0].Key()]) // API types always encode.
		return fmt.Errorf("waiting for %s on %d clusters, such as %s:\n%s", what, len(members), members[0].Key(), last)
	})
}

// Finds is for WaitStatus: it wants a finding with that reason.
func Finds(reason v1alpha1.Reason) func(v1alpha1.RancherImportStatus) bool {
	return func(status v1alpha1.RancherImportStatus) bool {
		return slices.ContainsFunc(status.Findings, func(f v1alpha1.Finding) bool { return f.Reason == reason })
	}
}

// Settled says whether a status is Ready, with no repair open or owed.
func Settled(status v1alpha1.RancherImportStatus) bool {
	return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ReadyCondition) &&
		meta.IsStatusConditionTrue(status.Conditions, v1alpha1.RancherConnectedCondition) &&
		meta.IsStatusConditionTrue(status.Conditions, v1alpha1.FleetAgentHealthyCondition) &&
		!status.RedeployPending && !slices.ContainsFunc(status.Repairs, v1alpha1.Repair.Open)
}

// Settle waits until the members are healthy and watched, and Remora has recorded that.
func (f *Fleet) Settle(ctx context.Context, members []*Member) error {
	err := Until(ctx, members, func(m *Member) error { return errors.Join(m.Healthy(), Watched(m)) })
	if err != nil {
		// The status usually says why.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		return errors.Join(err, f.WaitStatus(ctx, members, "Ready", Settled))
	}
	return f.WaitStatus(ctx, members, "every repair to end", Settled)
}
