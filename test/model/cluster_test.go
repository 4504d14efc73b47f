package model

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/upstream"
)

const tenant = "tenant"

var (
	defaultActions = []v1alpha1.Action{
		v1alpha1.UnblockNamespace, v1alpha1.RestoreObjects, v1alpha1.CorrectAgent, v1alpha1.DeliverAgentSettings,
		v1alpha1.RecordLastApplied, v1alpha1.RequestRancherRedeploy, v1alpha1.RetryAgent,
	}
	optInActions = []v1alpha1.Action{
		v1alpha1.AdoptRebuiltCluster, v1alpha1.DeleteStuckCleanupJob, v1alpha1.RepointAgent, v1alpha1.RecreateImmutable,
		v1alpha1.RestorePermissions, v1alpha1.ScaleUpAgent, v1alpha1.ResetFleetRelease, v1alpha1.RedeployFleetAgent,
	}
)

// cluster is a Cluster API Cluster, with its Rancher cluster, its policy and its child.
type cluster struct {
	w        *world
	index    int
	name, id string
	child    *child
	ledger   *ledger

	// These count the spells that are under way.
	paused, held, observed, misled, slow, reverting, refusing, cutOff int
	denied                                                            map[v1alpha1.Action]int

	// published is when its owner last changed what Remora may do.
	published time.Time
	// revoked counts the times that its tokens were replaced.
	revoked int
	passes  int
	// These are true once it has been rebuilt, and once its agent has been left behind by an upgrade.
	rebuilt, outdated bool
	// These are true while a step of the stand-ins, and a sample of Connected, is due.
	stepping, sampling bool
}

func newCluster(w *world, index int) *cluster {
	c := &cluster{w: w, index: index, name: fmt.Sprint("k", index), id: fmt.Sprint("c-", index), denied: map[v1alpha1.Action]int{}}
	c.ledger, c.child = &ledger{cluster: c}, newChild(c, c.name)
	capi := &clusterv1.Cluster{ObjectMeta: named(tenant, c.name)}
	capi.Labels = map[string]string{upstream.AutoImportLabel: "true", "name": c.name}
	capi.Status.Initialization.ControlPlaneInitialized = new(true)
	w.management.add(capi, &corev1.Secret{ObjectMeta: named(tenant, c.name+"-kubeconfig")},
		&v1alpha1.RancherImportPolicy{ObjectMeta: named("", c.name)})
	c.register()
	c.publish()
	c.deployAgent()
	if w.fleet {
		c.installFleet()
	}
	return c
}

// publish writes what the cluster's owner wants into the management cluster.
func (c *cluster) publish() {
	m := c.w.management
	c.published = time.Now()
	edit(m, tenant, c.name, func(capi *clusterv1.Cluster) {
		if capi.Spec.Paused, capi.Annotations = new(c.paused > 0), nil; c.held > 0 {
			metav1.SetMetaDataAnnotation(&capi.ObjectMeta, v1alpha1.HoldAnnotation, "an audit")
		}
	})
	edit(m, tenant, c.name+"-kubeconfig", func(s *corev1.Secret) { s.Data = map[string][]byte{"value": []byte(c.leadsTo().name)} })
	edit(m, "", c.name, func(p *v1alpha1.RancherImportPolicy) {
		p.Spec = v1alpha1.RancherImportPolicySpec{
			ClusterSelector: &v1alpha1.Selector{MatchLabels: map[string]string{"name": c.name}}, Mode: v1alpha1.ModeRepair,
			Allow: slices.DeleteFunc(slices.Clone(optInActions), func(a v1alpha1.Action) bool { return !c.allows(a) }),
			Deny:  slices.DeleteFunc(slices.Clone(defaultActions), c.allows),
		}
		if c.observed > 0 {
			p.Spec.Mode = v1alpha1.ModeObserve
		}
	})
	c.child.adoptable = c.child.adoptable || c.allows(v1alpha1.AdoptRebuiltCluster)
}

// allows keeps adoption for a rebuilt cluster: with it, a wrong kubeconfig is the owner's word.
func (c *cluster) allows(action v1alpha1.Action) bool {
	return c.denied[action] == 0 && (action != v1alpha1.AdoptRebuiltCluster || c.rebuilt)
}

// leadsTo is the child that its kubeconfig reaches.
func (c *cluster) leadsTo() *child {
	if c.misled > 0 && !c.rebuilt {
		return c.w.all[(c.index+1)%len(c.w.all)].child
	}
	return c.child
}

// soon has the stand-ins react to a change.
func (c *cluster) soon() {
	if c.stepping {
		return
	}
	c.stepping = true
	c.w.after(400*time.Millisecond, func() {
		c.stepping = false
		c.revert()
		c.child.finishDeletion()
		c.child.rollOut()
		c.stepRancher()
		if c.w.fleet {
			c.stepFleet()
		}
	})
}
