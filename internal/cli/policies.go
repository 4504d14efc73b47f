package cli

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/read"
)

// policyNames lists the policies, or none for a user who may not: the verdicts still name those that apply.
func policyNames(ctx context.Context, from client.Reader) (names []string) {
	var policies v1alpha1.RancherImportPolicyList
	if read.Partly(from).List(ctx, &policies) == nil {
		for i := range policies.Items {
			names = append(names, policies.Items[i].Name)
		}
	}
	return names
}
