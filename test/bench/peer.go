package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab/crds"
)

// massByPeer runs the same scenario with another importer in place of the manager.
func (b *bench) massByPeer(ctx context.Context) error {
	if b.peer == "" {
		b.say("Skipped without --peer")
		return nil
	}
	if b.restoredAll == 0 {
		return errors.New("it needs the scenario mass first, to compare with")
	}
	b.stop()
	if b.peerCRDs != "" {
		set, err := crds.Read(b.peerCRDs)
		if err != nil {
			return err
		}
		if err := crds.Install(ctx, b.Management.Config, set); err != nil {
			return err
		}
	}
	// The quick run is first, as it also lets the peer put its own marks on every cluster.
	concurrency := "--concurrency=" + strconv.Itoa(b.Concurrency)
	if err := b.againstPeer(ctx, "at "+concurrency, massRounds, 1, concurrency); err != nil {
		return err
	}
	return b.againstPeer(ctx, "at its defaults", 1, 10)
}

func (b *bench) againstPeer(ctx context.Context, how string, rounds int, goal float64, args ...string) error {
	b.say("The peer %s", how)
	took, err := b.median(fmt.Sprintf("%s: Ready=False to %d recreated", how, b.Victims), rounds, func() (time.Duration, error) {
		return b.runPeer(ctx, args...)
	})
	if err != nil {
		return err
	}
	b.report.note(how+": peak of concurrent requests to Rancher", float64(b.Rancher.Requests().PeakOpen), "")
	b.report.atLeast(goal, how+": its time against the manager's, by medians", took.Seconds()/b.restoredAll.Seconds(), "x")
	return nil
}

func (b *bench) runPeer(ctx context.Context, args ...string) (time.Duration, error) {
	peer, err := b.StartProgram(b.peer, slices.Concat([]string{"--kubeconfig=" + b.Kubeconfig}, b.PeerArgs, args)...)
	if err != nil {
		return 0, err
	}
	defer func() {
		peer.Kill()
		b.save("peer.log", []byte(peer.Log()), nil)
	}()
	if err := errors.Join(rig.Sleep(ctx, unnoticed), rig.Quiet(ctx, peer.PID(), 0.02)); err != nil || !peer.Running() {
		log := peer.Log()
		return 0, errors.Join(err, fmt.Errorf("the peer does not come to rest:\n%s", log[max(0, len(log)-2000):]))
	}
	victims := b.shuffled()[:b.Victims]
	if len(args) == 0 {
		if err := b.peerDetection(ctx, victims); err != nil {
			return 0, err
		}
	}
	took, err := b.fromReadyFalse(ctx, peer, victims)
	if err != nil {
		return 0, err
	}
	peer.Kill()
	return took, heal(ctx, victims)
}

func (b *bench) peerDetection(ctx context.Context, victims []*rig.Member) error {
	defer rig.Freeze(victims...)()
	rig.Reset(victims...)
	err := errors.Join(rig.Each(victims, (*rig.Member).Wipe), rig.Sleep(ctx, unnoticed))
	contacted := slices.DeleteFunc(slices.Clone(victims), func(m *rig.Member) bool { return m.Activity().FirstRequest.IsZero() })
	b.report.note(fmt.Sprintf("without Ready=False: children contacted within %s of the loss", unnoticed), float64(len(contacted)), "")
	return errors.Join(err, heal(ctx, victims))
}

// heal is needed because an agent as the import manifest has it does not connect.
func heal(ctx context.Context, members []*rig.Member) error {
	if err := rig.Each(members, func(m *rig.Member) error { return m.Rancher.Redeploy(ctx) }); err != nil {
		return err
	}
	return rig.Until(ctx, members, (*rig.Member).Healthy)
}
