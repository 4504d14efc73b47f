package rancher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/upstream"
)

var byNorman = metav1.ListOptions{LabelSelector: labels.FormatLabels(upstream.NormanLabels)}

// Remove is a user's removal of the cluster: Delete, after StartCleanupJob if the child is connected.
func (c *Cluster) Remove(ctx context.Context) error {
	if c.Connected() {
		if _, err := c.StartCleanupJob(ctx); err != nil {
			return err
		}
	}
	return c.Delete(ctx)
}

// Delete removes the v3 Cluster and its tokens, and does nothing to the child. The empty namespace stays.
func (c *Cluster) Delete(ctx context.Context) error {
	r := c.rancher
	c.locked(c.stop)
	r.mu.Lock()
	delete(r.imported, c.ID)
	r.mu.Unlock()
	errs := []error{r.clusters.remove(ctx, "", c.ID), c.WithdrawClientToken(ctx)}
	for name := range c.allTokens() {
		errs = append(errs, c.DeleteToken(ctx, name))
	}
	return errors.Join(errs...)
}

// StartCleanupJob creates Rancher's cleanup Job in the child and returns its name.
// It stays active until FinishCleanup or FailCleanupJob.
func (c *Cluster) StartCleanupJob(ctx context.Context) (string, error) {
	child, err := c.attached()
	if err != nil {
		return "", err
	}
	job, err := child.core.BatchV1().Jobs("default").Create(ctx, upstream.CleanupJob(c.rancher.Setting("agent-image")), metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return job.Name, nil
}

// FailCleanupJob gives the Job a deadline, so that the Job controller marks it Failed in a second or two.
func (c *Cluster) FailCleanupJob(ctx context.Context, name string) error {
	child, err := c.attached()
	if err != nil {
		return err
	}
	patch := []byte(`{"spec":{"activeDeadlineSeconds":1}}`)
	_, err = child.core.BatchV1().Jobs("default").Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// FinishCleanup does the Job's work: it deletes the webhook configurations, cattle-system, Rancher's RBAC and the Job.
func (c *Cluster) FinishCleanup(ctx context.Context, name string) error {
	child, err := c.attached()
	if err != nil {
		return err
	}
	api, now := child.core, metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationBackground)}
	errs := []error{
		api.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(ctx, upstream.WebhookConfiguration, now),
		api.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(ctx, upstream.WebhookConfiguration, now),
		child.setNamespaceFinalizers(ctx, "null"),
		api.CoreV1().Namespaces().Delete(ctx, AgentNamespace, now),
		api.RbacV1().ClusterRoleBindings().DeleteCollection(ctx, now, byNorman),
		api.RbacV1().ClusterRoles().DeleteCollection(ctx, now, byNorman),
		api.BatchV1().Jobs("default").Delete(ctx, name, now),
	}
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool { return client.IgnoreNotFound(err) == nil })...)
}

// AddFinalizers puts NamespaceFinalizer on cattle-system, and creates a Deployment with ObjectFinalizer in it.
// Nothing takes them off, so a deleted cattle-system stays Terminating.
func (c *Cluster) AddFinalizers(ctx context.Context) error {
	child, err := c.attached()
	if err != nil {
		return err
	}
	const name = "system-upgrade-controller"
	selector := map[string]string{"app": name}
	upgrader := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{upstream.ObjectFinalizer}},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32), Selector: &metav1.LabelSelector{MatchLabels: selector}},
	}
	upgrader.Spec.Template = corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: "rancher/" + name}}},
	}
	_, err = child.core.AppsV1().Deployments(AgentNamespace).Create(ctx, upgrader, metav1.CreateOptions{})
	return errors.Join(err, child.setNamespaceFinalizers(ctx, fmt.Sprintf("[%q]", NamespaceFinalizer)))
}

func (c *child) setNamespaceFinalizers(ctx context.Context, list string) error {
	patch := []byte(`{"metadata":{"finalizers":` + list + `}}`)
	_, err := c.core.CoreV1().Namespaces().Patch(ctx, AgentNamespace, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// AddWebhooks creates Rancher's two webhook configurations without their Service, as a deleted cattle-system leaves
// them. From then on no namespace can be created or changed. Create Service WebhookService for a webhook that is only unready.
func (c *Cluster) AddWebhooks(ctx context.Context) error {
	child, err := c.attached()
	if err != nil {
		return err
	}
	admission := child.core.AdmissionregistrationV1()
	validating, mutating := upstream.Webhooks()
	_, mutatingErr := admission.MutatingWebhookConfigurations().Create(ctx, mutating, metav1.CreateOptions{})
	_, err = admission.ValidatingWebhookConfigurations().Create(ctx, validating, metav1.CreateOptions{})
	return errors.Join(mutatingErr, err)
}

// SweepCredentials is the hourly sweep of each running agent, as if every Secret were old enough:
// it deletes the credentials Secrets other than the one that its CATTLE_CREDENTIAL_NAME names.
func (c *Cluster) SweepCredentials(ctx context.Context) error {
	child, err := c.attached()
	if err != nil {
		return err
	}
	secrets := child.core.CoreV1().Secrets(AgentNamespace)
	list, err := secrets.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, process := range child.kubelet.Processes(AgentNamespace) {
		a, ok := process.State.(*agent)
		if !ok || a.CredentialName == "" {
			continue
		}
		for _, secret := range list.Items {
			if strings.HasPrefix(secret.Name, upstream.CredentialsPrefix) && secret.Name != a.CredentialName {
				err = errors.Join(err, client.IgnoreNotFound(secrets.Delete(ctx, secret.Name, metav1.DeleteOptions{})))
			}
		}
	}
	return err
}
