// Package agent checks Rancher's cluster agent in a child. Package observe reads a Snapshot,
// and Check is a pure function of that Snapshot.
package agent

import (
	"cmp"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/internal/usable"
)

// Snapshot is all that the checks know.
type Snapshot struct {
	Rancher    *rancherv3.Cluster
	Server     rancher.Server
	Memory     finding.Memory
	StuckAfter time.Duration
	// ReadAt is when the reads began.
	ReadAt time.Time
	// Skew is the child's clock minus ours.
	Skew time.Duration
	// ConnectGrace is how long a new pod has to connect.
	ConnectGrace time.Duration
	// Thorough is true where a person has asked about this one cluster, and the look may cost more.
	Thorough bool
	// PingsLikeAnAgent is true if Rancher's answer to Remora shows that cacerts fits what agents are served.
	PingsLikeAnAgent bool
	// Pairing is set once the child has been read.
	Pairing target.Pairing
	// Outage is why Rancher does not answer or, for a cluster that it calls connected, why it counts as down.
	Outage error
	// Through is what requests through Rancher show. They are made after the pods were read.
	Through usable.Result

	// These are read on every pass. If one fails, the child counts as unread.
	KubeSystem     read.Result[*corev1.Namespace]
	Namespace      read.Result[*corev1.Namespace]
	Deployment     read.Result[*appsv1.Deployment]
	ServiceAccount read.Result[*corev1.ServiceAccount]
	Service        read.Result[*corev1.Service]
	AdminRole      read.Result[*rbacv1.ClusterRole]
	AdminBinding   read.Result[*rbacv1.ClusterRoleBinding]
	ProxyRole      read.Result[*rbacv1.ClusterRole]
	ProxyBinding   read.Result[*rbacv1.ClusterRoleBinding]
	RancherService read.Result[*corev1.Service]
	CleanupJobs    read.Result[*batchv1.JobList]
	Validating     read.Result[*admissionv1.ValidatingWebhookConfiguration]
	// Mutating is read only where it may have outlived its Service.
	Mutating read.Result[*admissionv1.MutatingWebhookConfiguration]
	// CurrentToken is the token that a repair would give the agent.
	CurrentToken read.Result[string]
	// Credentials is the Secret that the Deployment mounts, or without a Deployment the newest one left behind.
	Credentials    read.Result[*corev1.Secret]
	WebhookService read.Result[*corev1.Service]

	// If one of these fails, part of the check is skipped.
	Pods        read.Result[*corev1.PodList]
	APIServices read.Result[*apiregistrationv1.APIServiceList]

	// These are read only when they can matter.
	// Environment is what the agent's valueFrom and envFrom refer to. Its Resolve gives a container's variables.
	Environment workload.Environment
	// TokenOwner is the Rancher cluster that accepts the token in Credentials, or "".
	TokenOwner read.Result[string]
	// Rotation is read where MayRotateOut.
	Rotation read.Result[*rancher.Rotation]
	// MadeFor is the other live Rancher cluster that Credentials names, where none accepts its token.
	MadeFor string
	// NamedAsOurs is true if the Secret is gone, and its name was made from a token of this cluster.
	NamedAsOurs bool
	// NameErr is why that name could not be compared.
	NameErr           error
	WebhookDeployment read.Result[*appsv1.Deployment]
	WebhookEndpoints  read.Result[*discoveryv1.EndpointSliceList]
	ReplicaSets       read.Result[*appsv1.ReplicaSetList]
	workload.Signs
	// StaysUnobserved is true if the Deployment's controller had not seen the spec at a second read either.
	StaysUnobserved bool
	// WebhookError is how the API server failed to call a webhook that has a ready pod, if it did.
	WebhookError string
	// Webhook is read while the webhook has no ready endpoint. SecretsBlocked is true if a dry run of a Secret then fails at the webhook.
	Webhook        *workload.Component
	SecretsBlocked bool
	// AccountTokens names the token Secrets of the agent's ServiceAccount.
	AccountTokens read.Result[[]string]
	Record        read.Result[Record]
	// Waiting is the objects in a stuck cattle-system that wait on a finalizer.
	Waiting read.Result[[]*metav1.PartialObjectMetadata]
	// ControlPlaneTaints and PriorityClass are read where NeedsScheduling.
	ControlPlaneTaints read.Result[[]corev1.Taint]
	PriorityClass      read.Result[*schedulingv1.PriorityClass]
	// AuthDaemonSet is read while a redeploy may be needed.
	AuthDaemonSet read.Result[*appsv1.DaemonSet]
	// Budget is read while the Deployment's last-applied annotation is outdated.
	Budget read.Result[*policyv1.PodDisruptionBudget]
	// PodTokenAccepted is read for a pod that is older than its Secret, and may have another token.
	PodTokenAccepted read.Result[bool]
	// PullSecrets is read while the cluster is not connected.
	PullSecrets read.Result[PullSecrets]
}

// Err is why the child counts as unread, or nil.
func (s *Snapshot) Err() error {
	return cmp.Or(s.KubeSystem.Err(), s.Namespace.Err(), s.Deployment.Err(), s.ServiceAccount.Err(), s.Service.Err(),
		s.AdminRole.Err(), s.AdminBinding.Err(), s.ProxyRole.Err(), s.ProxyBinding.Err(), s.RancherService.Err(),
		s.CleanupJobs.Err(), s.Validating.Err(), s.Mutating.Err(), s.Credentials.Err(), s.WebhookService.Err())
}

// ChildUID tells one child from another.
func (s *Snapshot) ChildUID() string {
	if ns, ok := s.KubeSystem.Found(); ok {
		return string(ns.UID)
	}
	return ""
}

// Token is the agent's registration token, if it has one.
func (s *Snapshot) Token() string {
	if secret, ok := s.Credentials.Found(); ok {
		return string(secret.Data["token"])
	}
	return ""
}

// Version is the agent's version, where there is an agent.
func (s *Snapshot) Version() rancher.Version {
	if _, container, ok := s.Agent(); ok {
		return s.agentIn(container).Version
	}
	return rancher.Version{}
}

// Watched lists the objects whose change calls for a pass, each as it was read. The Deployment comes first.
func (s *Snapshot) Watched() []client.Object {
	var objects []client.Object
	for _, slot := range slices.Backward(s.Slots()) {
		objects = append(objects, cmp.Or(slot.Live, slot.Blank))
	}
	if name := s.MountedSecret(); name != "" {
		secret, _ := s.Credentials.Found()
		objects = append(objects, cmp.Or(secret, &corev1.Secret{ObjectMeta: inNamespace(name)}))
	}
	return objects
}

// Slot is one of the objects that every agent has.
type Slot struct {
	// Blank has the kind and name. Live is nil unless the object was found.
	Blank, Live client.Object
	Absent      bool
}

// Slots follows the order of rancher.FixedObjects.
func (s *Snapshot) Slots() []Slot {
	slots := []Slot{
		slotOf(s.Namespace), slotOf(s.ServiceAccount), slotOf(s.AdminRole), slotOf(s.AdminBinding),
		slotOf(s.ProxyRole), slotOf(s.ProxyBinding), slotOf(s.Service), slotOf(s.Deployment),
	}
	for i, blank := range rancher.FixedObjects() {
		slots[i].Blank = blank
	}
	return slots
}

func slotOf[T client.Object](result read.Result[T]) Slot {
	if live, ok := result.Found(); ok {
		return Slot{Live: live}
	}
	return Slot{Absent: result.Absent()}
}

func inNamespace(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: rancher.Namespace, Name: name}
}

// Agent returns the Deployment and its agent container, if both exist.
func (s *Snapshot) Agent() (*appsv1.Deployment, *corev1.Container, bool) {
	d, ok := s.Deployment.Found()
	if !ok {
		return nil, nil, false
	}
	container := rancher.Container(&d.Spec.Template.Spec)
	return d, container, container != nil
}

// MountedSecret names the Secret that the agent reads its URL and token from, if it has one.
func (s *Snapshot) MountedSecret() string {
	if d, ok := s.Deployment.Found(); ok {
		if volume := rancher.CredentialsVolume(&d.Spec.Template.Spec); volume != nil {
			return volume.SecretName
		}
	}
	return ""
}

// agentIn trusts the image's tag first, because an override can pin another version than the
// server's. A digest or a private tag leaves the version that the agent was deployed by.
func (s *Snapshot) agentIn(container *corev1.Container) rancher.Agent {
	version := rancher.ImageVersion(container.Image)
	if version.Minor < 6 {
		version = cmp.Or(rancher.ParseVersion(rancher.EnvValue(container.Env, rancher.EnvServerVersion)),
			rancher.ParseVersion(s.Server.Version))
	}
	return rancher.Agent{Version: version, Cluster: s.Rancher, Server: s.Server}
}

// ourTime is when, by our clock, the child's showed that time.
func (s *Snapshot) ourTime(t metav1.Time) time.Time { return t.Add(-s.Skew) }

func (s *Snapshot) terminating() bool {
	ns, ok := s.Namespace.Found()
	return ok && ns.DeletionTimestamp != nil
}

// FeaturesFor is the value of CATTLE_FEATURES that an agent's container should have.
func (s *Snapshot) FeaturesFor(container *corev1.Container) string {
	return s.agentIn(container).Features(rancher.EnvValue(container.Env, rancher.EnvFeatures))
}

// Stopped says how someone has stopped the agent, or nothing.
func (s *Snapshot) Stopped() string {
	d, ok := s.Deployment.Found()
	switch {
	case ok && ptr.Deref(d.Spec.Replicas, 1) == 0:
		return "it has 0 replicas"
	case ok && d.Spec.Paused:
		return "its rollout is paused"
	}
	return ""
}

// Overridden reports whether the Rancher cluster's agentEnvVars set a variable, which is then
// its owner's choice.
func (s *Snapshot) Overridden(name string) bool {
	return rancher.Env(s.Rancher.Spec.AgentEnvVars, name) != nil
}
