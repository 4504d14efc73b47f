package pass

import (
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	err := from.List(ctx, &policies)
	// A diagnosis does without the CRD. The live read comes before a write, and does not.
	if live, ok := from.(client.Client); ok {
		err = confirmPolicyCRD(ctx, live, err)
	} else if meta.IsNoMatchError(err) {
		err = nil
	}
	if err != nil {
		return rules{}, fmt.Errorf("listing RancherImportPolicies: %w", err)
	}
	return rules{namespaceLabels: namespace.Labels, policies: policies.Items}, nil
}

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=rancherimportpolicies.addons.cluster.x-k8s.io,verbs=get

const policyCRD = "rancherimportpolicies.addons.cluster.x-k8s.io"

// errNoPolicyCRD is a Status, since a finding shows the words of no other error.
var errNoPolicyCRD = &apierrors.StatusError{ErrStatus: metav1.Status{
	Code:    http.StatusNotFound,
	Message: "the CRD " + policyCRD + " is missing or being deleted, so what may be repaired is not known; install it again",
}}

// confirmPolicyCRD returns nil if the list of policies that just ended with listErr is the whole truth.
func confirmPolicyCRD(ctx context.Context, live client.Client, listErr error) error {
	switch {
	case meta.IsNoMatchError(listErr):
		// Without any of Remora's CRDs only `remora repair` gets here, on a person's word.
		if _, err := live.RESTMapper().RESTMapping(v1alpha1.GroupVersion.WithKind("RancherImport").GroupKind()); meta.IsNoMatchError(err) {
			return nil
		}
		return errNoPolicyCRD
	case apierrors.IsNotFound(listErr):
		return errNoPolicyCRD
	case listErr != nil:
		return listErr
	}
	// A CRD that is being deleted loses its objects one by one, and is still served meanwhile.
	crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	err := live.Get(ctx, client.ObjectKey{Name: policyCRD}, crd)
	if apierrors.IsNotFound(err) || crd.DeletionTimestamp != nil {
		return errNoPolicyCRD
	}
	return err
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
