package upstream

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClusterObject is a v3 Cluster.
type ClusterObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              ClusterSpec   `json:"spec"`
	Status            ClusterStatus `json:"status"`
}

// ClusterSpec is what a user sets on a Rancher cluster.
type ClusterSpec struct {
	DisplayName        string          `json:"displayName,omitempty"`
	Internal           bool            `json:"internal,omitempty"`
	FleetWorkspaceName string          `json:"fleetWorkspaceName,omitempty"`
	AgentEnvVars       []corev1.EnvVar `json:"agentEnvVars,omitempty"`
	AgentImageOverride string          `json:"agentImageOverride,omitempty"`
	DesiredAgentImage  string          `json:"desiredAgentImage,omitempty"`
	Customization      *Customization  `json:"clusterAgentDeploymentCustomization,omitempty"`
	Registry           *Registry       `json:"importedConfig,omitempty"`
}

// Registry is a cluster's own. Its pull secrets are Secrets of type basic-auth in the cluster's Fleet workspace.
type Registry struct {
	URL         string   `json:"privateRegistryURL,omitempty"`
	PullSecrets []string `json:"privateRegistryPullSecrets,omitempty"`
}

// Customization changes the agent's Deployment.
type Customization struct {
	AppendTolerations []corev1.Toleration          `json:"appendTolerations,omitempty"`
	OverrideAffinity  *corev1.Affinity             `json:"overrideAffinity,omitempty"`
	OverrideResources *corev1.ResourceRequirements `json:"overrideResourceRequirements,omitempty"`
	Scheduling        *Scheduling                  `json:"schedulingCustomization,omitempty"`
}

// Scheduling asks for a PodDisruptionBudget, and in the second phase for a PriorityClass.
type Scheduling struct {
	PriorityClass    *PriorityClass    `json:"priorityClass,omitempty"`
	DisruptionBudget *DisruptionBudget `json:"podDisruptionBudget,omitempty"`
}

// PriorityClass is the agent's priority.
type PriorityClass struct {
	Value int32 `json:"value"`
}

// DisruptionBudget is the agent's PodDisruptionBudget.
type DisruptionBudget struct {
	MinAvailable string `json:"minAvailable"`
}

// ClusterStatus is what Rancher records.
type ClusterStatus struct {
	Conditions []Condition `json:"conditions,omitempty"`
	Driver     string      `json:"driver,omitempty"`
	Provider   string      `json:"provider,omitempty"`
	CACert     string      `json:"caCert,omitempty"`
	Deployed   `json:",inline"`
}

// Deployed is the record of the last successful second phase.
type Deployed struct {
	AgentImage           string          `json:"agentImage,omitempty"`
	AgentFeatures        map[string]bool `json:"agentFeatures,omitempty"`
	AppliedAgentEnvVars  []corev1.EnvVar `json:"appliedAgentEnvVars,omitempty"`
	AppliedCustomization *Customization  `json:"appliedClusterAgentDeploymentCustomization,omitempty"`
	PullSecretsHash      string          `json:"appliedClusterAgentImagePullSecretsHash,omitempty"`
}

// Same is false if the difference makes Rancher deploy again.
func (d Deployed) Same(other Deployed) bool {
	return d.AgentImage == other.AgentImage && d.PullSecretsHash == other.PullSecretsHash &&
		sameFeatures(d.AgentFeatures, other.AgentFeatures) &&
		equality.Semantic.DeepEqual(d.AppliedAgentEnvVars, other.AppliedAgentEnvVars) &&
		equality.Semantic.DeepEqual(d.AppliedCustomization, other.AppliedCustomization)
}

// Condition is a condition in Rancher's form, which has no transition time.
type Condition struct {
	Type           string `json:"type"`
	Status         string `json:"status"`
	Reason         string `json:"reason,omitempty"`
	Message        string `json:"message,omitempty"`
	LastUpdateTime string `json:"lastUpdateTime,omitempty"`
}

// Is says whether a condition is True.
func (s ClusterStatus) Is(conditionType string) bool {
	for _, c := range s.Conditions {
		if c.Type == conditionType {
			return c.Status == "True"
		}
	}
	return false
}

// WithConnected returns a copy that has the conditions Connected and Ready.
func (s ClusterStatus) WithConnected(connected bool) ClusterStatus {
	if connected {
		return s.With(Condition{Type: "Connected", Status: "True"}).With(Condition{Type: "Ready", Status: "True"})
	}
	return s.With(Condition{Type: "Connected", Status: "False"}).
		With(Condition{Type: "Ready", Status: "False", Reason: "Disconnected", Message: "Cluster agent is not connected"})
}

// With returns a copy that has the condition. Its time moves only if it changed.
func (s ClusterStatus) With(condition Condition) ClusterStatus {
	s.Conditions = slices.Clone(s.Conditions)
	i := slices.IndexFunc(s.Conditions, func(c Condition) bool { return c.Type == condition.Type })
	if i < 0 {
		i, s.Conditions = len(s.Conditions), append(s.Conditions, Condition{})
	}
	if condition.LastUpdateTime = s.Conditions[i].LastUpdateTime; condition != s.Conditions[i] {
		condition.LastUpdateTime = time.Now().UTC().Format(time.RFC3339)
	}
	s.Conditions[i] = condition
	return s
}
