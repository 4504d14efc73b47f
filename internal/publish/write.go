package publish

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/read"
)

// write rewrites the live annotation of a Rancher cluster, and touches nothing else.
func write(ctx context.Context, live client.Client, id string, ours func(entry) bool, want *entry) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		before := &metav1.PartialObjectMetadata{}
		before.SetGroupVersionKind(rancherv3.Management.WithKind("Cluster"))
		if err := live.Get(ctx, client.ObjectKey{Name: id}, before); err != nil {
			return err
		}
		annotation, err := rewrite(before.Annotations[Annotation], ours, want)
		if err != nil || annotation == before.Annotations[Annotation] {
			return err
		}
		after := before.DeepCopy()
		if metav1.SetMetaDataAnnotation(&after.ObjectMeta, Annotation, annotation); annotation == "" {
			delete(after.Annotations, Annotation)
		}
		return live.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("writing the line of Rancher cluster %s: %w", id, err)
	}
	return nil
}

// Lines is the lines that one manager has published, or with no Lease those of all.
type Lines struct {
	Live  client.Client
	Lease string
}

func (l Lines) has(e entry) bool { return l.Lease == "" || e.Lease == l.Lease }

// Find lists the Rancher clusters that have such a line.
func (l Lines) Find(ctx context.Context) (ids []string, _ error) {
	blank := &metav1.PartialObjectMetadataList{}
	blank.SetGroupVersionKind(rancherv3.Management.WithKind("ClusterList"))
	if _, err := l.Live.RESTMapper().RESTMapping(rancherv3.Management.WithKind("Cluster").GroupKind()); meta.IsNoMatchError(err) {
		return nil, err
	}
	err := read.Pages(ctx, l.Live, blank, read.Paging{Size: 250}, func(page *metav1.PartialObjectMetadataList) {
		for i := range page.Items {
			if annotation := page.Items[i].Annotations[Annotation]; strings.Contains(annotation, entryType) {
				if cleared, _ := rewrite(annotation, l.has, nil); cleared != annotation {
					ids = append(ids, page.Items[i].Name)
				}
			}
		}
	})
	return ids, err
}

// Clear takes them off one Rancher cluster.
func (l Lines) Clear(ctx context.Context, id string) error { return write(ctx, l.Live, id, l.has, nil) }
