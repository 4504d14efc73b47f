package read

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/text"
)

const (
	pageSize = 250
	maxPages = 20
)

// Metadata lists objects of a kind without their contents, at most 5,000 of them.
func Metadata(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, opts ...client.ListOption) ([]*metav1.PartialObjectMetadata, error) {
	var objects []*metav1.PartialObjectMetadata
	subject, next := "the list of each "+kind.Kind, ""
	for range maxPages {
		page := &metav1.PartialObjectMetadataList{}
		page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := c.List(ctx, page, append([]client.ListOption{client.Limit(pageSize), client.Continue(next)}, opts...)...); err != nil {
			return nil, &Error{Subject: subject, Err: err}
		}
		for i := range page.Items {
			page.Items[i].SetGroupVersionKind(kind)
			page.Items[i].ManagedFields = nil
			objects = append(objects, &page.Items[i])
		}
		if next = page.Continue; next == "" {
			return objects, nil
		}
	}
	return nil, fmt.Errorf("%s is longer than the limit of %d", text.Short(subject), pageSize*maxPages)
}
