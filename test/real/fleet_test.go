package realtest

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
)

// fleetCluster is Rancher's, else that of the Fleet add-on provider.
func (p *play) fleetCluster() *rancherv3.FleetCluster {
	var all rancherv3.FleetClusterList
	if err := p.management.List(p.ctx, &all); !meta.IsNoMatchError(err) {
		p.must(err)
	}
	cluster := p.rancherCluster()
	i := slices.IndexFunc(all.Items, func(c rancherv3.FleetCluster) bool {
		return c.Namespace == cluster.Spec.FleetWorkspaceName && c.Labels["management.cattle.io/cluster-name"] == cluster.Name ||
			client.ObjectKeyFromObject(&c) == p.key
	})
	if i < 0 {
		p.skip("the cluster has no Fleet Cluster")
	}
	return &all.Items[i]
}

// needFleetAgent hurries the manager only once the agent has checked in: Fleet's first deploy may take a while.
func (p *play) needFleetAgent() {
	p.wait("the Fleet agent's check-in", func() error { return unless(!p.fleetCluster().Status.Agent.LastSeen.IsZero(), "there is none") })
	p.stopManager(p.t)
	// Nothing watches the Fleet agent's workload.
	p.startManager("--verify-interval=1s", "--stuck-after="+(2*p.lag).String())
	p.t.Cleanup(func() { p.stopManager(p.t) })
}

func (p *play) deleteFleetAgent() {
	name := named(cmp.Or(p.fleetCluster().Status.Agent.Namespace, "cattle-fleet-system"), "fleet-agent")
	var workload client.Object = &appsv1.Deployment{ObjectMeta: name}
	if apierrors.IsNotFound(p.read(p.child, workload)) {
		workload = &appsv1.StatefulSet{ObjectMeta: name} // Fleet 0.10 and 0.11.
	}
	p.remove(workload)
	p.wait("the Fleet agent to come back", func() error { return p.read(p.child, workload) })
	p.record.note("suite: the Fleet agent is back")
}
