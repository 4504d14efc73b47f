package read

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/text"
)

// Paging is how many objects one request asks for, and how many a list may have in all.
// A Most of 0 is for the management cluster, which is trusted to end its lists.
type Paging struct{ Size, Most int }

// Pages shows visit a list one page at a time, each read into a copy of blank.
func Pages[L client.ObjectList](ctx context.Context, c client.Reader, blank L, paging Paging, visit func(L), opts ...client.ListOption) error {
	subject, next := "a "+text.Short(kindOf(blank)), ""
	for asked := 0; paging.Most == 0 || asked < paging.Most; asked += paging.Size {
		page, _ := blank.DeepCopyObject().(L)
		if err := c.List(ctx, page, append([]client.ListOption{client.Limit(paging.Size), client.Continue(next)}, opts...)...); err != nil {
			return &Error{Subject: subject, Err: err}
		}
		visit(page)
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
	return fmt.Errorf("%s is longer than the limit of %d", subject, paging.Most)
}

// Metadata lists a child's objects of a kind, without their contents.
func Metadata(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, opts ...client.ListOption) ([]*metav1.PartialObjectMetadata, error) {
	var objects []*metav1.PartialObjectMetadata
	blank := &metav1.PartialObjectMetadataList{}
	blank.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := Pages(ctx, c, blank, Paging{Size: 250, Most: 5000}, func(page *metav1.PartialObjectMetadataList) {
		for i := range page.Items {
			page.Items[i].SetGroupVersionKind(kind)
			page.Items[i].ManagedFields = nil
			objects = append(objects, &page.Items[i])
		}
	}, opts...)
	if err != nil {
		return nil, err
	}
	return objects, nil
}
