package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/lab/crds"
	"github.com/remora/remora/test/lab/rancher"
	"github.com/remora/remora/test/upstream"
)

// Link is how a Cluster and its Rancher cluster find each other.
type Link int

const (
	// OwnerLabels on the v3 Cluster are what Turtles writes today.
	OwnerLabels Link = iota
	// ProvisioningLink is the older provisioning Cluster <name>-capi, owned by the Cluster.
	ProvisioningLink
	// RancherProvisioned makes a provisioning Cluster the controller of the Cluster.
	RancherProvisioned
	// Unlinked makes a Rancher cluster that nothing ties to the Cluster, as an import by hand does.
	Unlinked
	// NoLink makes no Rancher cluster.
	NoLink
	// ByHand makes a Rancher cluster and no Cluster. The Cluster's namespace and name are then the Rancher
	// cluster's ID, and its Object is the RancherClusterAccess, once there is one.
	ByHand
)

// Link creates a Rancher cluster for the Cluster and puts it in c.Rancher. An earlier one is left in place.
func (c *Cluster) Link(ctx context.Context, link Link, options rancher.ClusterOptions) (err error) {
	if link == NoLink {
		return nil
	}
	if c.lab.Rancher == nil {
		return errors.New("this lab has no Rancher: use NoLink")
	}
	labels, annotations := map[string]string{}, map[string]string{}
	if link == OwnerLabels {
		labels = upstream.OwnerLabels(c.Namespace, c.Name)
	}
	if link == RancherProvisioned {
		annotations["provisioning.cattle.io/administrated"] = "true"
	}
	maps.Copy(labels, options.Labels)
	maps.Copy(annotations, options.Annotations)
	options.Labels, options.Annotations = labels, annotations
	options.Spec.DisplayName = cmp.Or(options.Spec.DisplayName, c.Name)
	if c.Rancher, err = c.lab.Rancher.AddCluster(ctx, options); err != nil {
		return err
	}
	if c.Child != nil {
		if err := c.Rancher.Attach(c.Child.Config, c.Child.Kubelet); err != nil {
			return err
		}
	}
	if link == ProvisioningLink {
		return c.ClaimByProvisioning(ctx, c.Rancher.ID)
	}
	if link == RancherProvisioned {
		return c.handToRancher(ctx)
	}
	return nil
}

// ClaimByProvisioning writes the older link to any Rancher cluster, also to one that is someone else's.
func (c *Cluster) ClaimByProvisioning(ctx context.Context, rancherID string) error {
	claim := c.provisioningCluster(c.Name + "-capi")
	claim.SetLabels(map[string]string{upstream.OwnedLabel: ""})
	// The releases of Turtles that wrote this link knew only v1beta1.
	claim.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "cluster.x-k8s.io/v1beta1", Kind: "Cluster", Name: c.Name, UID: c.uid}})
	return c.putProvisioningCluster(ctx, claim, rancherID)
}

func (c *Cluster) handToRancher(ctx context.Context) error {
	owner := c.provisioningCluster(c.Name)
	if err := c.putProvisioningCluster(ctx, owner, c.Rancher.ID); err != nil {
		return err
	}
	cluster, group := c.Object(), map[string]any{"apiGroup": "rke.cattle.io"}
	if c.lab.options.V1Beta1Only {
		group = map[string]any{"apiVersion": "rke.cattle.io/v1"}
	}
	group["kind"], group["name"] = "RKEControlPlane", c.Name
	cluster.Object["spec"] = map[string]any{"controlPlaneRef": group}
	cluster.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: c.Name, UID: owner.GetUID(), Controller: ptr.To(true),
	}})
	return c.lab.Client.Patch(ctx, cluster, client.Merge)
}

func (c *Cluster) provisioningCluster(name string) *unstructured.Unstructured {
	object := c.Object()
	object.SetGroupVersionKind(crds.ProvisioningCluster)
	object.SetName(name)
	object.Object["spec"] = map[string]any{}
	return object
}

func (c *Cluster) putProvisioningCluster(ctx context.Context, object *unstructured.Unstructured, rancherID string) error {
	// Rancher makes no provisioning Cluster of its own for a cluster that came from such an object.
	for _, claimed := range c.lab.Rancher.Clusters() {
		if claimed.ID == rancherID {
			if err := claimed.WithdrawClientToken(ctx); err != nil {
				return err
			}
		}
	}
	if err := client.IgnoreAlreadyExists(c.lab.Client.Create(ctx, object)); err != nil {
		return err
	}
	return c.lab.Client.Status().Patch(ctx, object, mergePatch(fmt.Sprintf(`{"status":{"clusterName":%q}}`, rancherID)))
}

// RemoveFromRancher is a user's removal, with the annotation that Turtles then puts on the Cluster.
func (c *Cluster) RemoveFromRancher(ctx context.Context) error {
	return errors.Join(c.Annotate(ctx, "imported", "true"), c.Rancher.Remove(ctx))
}

// StartRival plays a restless Turtles: every period, while Rancher does not call the cluster Ready,
// it creates the objects that the child lacks, without features. Rancher.CreateObjects does so once.
func (c *Cluster) StartRival(ctx context.Context, period time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if !c.Rancher.Object().Status.Is("Ready") {
				_ = c.Rancher.CreateObjects(ctx) // A terminating namespace refuses them; the next round tries again.
			}
		}, period)
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	c.lab.onClose(stop)
	return stop
}
