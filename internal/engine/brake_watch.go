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
	"github.com/remora/remora/internal/action"
	"github.com/remora/remora/internal/management"
)

// Records is the kind from which the brake is derived. A change to it starts a pass only if
// the RancherImport was deleted, or has a new repair, which may be another process's.
var Records = management.Kind{
	Object:   &v1alpha1.RancherImport{},
	Sharded:  true,
	Clusters: management.Itself,
	Trim: func(obj client.Object) {
		record, _ := obj.(*v1alpha1.RancherImport)
		kept := v1alpha1.RancherImportStatus{Lease: record.Status.Lease}
		for i, r := range record.Status.Repairs {
			if action.Disruptive(r.Reason, r.Action) || i == len(record.Status.Repairs)-1 {
				r.Message, r.Object, r.By, r.ChildUID = "", "", "", ""
				for j, w := range r.Writes {
					r.Writes[j] = v1alpha1.Write{Verb: w.Verb, State: w.State}
				}
				if !r.Open() && !r.Unfinished() {
					r.Writes = nil
				}
				kept.Repairs = append(kept.Repairs, r)
			}
		}
		for _, f := range record.Status.Findings {
			if f.HeldBy == v1alpha1.HeldByBrake {
				kept.Findings = append(kept.Findings, v1alpha1.Finding{Reason: f.Reason, HeldBy: f.HeldBy, Input: f.Input})
			}
		}
		record.Status = kept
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
