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

// records rings for a RancherImport that was deleted, or whose history `remora repair` added to.
var records = management.Kind{
	Object:   &v1alpha1.RancherImport{},
	Sharded:  true,
	Clusters: management.Itself,
	Trim: func(obj client.Object) {
		record, _ := obj.(*v1alpha1.RancherImport)
		repairs := record.Status.Repairs
		record.Status = v1alpha1.RancherImportStatus{}
		if len(repairs) > 0 {
			record.Status.Repairs = []v1alpha1.Repair{{Time: repairs[len(repairs)-1].Time}}
		}
	},
}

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
			r.queue.ring(priority, kind.Clusters(ctx, r.runner.Cache, obj)...)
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
