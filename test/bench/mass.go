package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/crds"
	"github.com/remora/remora/test/lab/rancher"
)

const (
	// maxDownloads is the bound that the manager promises.
	maxDownloads = 32
	// unnoticed is how long Rancher is kept from noticing, or from answering.
	unnoticed = 3 * time.Second
)

// mass has the victims lose cattle-system at once, three times over.
func (b *bench) mass(ctx context.Context) (err error) {
	if err := b.running(ctx); err != nil {
		return err
	}
	b.profileCPU(ctx, "mass", time.Duration(b.Victims)*30*time.Millisecond)
	if b.restoredAll, err = b.fromReadyFalse(ctx, b.manager.Manager, b.shuffled()[:b.Victims]); err != nil {
		return err
	}
	b.report.note(fmt.Sprintf("Ready=False to %d restored", b.Victims), b.restoredAll.Seconds(), "s")
	b.report.note("peak of concurrent requests to Rancher", float64(b.Rancher.Requests().PeakOpen), "")
	for _, step := range []func(context.Context) error{b.settle, b.detection, b.settle, b.downloadBound, b.settle} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// fromReadyFalse gives any importer the same start. It is paused while the victims lose cattle-system
// and Rancher marks them, so it learns of both at once. Rancher then stands still until all are restored.
func (b *bench) fromReadyFalse(ctx context.Context, importer *lab.Manager, victims []*rig.Member) (time.Duration, error) {
	if err := syscall.Kill(importer.PID(), syscall.SIGSTOP); err != nil {
		return 0, err
	}
	err := errors.Join(rig.Each(victims, (*rig.Member).Wipe), rig.Until(ctx, victims, disconnected))
	defer freeze(inRancher(victims)...)()
	rig.Reset(victims...)
	b.Rancher.ResetPeak()
	started := time.Now()
	if err := errors.Join(err, syscall.Kill(importer.PID(), syscall.SIGCONT)); err != nil {
		return 0, err
	}
	err = rig.UntilWithin(ctx, time.Minute+time.Duration(len(victims))*(time.Second+100*b.RoundTrip), victims, rig.Restored)
	return latest(victims, agentCreated).Sub(started), err
}

func agentCreated(a rig.Activity) time.Time { return a.AgentCreated }

func inRancher(members []*rig.Member) (clusters []*rancher.Cluster) {
	for _, m := range members {
		clusters = append(clusters, m.Rancher)
	}
	return clusters
}

// detection is what the manager does before Rancher has noticed anything.
func (b *bench) detection(ctx context.Context) error {
	victims := b.shuffled()[:b.Victims]
	defer freeze(inRancher(victims)...)()
	rig.Reset(victims...)
	wiped := time.Now()
	err := errors.Join(rig.Each(victims, (*rig.Member).Wipe), rig.Until(ctx, victims, rig.Restored))
	var detected []time.Duration
	for _, m := range victims {
		detected = append(detected, m.Activity().FirstRequest.Sub(wiped))
	}
	b.report.note("without Ready=False: loss to the first request, quickest", percentile(detected, 1), "ms")
	b.report.note("without Ready=False: loss to the first request, median", percentile(detected, 50), "ms")
	b.report.note("without Ready=False: loss to all restored", latest(victims, agentCreated).Sub(wiped).Seconds(), "s")
	return err
}

// downloadBound stalls Rancher, since downloads from one that answers at once hardly overlap.
func (b *bench) downloadBound(ctx context.Context) error {
	victims := b.shuffled()[:b.Victims]
	defer freeze(inRancher(victims)...)() // While it says Connected, no ping adds to the count.
	rig.Reset(victims...)
	b.Rancher.ResetPeak()
	b.Rancher.SetFault(rancher.Slow)
	err := errors.Join(rig.Each(victims, (*rig.Member).Wipe), rig.Sleep(ctx, unnoticed))
	b.report.atMost(maxDownloads, "peak of concurrent downloads from a stalled Rancher", float64(b.Rancher.Requests().PeakOpen), "")
	b.Rancher.SetFault(rancher.NoFault)
	return errors.Join(err, rig.Until(ctx, victims, rig.Restored))
}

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
	if err := b.runPeer(ctx, "at "+concurrency, 1, concurrency); err != nil {
		return err
	}
	return b.runPeer(ctx, "at its defaults", 10)
}

func (b *bench) runPeer(ctx context.Context, how string, goal float64, args ...string) error {
	b.say("The peer %s", how)
	peer, err := b.StartProgram(b.peer, slices.Concat([]string{"--kubeconfig=" + b.Kubeconfig}, b.PeerArgs, args)...)
	if err != nil {
		return err
	}
	defer func() {
		peer.Kill()
		b.save("peer.log", []byte(peer.Log()), nil)
	}()
	if err := errors.Join(rig.Sleep(ctx, unnoticed), rig.Quiet(ctx, peer.PID(), 0.02)); err != nil || !peer.Running() {
		log := peer.Log()
		return errors.Join(err, fmt.Errorf("the peer does not come to rest:\n%s", log[max(0, len(log)-2000):]))
	}
	victims := b.shuffled()[:b.Victims]
	if len(args) == 0 {
		if err := b.peerDetection(ctx, victims); err != nil {
			return err
		}
	}
	took, err := b.fromReadyFalse(ctx, peer, victims)
	if err != nil {
		return err
	}
	peer.Kill()
	b.report.note(fmt.Sprintf("%s: Ready=False to %d recreated", how, b.Victims), took.Seconds(), "s")
	b.report.note(how+": peak of concurrent requests to Rancher", float64(b.Rancher.Requests().PeakOpen), "")
	b.report.atLeast(goal, how+": its time against the manager's", took.Seconds()/b.restoredAll.Seconds(), "x")
	return heal(ctx, victims)
}

func (b *bench) peerDetection(ctx context.Context, victims []*rig.Member) error {
	defer freeze(inRancher(victims)...)()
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
