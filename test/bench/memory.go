package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab/rancher"
	"github.com/remora/remora/test/simchild"
)

const (
	mebibyte = 1 << 20
	// clusterCacheWatches is how many watches ./clustercache opens in each child.
	clusterCacheWatches = 7
)

// measureEmpty finds what each program needs before it has any cluster.
func (b *bench) measureEmpty(ctx context.Context) (err error) {
	if err := b.fresh(ctx); err != nil {
		return err
	}
	if b.emptyManager, err = b.manager.Usage(ctx); err != nil || b.clusterCache == "" {
		return err
	}
	b.emptyClusterCache, err = b.measureClusterCache(ctx)
	return err
}

func (b *bench) measureClusterCache(ctx context.Context) (_ rig.Usage, err error) {
	b.stop()
	if err := rig.Until(ctx, b.Members(), unwatched); err != nil {
		return rig.Usage{}, err
	}
	if b.manager, err = b.StartOther(b.clusterCache); err != nil {
		return rig.Usage{}, err
	}
	defer b.stop()
	if err := rig.Until(ctx, b.Members(), func(m *rig.Member) error {
		if n := m.Sim.Watches(); n < clusterCacheWatches {
			return fmt.Errorf("clustercache has %d watches", n)
		}
		return nil
	}); err != nil {
		return rig.Usage{}, err
	}
	if err := rig.Sleep(ctx, 2*time.Second); err != nil { // As long as settle waits. Its health probes never rest.
		return rig.Usage{}, err
	}
	return b.manager.Usage(ctx)
}

// memory gives each figure per child, less what the program needs with no cluster.
func (b *bench) memory(ctx context.Context) error {
	if err := b.fresh(ctx); err != nil {
		return err
	}
	usage, err := b.manager.Usage(ctx)
	if err != nil {
		return err
	}
	b.profileHeap(ctx, "memory")
	ours := b.perChild(usage, b.emptyManager)
	b.report.note("resident with no cluster", b.emptyManager.Resident/mebibyte, "MiB")
	b.report.note(fmt.Sprintf("resident with %d clusters", b.size()), usage.Resident/mebibyte, "MiB")
	b.report.atMost(0.5, "resident per child", ours.resident, "MiB")
	b.report.note("live heap and stacks per child", ours.live, "MiB")
	b.report.note("goroutines per child", ours.goroutines, "")
	b.report.note("watches per child", float64(b.Members()[0].Sim.Watches()), "")
	if b.clusterCache == "" {
		b.say("No comparison without --clustercache")
		return nil
	}

	if usage, err = b.measureClusterCache(ctx); err != nil {
		return err
	}
	theirs := b.perChild(usage, b.emptyClusterCache)
	b.report.note(fmt.Sprintf("clustercache, with %d watches: resident per child", clusterCacheWatches), theirs.resident, "MiB")
	b.report.note("clustercache: live heap and stacks per child", theirs.live, "MiB")
	b.report.note("clustercache: goroutines per child", theirs.goroutines, "")
	b.report.atMost(0.5, "resident per child, against clustercache", ours.resident/theirs.resident, "x")
	b.report.note("live per child, against clustercache", ours.live/theirs.live, "x")
	return nil
}

// notePeak reports the most that the manager has held since its start, with no collection forced.
func (b *bench) notePeak() error {
	peak, err := rig.PeakResident(b.manager.PID())
	b.report.note("peak resident", peak, "MiB")
	b.report.note("peak resident per child", (peak-b.emptyManager.Resident/mebibyte)/float64(b.size()), "MiB")
	return err
}

type childCost struct{ resident, live, goroutines float64 }

func (b *bench) perChild(usage, empty rig.Usage) childCost {
	n := float64(b.size())
	return childCost{
		resident:   (usage.Resident - empty.Resident) / n / mebibyte,
		live:       (usage.Live - empty.Live) / n / mebibyte,
		goroutines: float64(usage.Goroutines-empty.Goroutines) / n,
	}
}

// The ballast. A manager that kept it would grow by some 30 MiB for each child, and 100 MiB for the management cluster.
const (
	ballastChildren   = 10
	largeSecrets      = 10
	helmReleases      = 200
	pods              = 2000
	unrelatedSecrets  = 1000
	largeSecretBytes  = 1000 << 10
	mediumSecretBytes = 100 << 10
	ballastNamespace  = "ballast"
)

// ballast compares two new managers, before and after the fleet gains what is none of their business.
func (b *bench) ballast(ctx context.Context) (err error) {
	measure := func() (rig.Usage, error) {
		if err := b.fresh(ctx); err != nil {
			return rig.Usage{}, err
		}
		return b.manager.Usage(ctx)
	}
	before, err := measure()
	if err != nil {
		return err
	}
	children := b.shuffled()[:ballastChildren]
	defer func() {
		err = errors.Join(err, b.Client.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(ballastNamespace)),
			rig.Each(children, func(m *rig.Member) error { return eachBallast(m.Sim.Delete) }),
			rig.Quiet(ctx, os.Getpid(), 0.1)) // Rancher's stand-in reads every Secret as it goes.
	}()
	if err := errors.Join(b.addUnrelatedSecrets(ctx), rig.Each(children, func(m *rig.Member) error {
		return eachBallast(func(object simchild.Object) error { return m.Sim.Seed(object) })
	})); err != nil {
		return err
	}
	watching, err := b.manager.Usage(ctx)
	if err != nil {
		return err
	}
	after, err := measure()
	if err != nil {
		return err
	}
	// Two runs of the same manager differ by a few percent.
	noise := (2*mebibyte + before.Live/20) / mebibyte
	b.report.note("live heap and stacks without ballast", before.Live/mebibyte, "MiB")
	b.report.atMost(noise, "growth as ballast arrives", (watching.Live-before.Live)/mebibyte, "MiB")
	b.report.atMost(noise, "growth after a start with ballast", (after.Live-before.Live)/mebibyte, "MiB")
	b.report.note("growth of the resident set after that start", (after.Resident-before.Resident)/mebibyte, "MiB")
	return nil
}

// eachBallast puts everything beside the agent, where it is hardest to ignore.
func eachBallast(do func(simchild.Object) error) error {
	var errs []error
	for i := range largeSecrets {
		errs = append(errs, do(secret(rancher.AgentNamespace, fmt.Sprint("large-", i), corev1.SecretTypeOpaque, largeSecretBytes)))
	}
	for i := range helmReleases {
		release := secret(rancher.AgentNamespace, fmt.Sprintf("sh.helm.release.v1.app-%d.v1", i), "helm.sh/release.v1", mediumSecretBytes)
		release.Labels = map[string]string{"owner": "helm", "name": fmt.Sprint("app-", i), "status": "deployed"}
		errs = append(errs, do(release))
	}
	for i := range pods {
		errs = append(errs, do(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: rancher.AgentNamespace, Name: fmt.Sprint("app-", i)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		}))
	}
	return errors.Join(errs...)
}

func (b *bench) addUnrelatedSecrets(ctx context.Context) error {
	if err := b.EnsureNamespace(ctx, ballastNamespace); err != nil {
		return err
	}
	var creates errgroup.Group
	creates.SetLimit(4)
	for i := range unrelatedSecrets {
		creates.Go(func() error {
			return b.Client.Create(ctx, secret(ballastNamespace, fmt.Sprint("unrelated-", i), corev1.SecretTypeOpaque, mediumSecretBytes))
		})
	}
	return creates.Wait()
}

func secret(namespace, name string, kind corev1.SecretType, size int) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Type: kind, Data: map[string][]byte{"data": make([]byte, size)},
	}
}
