package controllers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/engine"
	"github.com/remora/remora/internal/management"
)

// watchKinds waits for the kinds without which no pass can run, and takes up the others as they come.
func (r *reconciler) watchKinds(ctx context.Context, cached *management.Cache) error {
	kinds := append([]management.Kind{engine.Records}, engine.Kinds(r.version)...)
	for i := range kinds {
		// Only the command line does without Remora's own CRDs.
		kinds[i].Optional = kinds[i].Optional && kinds[i].GVK().Group != v1alpha1.GroupVersion.Group
	}
	informers := make([]cache.Cache, len(kinds))
	load := func(i int) func() error {
		return func() (err error) {
			informers[i], err = cached.Load(ctx, kinds[i])
			return err
		}
	}
	// The optional ones come second, since their CRDs often arrive with the required ones.
	for _, optional := range []bool{false, true} {
		for i, kind := range kinds {
			if kind.Optional != optional {
				continue
			}
			err := await(ctx, kind.GVK().GroupKind().String(), func() error {
				if err := load(i)(); !optional || !meta.IsNoMatchError(err) {
					return err
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	shard := labels.Set{}
	if r.WatchFilter != "" {
		shard[clusterv1.WatchLabel] = r.WatchFilter
	}
	if err := r.engine.Brake.Follow(ctx, informers[0], shard.AsSelector()); err != nil {
		return err
	}
	for i, kind := range kinds {
		if informers[i] != nil {
			if err := r.watch(ctx, kind, informers[i]); err != nil {
				return err
			}
			continue
		}
		go func() {
			if await(ctx, kind.GVK().GroupKind().String()+" (optional)", load(i)) == nil {
				if err := r.watch(ctx, kind, informers[i]); err != nil && ctx.Err() == nil {
					log.FromContext(ctx).Error(err, "Changes to a kind wait for the next pass")
				}
			}
		}()
	}
	return nil
}

// await tries until it works, and says what it waits for whenever that changes.
func await(ctx context.Context, kind string, try func() error) error {
	logger, said := log.FromContext(ctx).WithValues("kind", kind), ""
	return wait.PollUntilContextCancel(ctx, 5*time.Second, true, func(context.Context) (bool, error) {
		err := try()
		switch {
		case err == nil && said != "":
			logger.Info("The wait is over")
		case err == nil || err.Error() == said || ctx.Err() != nil:
		case meta.IsNoMatchError(err):
			logger.Info("Waiting for a CRD to be installed")
			said = err.Error()
		default:
			logger.Error(err, "Waiting until a kind can be read")
			said = err.Error()
		}
		return err == nil, nil
	})
}
