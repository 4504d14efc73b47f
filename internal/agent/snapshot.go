// Package agent checks Rancher's cluster agent in a child, and plans its repair. Observe reads a
// Snapshot; Check and Plan are pure functions of one.
package agent

import (
	"cmp"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/internal/text"
)

// Snapshot is all that the checks know.
type Snapshot struct {
	Rancher *rancherv3.Cluster
	Server  rancher.Server
	// Previous is the status before this look.
	Previous   v1alpha1.RancherImportStatus
	StuckAfter time.Duration
	// MayRecreate is true if the policy allows RecreateImmutable.
	MayRecreate bool
	// ReadAt is when Observe ran.
	ReadAt time.Time
	// Skew is the child's clock minus ours.
	Skew time.Duration
	// ConnectGrace is how long a new pod has to connect.
	ConnectGrace time.Duration
	// ByHand is as in target.Evidence.
	ByHand bool
	// Outage is why Rancher does not answer or, for a cluster that it calls connected, why it counts as down.
	Outage error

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
	Mutating       read.Result[*admissionv1.MutatingWebhookConfiguration]
	// Credentials is the Secret that the Deployment mounts, or without a Deployment the newest one left behind.
	Credentials    read.Result[*corev1.Secret]
	WebhookService read.Result[*corev1.Service]

	// These are read only when they can matter.
	// TokenOwner is the Rancher cluster that accepts the token in Credentials, or "".
	TokenOwner read.Result[string]
	// NamedAsOurs is true if the Secret is gone, and its name was made from a token of this cluster.
	NamedAsOurs bool
	// CA is compared only for a child that has yet to be shown to be ours.
	CA read.Result[target.CAMatch]
	// RepairToken is the token that would replace one that is not accepted.
	RepairToken       string
	WebhookDeployment read.Result[*appsv1.Deployment]
	WebhookEndpoints  read.Result[*discoveryv1.EndpointSliceList]
	ReplicaSets       read.Result[*appsv1.ReplicaSetList]
	Pods              read.Result[*corev1.PodList]
	// Log is the tail of the agent's log. It is matched against known errors, and never shown.
	Log string
	// Finalizing is the objects in a stuck cattle-system that wait on a finalizer.
	Finalizing read.Result[[]*metav1.PartialObjectMetadata]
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
		return text.Short(string(ns.UID))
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
	if _, container, ok := s.agent(); ok {
		return s.agentIn(container).Version
	}
	return rancher.Version{}
}

// Watched lists the objects whose change calls for a pass, each at the version that was read.
func (s *Snapshot) Watched() []client.Object {
	var objects []client.Object
	for _, slot := range s.slots() {
		objects = append(objects, cmp.Or(slot.live, slot.blank))
	}
	if name := s.mountedSecret(); name != "" {
		secret, _ := s.Credentials.Found()
		objects = append(objects, cmp.Or(secret, &corev1.Secret{ObjectMeta: inNamespace(name)}))
	}
	return objects
}

// slot is one of the objects that every agent has.
type slot struct {
	// blank has the kind and name. live is nil unless the object was found.
	blank, live client.Object
	absent      bool
}

// slots follows the order of rancher.FixedObjects.
func (s *Snapshot) slots() []slot {
	slots := []slot{
		slotOf(s.Namespace), slotOf(s.ServiceAccount), slotOf(s.AdminRole), slotOf(s.AdminBinding),
		slotOf(s.ProxyRole), slotOf(s.ProxyBinding), slotOf(s.Service), slotOf(s.Deployment),
	}
	for i, blank := range rancher.FixedObjects() {
		slots[i].blank = blank
	}
	return slots
}

func slotOf[T client.Object](result read.Result[T]) slot {
	if live, ok := result.Found(); ok {
		return slot{live: live}
	}
	return slot{absent: result.Absent()}
}

func inNamespace(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: rancher.Namespace, Name: name}
}

// agent returns the Deployment and its agent container, if both exist.
func (s *Snapshot) agent() (*appsv1.Deployment, *corev1.Container, bool) {
	d, ok := s.Deployment.Found()
	if !ok {
		return nil, nil, false
	}
	container := rancher.Container(&d.Spec.Template.Spec)
	return d, container, container != nil
}

func (s *Snapshot) mountedSecret() string {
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
		version = cmp.Or(rancher.ParseVersion(rancher.EnvValue(container.Env, rancher.EnvServerVersion)), rancher.ParseVersion(s.Server.Version))
	}
	return rancher.Agent{Version: version, Cluster: s.Rancher, Server: s.Server}
}

// ourTime is when, by our clock, the child's showed that time.
func (s *Snapshot) ourTime(t metav1.Time) time.Time { return t.Add(-s.Skew) }

func (s *Snapshot) terminating() bool {
	ns, ok := s.Namespace.Found()
	return ok && ns.DeletionTimestamp != nil
}

// unfinished reports whether a repair by that action has not made all of its writes.
func (s *Snapshot) unfinished(action v1alpha1.Action) bool {
	return slices.ContainsFunc(s.Previous.Repairs, func(r v1alpha1.Repair) bool {
		return r.Action == action && r.Outcome == v1alpha1.OutcomeStarted
	})
}

// literal returns a variable's value, and false if the kubelet would take it from elsewhere.
func literal(vars []corev1.EnvVar, name string) (string, bool) {
	v := rancher.Env(vars, name)
	if v == nil {
		return "", true
	}
	return v.Value, v.ValueFrom == nil && !strings.Contains(v.Value, "$(")
}

// overridden reports whether the Rancher cluster's agentEnvVars set a variable, which is then
// its owner's choice.
func (s *Snapshot) overridden(name string) bool {
	return rancher.Env(s.Rancher.Spec.AgentEnvVars, name) != nil
}
