package upstream

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

const (
	priorityClassName = AgentName + "-priority-class"
	nodeRole          = "node-role.kubernetes.io/"
)

var agentLabels = map[string]string{"app": AgentName}

// Objects are in Rancher's order, which binds cattle-admin before it creates it.
func (m Manifest) Objects() []runtime.Object {
	const proxyRole = "proxy-clusterrole-kubeapiserver"
	all := []string{"*"}
	objects := []runtime.Object{
		&rbacv1.ClusterRole{ObjectMeta: named("", proxyRole), Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{""},
			Resources: []string{"nodes/metrics", "nodes/proxy", "nodes/stats", "nodes/log", "nodes/spec"},
			Verbs:     []string{"get", "list", "watch", "create"},
		}}},
		binding(named("", "proxy-role-binding-kubernetes-master"), proxyRole,
			rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: "kube-apiserver"}),
		&corev1.Namespace{ObjectMeta: named("", AgentNamespace)},
		&corev1.ServiceAccount{ObjectMeta: named(AgentNamespace, AgentAccount)},
		binding(metav1.ObjectMeta{Name: AdminBinding, Namespace: AgentNamespace, Labels: NormanLabels}, AdminRole,
			rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: AgentAccount, Namespace: AgentNamespace}),
		&corev1.Secret{ObjectMeta: named(AgentNamespace, m.SecretName()), Type: corev1.SecretTypeOpaque, Data: map[string][]byte{
			"url": []byte(m.URL), "token": []byte(m.Token), "namespace": []byte(m.Namespace),
		}},
	}
	for _, name := range m.PullSecrets {
		objects = append(objects, m.pullSecret(name))
	}
	objects = append(objects, &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: AdminRole, Labels: NormanLabels},
		Rules:      []rbacv1.PolicyRule{{APIGroups: all, Resources: all, Verbs: all}, {NonResourceURLs: all, Verbs: all}},
	})
	if budget := m.scheduling().DisruptionBudget; budget != nil {
		objects = append(objects, &policyv1.PodDisruptionBudget{
			ObjectMeta: named(AgentNamespace, AgentName+"-pod-disruption-budget"),
			Spec: policyv1.PodDisruptionBudgetSpec{
				MinAvailable: ptr.To(intstr.Parse(budget.MinAvailable)), Selector: &metav1.LabelSelector{MatchLabels: agentLabels},
			},
		})
	}
	if class := m.scheduling().PriorityClass; class != nil {
		objects = append(objects, &schedulingv1.PriorityClass{ObjectMeta: named("", priorityClassName), Value: class.Value})
	}
	return append(objects, m.deployment(), &corev1.Service{
		ObjectMeta: named(AgentNamespace, AgentName),
		Spec: corev1.ServiceSpec{Selector: agentLabels, Ports: []corev1.ServicePort{
			{Name: "http", Port: 80, TargetPort: intstr.FromInt32(80), Protocol: corev1.ProtocolTCP},
			{Name: "https-internal", Port: 443, TargetPort: intstr.FromInt32(444), Protocol: corev1.ProtocolTCP},
		}},
	})
}

func binding(meta metav1.ObjectMeta, role string, subject rbacv1.Subject) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, Subjects: []rbacv1.Subject{subject},
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
	}
}

func (m Manifest) pullSecret(name string) *corev1.Secret {
	login := cmp.Or(m.Logins[name], `{"auths":{"registry.example.com":{"auth":"bGFiOmxhYg=="}}}`)
	secret := &corev1.Secret{
		ObjectMeta: named(AgentNamespace, name), Type: corev1.SecretTypeDockerConfigJson,
		Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(login)},
	}
	secret.Labels = map[string]string{"management.cattle.io/cattle-cluster-agent-pull-secret": "true"}
	return secret
}

func (m Manifest) customization() Customization {
	return ptr.Deref(m.Spec.Customization, Customization{})
}

func (m Manifest) scheduling() Scheduling {
	if m.Version.Minor() < 11 {
		return Scheduling{}
	}
	scheduling := ptr.Deref(m.customization().Scheduling, Scheduling{})
	if !m.secondPhase {
		scheduling.PriorityClass = nil
	}
	return scheduling
}

func (m Manifest) deployment() *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: AgentNamespace, Name: AgentName, Annotations: map[string]string{"management.cattle.io/scale-available": "2"},
		},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: agentLabels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: agentLabels}, Spec: m.pod()},
			Strategy: appsv1.DeploymentStrategy{
				Type: appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{
					MaxUnavailable: ptr.To(intstr.FromInt32(0)), MaxSurge: ptr.To(intstr.FromInt32(1)),
				},
			},
		},
	}
}

func (m Manifest) pod() corev1.PodSpec {
	const credentials, charts = "cattle-credentials", "rancher-charts"
	custom := m.customization()
	container := corev1.Container{
		Name: AgentContainer, Image: m.Image, ImagePullPolicy: corev1.PullIfNotPresent, Env: m.containerEnv(),
		Resources: ptr.Deref(custom.OverrideResources, corev1.ResourceRequirements{}),
	}
	pod := corev1.PodSpec{
		ServiceAccountName: AgentAccount,
		Affinity:           cmp.Or(custom.OverrideAffinity, m.Version.AgentAffinity()),
		Tolerations:        append(m.tolerations(), custom.AppendTolerations...),
	}
	if m.InitContainer || m.Version.Minor() >= 16 {
		pod.InitContainers = []corev1.Container{{
			Name: "rancher-charts-copy", Image: m.AssetsImage(), ImagePullPolicy: corev1.PullIfNotPresent,
			VolumeMounts: []corev1.VolumeMount{{Name: charts, MountPath: "/charts"}},
		}}
		pod.Volumes = []corev1.Volume{{Name: charts, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		container.VolumeMounts = []corev1.VolumeMount{{Name: charts, MountPath: "/var/lib/rancher-data/local-catalogs/v2"}}
	}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: credentials, VolumeSource: corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: m.SecretName(), DefaultMode: ptr.To[int32](0o500)},
	}})
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: credentials, MountPath: credentialsPath, ReadOnly: true})
	pod.Containers = []corev1.Container{container}
	for _, name := range m.PullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	if m.scheduling().PriorityClass != nil {
		pod.PriorityClassName = priorityClassName
	}
	return pod
}

func (m Manifest) containerEnv() []corev1.EnvVar {
	var env []corev1.EnvVar
	add := func(when bool, name, value string) {
		if when {
			env = append(env, corev1.EnvVar{Name: name, Value: value})
		}
	}
	minor := m.Version.Minor()
	add(m.secondPhase, "CATTLE_FEATURES", FormatFeatures(m.features))
	add(minor < 12, "CATTLE_IS_RKE", "false")
	add(true, "CATTLE_SERVER", m.URL)
	add(true, "CATTLE_CA_CHECKSUM", m.CAChecksum)
	add(true, "CATTLE_CLUSTER", "true")
	add(true, "CATTLE_K8S_MANAGED", "true")
	add(minor < 15, "CATTLE_CLUSTER_REGISTRY", m.Registry)
	add(minor >= 15, "CATTLE_SYSTEM_DEFAULT_REGISTRY", m.Registry)
	add(m.Version.namesCredentials(), "CATTLE_CREDENTIAL_NAME", m.SecretName())
	add(minor >= 12, "CATTLE_SUC_APP_NAME_OVERRIDE", "")
	add(len(m.Logins) > 0, "CATTLE_SYSTEM_DEFAULT_REGISTRY_PULL_SECRETS", strings.Join(m.PullSecrets, ","))
	add(len(m.PullSecrets) > 0, "CATTLE_AGENT_PULL_SECRETS", strings.Join(m.PullSecrets, ","))
	env = append(env, m.env()...)
	add(!slices.ContainsFunc(env, func(v corev1.EnvVar) bool { return v.Name == "STRICT_VERIFY" }),
		"STRICT_VERIFY", strconv.FormatBool(m.Strict))
	return env
}

func (m Manifest) tolerations() []corev1.Toleration {
	if m.secondPhase {
		return tolerationsOf(m.taints)
	}
	exists := func(role string) corev1.Toleration {
		return corev1.Toleration{Key: nodeRole + role, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
	}
	tolerations := []corev1.Toleration{
		{Key: nodeRole + "controlplane", Value: "true", Effect: corev1.TaintEffectNoSchedule}, exists("control-plane"),
	}
	if m.Version.Minor() < 12 {
		tolerations = append(tolerations, exists("master"))
	}
	return tolerations
}

// tolerationsOf is for taints without a value.
func tolerationsOf(taints []corev1.Taint) (tolerations []corev1.Toleration) {
	for _, taint := range taints {
		tolerations = append(tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect})
	}
	return tolerations
}

// AgentAffinity is the release's default.
func (v Version) AgentAffinity() *corev1.Affinity {
	term := func(key string, operator corev1.NodeSelectorOperator, value string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: []string{value}}},
		}
	}
	prefer := func(weight int32, label string) corev1.PreferredSchedulingTerm {
		return corev1.PreferredSchedulingTerm{Weight: weight, Preference: term(label, corev1.NodeSelectorOpIn, "true")}
	}
	osLabel := corev1.LabelOSStable
	preferred := []corev1.PreferredSchedulingTerm{prefer(100, nodeRole+"controlplane"), prefer(100, nodeRole+"control-plane")}
	if v.Minor() < 12 {
		osLabel, preferred = "beta."+osLabel, append(preferred, prefer(100, nodeRole+"master"))
	}
	return &corev1.Affinity{
		NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: append(preferred, prefer(1, "cattle.io/cluster-agent")),
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{term(osLabel, corev1.NodeSelectorOpNotIn, "windows")},
			},
		},
		PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
				Weight: 100,
				PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{
					MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{AgentName}}},
				}},
			}},
		},
	}
}
