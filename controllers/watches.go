package controllers

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/management"
)

// watch rings for the Clusters that a change to an object of the kind concerns. It returns once
// it has rung for the objects that exist.
func (r *reconciler) watch(ctx context.Context, kind management.Kind, informers cache.Cache) error {
	if kind.Clusters == nil {
		return nil
	}
	ring := func(priority int, item any) {
		if gone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
			item = gone.Obj
		}
		if obj, ok := item.(client.Object); ok {
			if kind.Urgent != nil && kind.Urgent(obj) {
				priority = priorityUrgent
			}
			r.queue.add(priority, kind.Clusters(ctx, r.engine.Management.Cache, obj)...)
		}
	}
	informer, err := informers.GetInformer(ctx, kind.Object)
	if err != nil {
		return fmt.Errorf("watching %s: %w", kind.GVK().GroupKind(), err)
	}
	handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, atStart bool) {
			if _, own := obj.(*v1alpha1.RancherImport); atStart {
				ring(priorityRoutine, obj)
			} else if !own {
				ring(priorityChange, obj)
			}
		},
		UpdateFunc: func(before, after any) {
			if differ(kind, before, after) {
				ring(priorityChange, before)
				ring(priorityChange, after)
			}
		},
		DeleteFunc: func(obj any) { ring(priorityChange, obj) },
	})
	if err != nil {
		return fmt.Errorf("watching %s: %w", kind.GVK().GroupKind(), err)
	}
	toolscache.WaitForCacheSync(ctx.Done(), handler.HasSynced)
	return nil
}

// differ compares trimmed objects, so that Rancher's steady status updates start no passes.
func differ(kind management.Kind, before, after any) bool {
	bare := func(item any) client.Object {
		obj, _ := item.(client.Object)
		obj, _ = obj.DeepCopyObject().(client.Object)
		obj.SetResourceVersion("")
		obj.SetGeneration(0)
		if kind.Routine != nil {
			kind.Routine(obj)
		}
		return obj
	}
	return !equality.Semantic.DeepEqual(bare(before), bare(after))
}
