package target

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
)

// Find returns the target of a key and its labels, or nil. Its pass says so if its object does not decode.
func Find(ctx context.Context, m Management, children Children, key client.ObjectKey) (_ Target, labels map[string]string, _ error) {
	if cluster, found, err := capi.Find(ctx, read.Partly(m.Cache), key); err != nil {
		return nil, nil, err
	} else if found {
		return Cluster{Management: m, Children: children, Object: cluster}, cluster.Labels, nil
	}
	access, err := findAccess(ctx, m.Cache, key)
	if access == nil {
		return nil, nil, err
	}
	return &Enrolled{Management: m, Children: children, RancherCluster: access.Name}, access.Labels, nil
}

func findAccess(ctx context.Context, cache client.Reader, key client.ObjectKey) (*v1alpha1.RancherClusterAccess, error) {
	if key != rancher.EnrolledKey(key.Name) {
		return nil, nil
	}
	result := read.Get[v1alpha1.RancherClusterAccess](ctx, read.Partly(cache), "", key.Name)
	if access, _ := result.Found(); !meta.IsNoMatchError(result.Err()) {
		return access, result.Err()
	}
	return nil, nil
}
