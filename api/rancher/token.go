package rancher

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterRegistrationToken lets an agent register as the cluster that its namespace is named for.
// +kubebuilder:object:root=true
type ClusterRegistrationToken struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterRegistrationTokenSpec   `json:"spec,omitzero"`
	Status ClusterRegistrationTokenStatus `json:"status,omitzero"`
}

// ClusterRegistrationTokenSpec names the Rancher cluster.
type ClusterRegistrationTokenSpec struct {
	ClusterName string `json:"clusterName,omitempty"`
}

// ClusterRegistrationTokenStatus holds the value itself, or from Rancher 2.13.8 and 2.14.4 the
// name of a Secret beside the token.
type ClusterRegistrationTokenStatus struct {
	Token           string `json:"token,omitempty"`
	TokenSecretName string `json:"tokenSecretName,omitempty"`
	// These change with each rotation, when the Secret does.
	ExpiresAt            string `json:"expiresAt,omitempty"`
	GracePeriodExpiresAt string `json:"gracePeriodExpiresAt,omitempty"`
}

// ClusterRegistrationTokenList is a list of ClusterRegistrationTokens.
// +kubebuilder:object:root=true
type ClusterRegistrationTokenList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterRegistrationToken `json:"items"`
}
