package upstream

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// What Rancher leaves in a child.
const (
	// NamespaceFinalizer is put on namespaces, and ObjectFinalizer on objects in cattle-system.
	NamespaceFinalizer = "controller.cattle.io/namespace-auth"
	ObjectFinalizer    = "systemcharts.cattle.io/legacy-k3s-based-upgrader-deprecation"

	WebhookConfiguration = "rancher.cattle.io"
	WebhookService       = "rancher-webhook"
	CleanupJobPrefix     = "cattle-cleanup-"
)

// CleanupJob is what Rancher starts in a child that a user removes.
func CleanupJob(image string) *batchv1.Job {
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: CleanupJobPrefix, Labels: NormanLabels},
		Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyOnFailure,
			Containers: []corev1.Container{{
				Name: "cleanup-agent", Image: image,
				Env: []corev1.EnvVar{{Name: "CLUSTER_CLEANUP", Value: "true"}, {Name: "SLEEP_FIRST", Value: "true"}},
			}},
		}}},
	}
}

// Webhooks returns the two configurations of rancher-webhook. While it is away, no namespace can be created or changed.
func Webhooks() (*admissionv1.ValidatingWebhookConfiguration, *admissionv1.MutatingWebhookConfiguration) {
	hook := func(name, group, resource string, operation admissionv1.OperationType) admissionv1.ValidatingWebhook {
		return admissionv1.ValidatingWebhook{
			Name: WebhookConfiguration + "." + name,
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{
				Namespace: AgentNamespace, Name: WebhookService, Path: ptr.To("/v1/webhook/validation/" + resource),
			}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{operation},
				Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource}},
			}},
			SideEffects: ptr.To(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		}
	}
	other := hook("clusters.provisioning.cattle.io", "provisioning.cattle.io", "clusters", admissionv1.Create)
	validating := &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: named("", WebhookConfiguration),
		Webhooks: []admissionv1.ValidatingWebhook{
			hook("namespaces", "", "namespaces", admissionv1.Update),
			hook("namespaces.create-non-kubesystem", "", "namespaces", admissionv1.Create),
		},
	}
	mutating := &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: named("", WebhookConfiguration),
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: other.Name, ClientConfig: other.ClientConfig, Rules: other.Rules,
			SideEffects: other.SideEffects, AdmissionReviewVersions: other.AdmissionReviewVersions,
		}},
	}
	return validating, mutating
}
