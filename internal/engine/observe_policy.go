package engine

import (
	"context"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/target"
)

// readPolicy finds the policy that applies to a target.
func (e *Engine) readPolicy(ctx context.Context, freshness target.Freshness, r target.Registration) (Policy, error) {
	var policies v1alpha1.RancherImportPolicyList
	var err error
	if live := e.Management.Live; freshness == target.Live {
		// The clusters of a mass repair share a read.
		var shared any
		shared, err, _ = e.livePolicies.Do("", func() (any, error) {
			var list v1alpha1.RancherImportPolicyList
			err := confirmPolicyCRD(ctx, live, read.Partly(live).List(ctx, &list))
			return list, err
		})
		policies, _ = shared.(v1alpha1.RancherImportPolicyList)
	} else if err = read.Partly(e.Management.Cache).List(ctx, &policies); meta.IsNoMatchError(err) {
		err = nil // A diagnosis does without the CRD. The live read comes before a write, and does not.
	}
	if err != nil {
		return Policy{}, fmt.Errorf("listing RancherImportPolicies: %w", err)
	}
	return Choose(e.Flags, policies.Items, r.NamespaceLabels, r.Labels), nil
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
