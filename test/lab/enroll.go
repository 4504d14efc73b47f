package lab

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/remora/remora/test/lab/kube"
)

func access(id string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("addons.cluster.x-k8s.io/v1alpha1")
	object.SetKind("RancherClusterAccess")
	object.SetName(id)
	return object
}

// WriteAccess creates a RancherClusterAccess as a person would, with no pins. It names the Cluster's
// KubeconfigSecret, and no key.
func (c *Cluster) WriteAccess(ctx context.Context, id string, labels map[string]string) error {
	object, secret := access(id), c.KubeconfigSecret()
	object.SetLabels(labels)
	object.Object["spec"] = map[string]any{"secretRef": map[string]any{"namespace": secret.Namespace, "name": secret.Name}}
	return c.lab.Client.Create(ctx, object)
}

// Enroll runs `remora enroll` for a real child that was imported ByHand, with a kubeconfig of its administrator.
func (c *Cluster) Enroll(ctx context.Context, args ...string) (Result, error) {
	kubeconfig, err := c.Child.Server.KubeconfigFile(c.Child.Server.CertConfig(RemoraUser, kube.Masters))
	if err == nil {
		err = c.lab.EnsureNamespace(ctx, "remora-system")
	}
	if err != nil {
		return Result{}, err
	}
	return c.lab.Remora(ctx, append([]string{"enroll", c.Rancher.ID, "--child-kubeconfig=" + kubeconfig}, args...)...)
}

// ManagerUser is who a manager is in the child's audit log. That of a cluster imported ByHand is enroll's account.
func (c *Cluster) ManagerUser() string {
	if c.byHand {
		return kube.ServiceAccountUser("kube-system", "remora-"+c.Rancher.ID)
	}
	return RemoraUser
}
