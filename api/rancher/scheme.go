// Package rancher declares the few fields of Rancher's and Fleet's kinds that Remora reads,
// under upstream's JSON names. The types are partial, so their objects may be patched but
// must never be updated whole.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
package rancher

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API groups of these kinds.
var (
	Management   = schema.GroupVersion{Group: "management.cattle.io", Version: "v3"}
	Provisioning = schema.GroupVersion{Group: "provisioning.cattle.io", Version: "v1"}
	Fleet        = schema.GroupVersion{Group: "fleet.cattle.io", Version: "v1alpha1"}
)

// AddToScheme registers the kinds of this package.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(Management,
		&Cluster{}, &ClusterList{},
		&Setting{}, &SettingList{},
		&Feature{}, &FeatureList{},
		&ClusterRegistrationToken{}, &ClusterRegistrationTokenList{})
	metav1.AddToGroupVersion(s, Management)

	s.AddKnownTypeWithName(Provisioning.WithKind("Cluster"), &ProvisioningCluster{})
	s.AddKnownTypeWithName(Provisioning.WithKind("ClusterList"), &ProvisioningClusterList{})
	metav1.AddToGroupVersion(s, Provisioning)

	s.AddKnownTypeWithName(Fleet.WithKind("Cluster"), &FleetCluster{})
	s.AddKnownTypeWithName(Fleet.WithKind("ClusterList"), &FleetClusterList{})
	s.AddKnownTypes(Fleet, &BundleDeployment{}, &ClusterRegistration{}, &ClusterRegistrationList{})
	metav1.AddToGroupVersion(s, Fleet)
	return nil
}
