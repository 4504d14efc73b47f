package simchild

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func fill[T comparable](target *T, value T) { *target = cmp.Or(*target, value) }

// setDefaults fills in what a real server would for the kinds in an import manifest.
func setDefaults(obj Object) {
	switch o := obj.(type) {
	case *corev1.Namespace:
		metav1.SetMetaDataLabel(&o.ObjectMeta, corev1.LabelMetadataName, o.Name)
		fill(&o.Status.Phase, corev1.NamespaceActive)
		if o.DeletionTimestamp == nil {
			o.Spec.Finalizers = []corev1.FinalizerName{corev1.FinalizerKubernetes}
		}
	case *corev1.Secret:
		fill(&o.Type, corev1.SecretTypeOpaque)
		if o.Data == nil {
			o.Data = map[string][]byte{}
		}
		for k, v := range o.StringData {
			o.Data[k] = []byte(v)
		}
		o.StringData = nil
	case *corev1.Service:
		fill(&o.Spec.Type, corev1.ServiceTypeClusterIP)
		for i := range o.Spec.Ports {
			fill(&o.Spec.Ports[i].Protocol, corev1.ProtocolTCP)
		}
	case *corev1.Pod:
		fill(&o.Status.Phase, corev1.PodPending)
		setPodDefaults(&o.Spec)
	case *appsv1.Deployment:
		setDeploymentDefaults(&o.Spec)
	case *rbacv1.ClusterRoleBinding:
		fill(&o.RoleRef.APIGroup, rbacv1.GroupName)
	case *rbacv1.RoleBinding:
		fill(&o.RoleRef.APIGroup, rbacv1.GroupName)
	}
}

func setDeploymentDefaults(spec *appsv1.DeploymentSpec) {
	fill(&spec.Replicas, new(int32(1)))
	fill(&spec.RevisionHistoryLimit, new(int32(10)))
	fill(&spec.ProgressDeadlineSeconds, new(int32(600)))
	fill(&spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		fill(&spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
		fill(&spec.Strategy.RollingUpdate.MaxSurge, new(intstr.FromString("25%")))
		fill(&spec.Strategy.RollingUpdate.MaxUnavailable, new(intstr.FromString("25%")))
	}
	setPodDefaults(&spec.Template.Spec)
}

func setPodDefaults(spec *corev1.PodSpec) {
	fill(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	fill(&spec.DNSPolicy, corev1.DNSClusterFirst)
	fill(&spec.SchedulerName, corev1.DefaultSchedulerName)
	fill(&spec.SecurityContext, &corev1.PodSecurityContext{})
	fill(&spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	fill(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	for i := range spec.Containers {
		c := &spec.Containers[i]
		fill(&c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
		fill(&c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
		if strings.HasSuffix(c.Image, ":latest") || !strings.Contains(c.Image, ":") {
			fill(&c.ImagePullPolicy, corev1.PullAlways)
		}
		fill(&c.ImagePullPolicy, corev1.PullIfNotPresent)
	}
	for _, v := range spec.Volumes {
		if v.Secret != nil {
			fill(&v.Secret.DefaultMode, new(corev1.SecretVolumeSourceDefaultMode))
		}
	}
}

// validate checks what the controllers rely on, and the immutable fields that a repair can run into.
func validate(r *resource, obj, old Object) error {
	var errs field.ErrorList
	immutable := func(value, previous any, path string) {
		errs = append(errs, validation.ValidateImmutableField(value, previous, field.NewPath(path))...)
	}
	if obj.GetName() == "" {
		errs = append(errs, field.Required(field.NewPath("metadata.name"), "name or generateName is required"))
	}
	switch o := obj.(type) {
	case *appsv1.Deployment:
		if o.Spec.Selector == nil {
			errs = append(errs, field.Required(field.NewPath("spec.selector"), ""))
		}
		errs = append(errs, validation.ValidateNonnegativeField(int64(*o.Spec.Replicas), field.NewPath("spec.replicas"))...)
		immutable(o.Spec.Selector, old.(*appsv1.Deployment).Spec.Selector, "spec.selector")
	case *corev1.Secret:
		immutable(o.Type, old.(*corev1.Secret).Type, "type")
	case *rbacv1.ClusterRoleBinding, *rbacv1.RoleBinding:
		immutable(part(obj, "RoleRef").Interface(), part(old, "RoleRef").Interface(), "roleRef")
	}
	if len(errs) > 0 {
		return apierrors.NewInvalid(r.kind.GroupKind(), obj.GetName(), errs)
	}
	return nil
}
