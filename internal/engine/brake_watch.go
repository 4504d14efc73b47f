package engine

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/management"
)

// Records is the kind from which the brake is derived, and that quick passes read. A change to it starts a pass
// only if the RancherImport is no longer at rest, was deleted, or has a new repair, which may be another process's.
var Records = management.Kind{
	Object:   &v1alpha1.RancherImport{},
	Sharded:  true,
	Clusters: management.Itself,
	// A quick pass may have confirmed the old verdict from a cache that lagged.
	Outdates: func(before, after client.Object) bool {
		was, _ := before.(*v1alpha1.RancherImport)
		is, _ := after.(*v1alpha1.RancherImport)
		return atRest(was.Status) && !atRest(is.Status)
	},
	Routine: func(obj client.Object) {
		record, _ := obj.(*v1alpha1.RancherImport)
		repairs := record.Status.Repairs
		record.Status = v1alpha1.RancherImportStatus{}
		if len(repairs) > 0 {
			record.Status.Repairs = []v1alpha1.Repair{{ID: repairs[len(repairs)-1].ID}}
		}
	},
}

// Follow tells the brake of the RancherImports in a cache of Records that a selector matches. It returns once the brake knows those that exist.
func (b *Brake) Follow(ctx context.Context, informers cache.Informers, shard labels.Selector) error {
	informer, err := informers.GetInformer(ctx, Records.Object)
	if err != nil {
		return fmt.Errorf("watching RancherImports: %w", err)
	}
	record := func(item any) {
		obj, _ := item.(*v1alpha1.RancherImport)
		if shard.Matches(labels.Set(obj.Labels)) {
			b.Record(client.ObjectKeyFromObject(obj), obj.Status, time.Now())
		} else {
			b.Forget(client.ObjectKeyFromObject(obj), time.Now())
		}
	}
	handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    record,
		UpdateFunc: func(_, item any) { record(item) },
		DeleteFunc: func(item any) {
			if name, err := toolscache.DeletionHandlingObjectToName(item); err == nil {
				b.Forget(name.AsNamespacedName(), time.Now())
			}
		},
	})
	if err != nil {
		return fmt.Errorf("watching RancherImports: %w", err)
	}
	toolscache.WaitForCacheSync(ctx.Done(), handler.HasSynced)
	return context.Cause(ctx)
}
