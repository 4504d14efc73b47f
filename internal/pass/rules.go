package pass

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/repair"
)

// rules is what decides, beside a Cluster's own labels, whether it is selected and which policy it has.
type rules struct {
	namespaceLabels map[string]string
	policies        []v1alpha1.RancherImportPolicy
}

// readRules takes "" for a cluster that is in no namespace.
func readRules(ctx context.Context, from client.Reader, namespaceName string) (rules, error) {
	var namespace corev1.Namespace
	if namespaceName != "" {
		if err := from.Get(ctx, client.ObjectKey{Name: namespaceName}, &namespace); err != nil {
			return rules{}, fmt.Errorf("reading Namespace %s: %w", namespaceName, err)
		}
	}
	var policies v1alpha1.RancherImportPolicyList
	if err := from.List(ctx, &policies); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return rules{}, fmt.Errorf("listing RancherImportPolicies: %w", err)
	}
	return rules{namespaceLabels: namespace.Labels, policies: policies.Items}, nil
}

func (p *pass) rulesNamespace() string {
	if p.Unowned != nil {
		return ""
	}
	return p.Cluster.Namespace
}

func (p *pass) applyRules(r rules) (selected bool, _ repair.Policy) {
	return p.Unowned != nil || p.Cluster.Selected(r.namespaceLabels), repair.Choose(p.Flags, r.policies, r.namespaceLabels, p.Cluster.Labels)
}
