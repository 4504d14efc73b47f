package model

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/test/upstream"
)

const workspace = upstream.FleetWorkspace

// fleetAgent is too old to clear a stuck release, and checks in so seldom that no run needs a second check-in.
var fleetAgent = upstream.FleetAgent(upstream.FleetNamespace, "v0.12.0", 24*time.Hour)

func (c *cluster) bundleName() string { return upstream.FleetBundleName(c.id) }

func (c *cluster) installFleet() {
	c.w.management.add(
		&corev1.Secret{ObjectMeta: named(workspace, "route"), Data: map[string][]byte{"apiServerURL": []byte(serverURL)}},
		&rancherv3.FleetCluster{
			ObjectMeta: metav1.ObjectMeta{Namespace: workspace, Name: c.id, Labels: upstream.FleetClusterLabels(c.id)},
			Spec:       rancherv3.FleetClusterSpec{KubeConfigSecret: "route"}, Status: rancherv3.FleetClusterStatus{Namespace: c.id},
		},
		&rancherv3.BundleDeployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.id, Name: c.bundleName(), Labels: upstream.FleetBundleLabels(workspace, c.id)},
			Status:     rancherv3.BundleDeploymentStatus{Conditions: []rancherv3.Condition{{Type: "Deployed", Status: metav1.ConditionTrue}}},
		})
}

func (c *cluster) revision(number int, status string) *corev1.Secret {
	return upstream.HelmRevision(upstream.FleetNamespace, c.bundleName(), number, status)
}

// stepFleet is Fleet's controller, which deploys once for each generation, and its agent, which tries its
// release when it is new and when an annotation of its BundleDeployment changes.
func (c *cluster) stepFleet() {
	ch := c.child
	edit(c.w.management, workspace, c.id, func(f *rancherv3.FleetCluster) {
		if deployed := f.Status.AgentDeployedGeneration; c.connected() && (deployed == nil || *deployed != f.Spec.RedeployAgentGeneration) {
			ch.remove(fleetAgent)
			ch.add(fleetAgent)
			ch.fleetRetry = ""
			f.Status.AgentDeployedGeneration, f.Status.Agent.LastSeen = new(f.Spec.RedeployAgentGeneration), now()
		}
	})
	retry := fmt.Sprint(get[rancherv3.BundleDeployment](c.w.management, c.id, c.bundleName()).Annotations)
	if ch.has(fleetAgent) && retry != ch.fleetRetry {
		if ch.fleetRetry = retry; len(ch.all(upstream.FleetNamespace, &corev1.SecretList{})) == 0 {
			ch.add(c.revision(1, "deployed"))
		}
	}
}

func (c *cluster) released() bool {
	revisions := c.child.all(upstream.FleetNamespace, &corev1.SecretList{})
	return len(revisions) == 1 && revisions[0].GetLabels()["status"] == "deployed"
}
