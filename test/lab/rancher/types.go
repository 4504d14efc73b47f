package rancher

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/lab/internal/mirror"
)

// V3 is the API version of Rancher's own kinds.
var V3 = schema.GroupVersion{Group: "management.cattle.io", Version: "v3"}

// Names in the child, and annotations of a Rancher cluster.
const (
	AgentNamespace = "cattle-system"
	AgentName      = "cattle-cluster-agent"
	AgentContainer = "cluster-register"

	ForceDeployAnnotation = "io.cattle.agent.force.deploy"
	tokenHashAnnotation   = "io.cattle.agent.registration-token-hash"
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

type setting struct {
	metav1.ObjectMeta `json:"metadata"`
	Value             string `json:"value"`
	Default           string `json:"default"`
	Source            string `json:"source"`
}

type feature struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Value *bool `json:"value"`
	} `json:"spec"`
	Status struct {
		Default     bool  `json:"default"`
		LockedValue *bool `json:"lockedValue"`
	} `json:"status"`
}

type registrationToken struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ClusterName string `json:"clusterName"`
	} `json:"spec"`
	Status struct {
		Token                string `json:"token"`
		TokenSecretName      string `json:"tokenSecretName,omitempty"`
		ManifestURL          string `json:"manifestUrl"`
		ExpiresAt            string `json:"expiresAt,omitempty"`
		GracePeriodExpiresAt string `json:"gracePeriodExpiresAt,omitempty"`
	} `json:"status"`
}

// store reads one kind from memory and writes it through the API server. A write is visible when it returns.
type store[T any] struct {
	*mirror.Mirror[T]
	kind     schema.GroupVersionKind
	resource dynamic.NamespaceableResourceInterface
}

func newStore[T any](ctx context.Context, api dynamic.Interface, kind schema.GroupVersionKind, plural string) (store[T], error) {
	resource := api.Resource(kind.GroupVersion().WithResource(plural))
	copied, err := mirror.Start[T](ctx, resource, nil)
	return store[T]{copied, kind, resource}, err
}

// put creates an object or replaces it.
func (s store[T]) put(ctx context.Context, object *T) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(s.kind)
	resource := s.resource.Namespace(u.GetNamespace())
	written, err := resource.Create(ctx, u, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		if written, err = resource.Get(ctx, u.GetName(), metav1.GetOptions{}); err == nil {
			u.SetResourceVersion(written.GetResourceVersion())
			written, err = resource.Update(ctx, u, metav1.UpdateOptions{})
		}
	}
	if err != nil {
		return err
	}
	return s.Await(ctx, written)
}

func (s store[T]) patch(ctx context.Context, name string, kind types.PatchType, patch any, subresource ...string) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	written, err := s.resource.Patch(ctx, name, kind, data, metav1.PatchOptions{}, subresource...)
	if err != nil {
		return err
	}
	return s.Await(ctx, written)
}

// replace sets the value at a JSON pointer of a cluster-scoped object.
func (s store[T]) replace(ctx context.Context, name, path string, value any, subresource ...string) error {
	return s.patch(ctx, name, types.JSONPatchType, []map[string]any{{"op": "add", "path": path, "value": value}}, subresource...)
}

func (s store[T]) remove(ctx context.Context, namespace, name string) error {
	return client.IgnoreNotFound(s.resource.Namespace(namespace).Delete(ctx, name, metav1.DeleteOptions{}))
}
