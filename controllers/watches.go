package controllers

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/read"
)

type workQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// watch queues the Clusters that a change to an object of the kind concerns. It returns once
// it has done so for the objects that exist.
func (r *reconciler) watch(ctx context.Context, kind cachedKind) error {
	enqueue := func(ctx context.Context, priority int, obj client.Object) {
		if kind.Urgent != nil && kind.Urgent(obj) {
			priority = priorityUrgent
		}
		r.queue.add(priority, kind.Clusters(ctx, r.cache.Unchecked(), obj)...)
	}
	changes := source.Kind[client.Object](kind.informers, kind.Object, handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, _ workQueue) {
			logUnreadable(ctx, e.Object)
			if _, own := e.Object.(*v1alpha1.RancherImport); e.IsInInitialList {
				enqueue(ctx, priorityRoutine, e.Object)
			} else if !own {
				enqueue(ctx, priorityChange, e.Object)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, _ workQueue) {
			if read.Unreadable(e.ObjectOld) == nil {
				logUnreadable(ctx, e.ObjectNew)
			}
			enqueue(ctx, priorityChange, e.ObjectOld)
			enqueue(ctx, priorityChange, e.ObjectNew)
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ workQueue) { enqueue(ctx, priorityChange, e.Object) },
	}, predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return differ(kind.Kind, e.ObjectOld, e.ObjectNew) }})
	if err := changes.Start(ctx, r.queue); err != nil {
		return err
	}
	return changes.WaitForSync(ctx)
}

// logUnreadable names also the objects that no verdict rests on.
func logUnreadable(ctx context.Context, obj client.Object) {
	if err := read.Unreadable(obj); err != nil {
		log.FromContext(ctx).Error(err, "An object is unreadable")
	}
}

// differ compares trimmed objects, so that Rancher's steady status updates start no passes.
func differ(kind management.Kind, before, after client.Object) bool {
	bare := func(obj client.Object) client.Object {
		obj, _ = obj.DeepCopyObject().(client.Object)
		obj.SetResourceVersion("")
		obj.SetGeneration(0)
		if kind.Routine != nil {
			kind.Routine(obj)
		}
		return obj
	}
	return kind.Outdates != nil && kind.Outdates(before, after) || !equality.Semantic.DeepEqual(bare(before), bare(after))
}
