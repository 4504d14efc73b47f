package agent

import (
	"maps"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/test/fixture"
)

const (
	clusterID   = "c-abc12"
	systemToken = "systemtoken"
	secretRef   = "Secret cattle-system/" + deployedSecret
	accountRef  = "ServiceAccount cattle-system/cattle"
	serviceRef  = "Service cattle-system/cattle-cluster-agent"
	roleRef     = "ClusterRole cattle-admin"
	bindingRef  = "ClusterRoleBinding cattle-admin-binding"

	deployedSecret = "cattle-credentials-deployed"
)

var (
	noon    = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	longAgo = metav1.NewTime(noon.Add(-24 * time.Hour))
	someCA  = fixture.NewCA()
	owners  = map[string]string{systemToken: clusterID, "previoustoken": clusterID, "neighbourtoken": "c-other"}
)

// world is a child as a map, and what Rancher says of it. An edit changes one thing.
type world struct {
	Snapshot
	objects map[string]client.Object
	pods    []corev1.Pod
	sets    []appsv1.ReplicaSet
}

type edit func(*world)

// healthy has an agent as Rancher deploys it.
func healthy(version string, edits ...edit) *world {
	w := &world{objects: map[string]client.Object{}, Snapshot: Snapshot{
		ReadAt:             noon,
		StuckAfter:         10 * time.Minute,
		Server:             rancher.Server{URL: fixture.URL, InstallUUID: fixture.InstallUUID, Version: version},
		Memory:             finding.Recall(v1alpha1.RancherImportStatus{Memory: v1alpha1.Memory{ChildUID: "child"}}),
		CurrentToken:       read.Found(systemToken),
		ControlPlaneTaints: read.Found[[]corev1.Taint](nil),
		Rancher: &rancherv3.Cluster{ObjectMeta: metav1.ObjectMeta{Name: clusterID},
			Status: rancherv3.ClusterStatus{Conditions: []rancherv3.Condition{
				{Type: "Connected", Status: metav1.ConditionTrue, LastUpdateTime: noon.Add(-time.Minute).Format(time.RFC3339)},
				{Type: "AgentDeployed", Status: metav1.ConditionTrue},
			}}},
	}}
	manifest := w.manifest()
	for _, obj := range rancher.FixedObjects() {
		w.put(manifest.Like(obj))
	}
	manifest.Credentials.Name, manifest.Credentials.Data["namespace"] = deployedSecret, []byte(clusterID)
	w.put(manifest.Credentials)
	w.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-system", UID: "child"}})
	container := rancher.Container(&manifest.Deployment.Spec.Template.Spec)
	rancher.SetEnv(container, rancher.EnvFeatures, w.FeaturesFor(container))
	rancher.CredentialsVolume(&manifest.Deployment.Spec.Template.Spec).SecretName = deployedSecret
	env(rancher.EnvCredentialName, deployedSecret)(w)
	w.roll()
	for _, edit := range edits {
		edit(w)
	}
	return w
}

func (w *world) manifest() *rancher.Manifest {
	manifest, err := rancher.ParseManifest([]byte(fixture.Manifest(w.Server.Version, systemToken, w.Server.CAChecksum())), w.Server,
		systemToken)
	utilruntime.Must(err)
	return manifest
}

func (w *world) put(obj client.Object) { w.objects[read.Ref(obj)] = obj }

// roll leaves one ready pod of the current spec.
func (w *world) roll() {
	if d, ok := w.objects[Ref].(*appsv1.Deployment); ok {
		d.Status = appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1}
	}
	w.pods = []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "agent", CreationTimestamp: metav1.NewTime(noon.Add(-time.Minute))},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		}}}
}

func get[T client.Object](w *world, ref string) read.Result[T] {
	if obj, ok := w.objects[ref].(T); ok {
		return read.Found(obj)
	}
	return read.Absent[T]()
}

func (w *world) snapshot() *Snapshot {
	s := w.Snapshot
	s.KubeSystem, s.Namespace = get[*corev1.Namespace](w, "Namespace kube-system"), get[*corev1.Namespace](w, "Namespace cattle-system")
	s.Deployment, s.ServiceAccount = get[*appsv1.Deployment](w, Ref), get[*corev1.ServiceAccount](w, accountRef)
	s.Service, s.RancherService = get[*corev1.Service](w, serviceRef), get[*corev1.Service](w, "Service cattle-system/rancher")
	s.AdminRole, s.ProxyRole = get[*rbacv1.ClusterRole](w, roleRef), get[*rbacv1.ClusterRole](w, "ClusterRole "+rancher.ProxyRole)
	s.AdminBinding, s.ProxyBinding = get[*rbacv1.ClusterRoleBinding](w, bindingRef),
		get[*rbacv1.ClusterRoleBinding](w, "ClusterRoleBinding "+rancher.ProxyBinding)
	s.Validating = get[*admissionv1.ValidatingWebhookConfiguration](w, "ValidatingWebhookConfiguration rancher.cattle.io")
	s.WebhookService = get[*corev1.Service](w, "Service cattle-system/rancher-webhook")
	s.WebhookDeployment = get[*appsv1.Deployment](w, "Deployment cattle-system/rancher-webhook")
	s.Pods, s.ReplicaSets = read.Found(&corev1.PodList{Items: w.pods}), read.Found(&appsv1.ReplicaSetList{Items: w.sets})
	jobs := &batchv1.JobList{}
	if job, ok := w.objects["Job default/cattle-cleanup-x"].(*batchv1.Job); ok {
		jobs.Items = append(jobs.Items, *job)
	}
	s.CleanupJobs = read.Found(jobs)

	if name := s.MountedSecret(); name != "" {
		s.Credentials = get[*corev1.Secret](w, "Secret cattle-system/"+name)
	} else if s.Credentials = get[*corev1.Secret](w, "Secret cattle-system/"+fixture.SecretName); s.Credentials.Absent() {
		s.Credentials = get[*corev1.Secret](w, secretRef)
	}
	if s.Credentials.Exists() && s.TokenOwner.Err() == nil {
		s.TokenOwner = read.Found(owners[s.Token()])
	}
	return &s
}

// Decide runs the engine's pure steps under a policy that allows all. The engine imports this package, so
// engine_test.go supplies it. It returns the findings, and the first step's action, findings and writes.
var Decide func(s *Snapshot, now time.Time, manifest func() *rancher.Manifest) ([]finding.Finding, Step)

// Step is what the engine would do next.
type Step struct {
	Action   v1alpha1.Action
	Findings []finding.Finding
	Changes  []change.Change
}

func (w *world) findings() []finding.Finding {
	findings, _ := Decide(w.snapshot(), noon, w.manifest)
	return findings
}

func (w *world) step() ([]finding.Finding, []change.Change) {
	_, step := Decide(w.snapshot(), noon, w.manifest)
	return step.Findings, step.Changes
}

func (w *world) apply(changes []change.Change) {
	for _, c := range changes {
		switch {
		case c.After == nil:
			delete(w.objects, read.Ref(c.Before))
		case c.Before != nil || w.objects[read.Ref(c.After)] == nil:
			w.put(c.After)
		}
	}
}

func on[T client.Object](ref string, change func(T)) edit {
	return func(w *world) {
		if obj, ok := w.objects[ref].(T); ok {
			change(obj)
		}
	}
}

func container(change func(*corev1.Container)) edit {
	return on(Ref, func(d *appsv1.Deployment) { change(rancher.Container(&d.Spec.Template.Spec)) })
}

func env(name, value string) edit {
	return container(func(c *corev1.Container) { rancher.SetEnv(c, name, value) })
}

func credential(key, value string) edit {
	return on(secretRef, func(s *corev1.Secret) { s.Data[key] = []byte(value) })
}

func startedAt(at time.Time) edit {
	return func(w *world) {
		w.pods[0].Status.ContainerStatuses = []corev1.ContainerStatus{
			{
				Name:  rancher.AgentContainer,
				State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(at)}},
			},
		}
	}
}

func without(ref string) edit { return func(w *world) { delete(w.objects, ref) } }

func with(obj client.Object) edit {
	return func(w *world) { w.put(obj.DeepCopyObject().(client.Object)) }
}

func all(edits ...edit) edit {
	return func(w *world) {
		for _, edit := range edits {
			edit(w)
		}
	}
}

func agentEnv(name, value string) edit {
	return all(env(name, value), func(w *world) { w.Rancher.Spec.AgentEnvVars = []corev1.EnvVar{{Name: name, Value: value}} })
}

func cleanupJob(age time.Duration, ready int32) edit {
	return with(&batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "cattle-cleanup-x", CreationTimestamp: metav1.NewTime(noon.Add(-age))},
		Status:     batchv1.JobStatus{Ready: &ready},
	})
}

func webhook(service string) edit {
	return with(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: WebhookConfiguration},
		Webhooks: []admissionv1.ValidatingWebhook{
			{
				ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: rancher.Namespace,
					Name: service}},
			},
		}})
}

func terminatingFor(age time.Duration, finalizers ...string) edit {
	return on("Namespace cattle-system", func(ns *corev1.Namespace) {
		ns.DeletionTimestamp, ns.Finalizers = new(metav1.NewTime(noon.Add(-age))), finalizers
	})
}

var (
	disconnected edit = func(w *world) { w.Rancher.Status.Conditions[0].Status = metav1.ConditionFalse }
	newCA        edit = func(w *world) { w.Server.CACerts = someCA }
	wasForeign   edit = func(w *world) { w.Memory.Foreign = true }
	neverSeen    edit = func(w *world) { w.Memory.ChildUID = "" }
	noNamespace  edit = func(w *world) {
		maps.DeleteFunc(w.objects, func(_ string, obj client.Object) bool {
			return obj.GetNamespace() == rancher.Namespace || obj.GetName() == rancher.Namespace
		})
	}
	noFeatures = container(func(c *corev1.Container) {
		c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == rancher.EnvFeatures })
	})
	otherURL     = all(env(rancher.EnvServer, "https://other.example.com"), credential("url", "https://other.example.com"))
	otherInstall = env(rancher.EnvInstallUUID, "other")
	scaledDown   = on(Ref, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(0)) })
	narrowed     = on(roleRef, func(r *rbacv1.ClusterRole) { r.Rules[0].Verbs = []string{"get"} })
	unbound      = on(bindingRef, func(b *rbacv1.ClusterRoleBinding) { b.Subjects = nil })
	otherRole    = on(bindingRef, func(b *rbacv1.ClusterRoleBinding) { b.RoleRef.Name = "view" })
	newAccount   = on(accountRef, func(a *corev1.ServiceAccount) { a.CreationTimestamp = metav1.NewTime(noon) })
	ownRancher   = with(&corev1.Service{ObjectMeta: inNamespace("rancher")})
	rebuilt      = on("Namespace kube-system", func(ns *corev1.Namespace) { ns.UID = "another" })
	handEdits    = all(env("HTTPS_PROXY", "http://proxy:3128"), on(Ref, func(d *appsv1.Deployment) {
		pod := &d.Spec.Template.Spec
		pod.HostAliases = []corev1.HostAlias{{IP: "192.0.2.1", Hostnames: []string{"rancher.example.com"}}}
		pod.Containers = slices.Insert(pod.Containers, 0,
			corev1.Container{Name: "sidecar", Env: []corev1.EnvVar{{Name: rancher.EnvFeatures, Value: "x"}}})
	}))
	mirrored = container(func(c *corev1.Container) { c.Image = "mirror.example.com/rancher-agent@sha256:0123" })
)
