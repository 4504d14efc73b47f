package realtest

import (
	"cmp"
	"context"
	"sync"
)

// lendToken has the agent of the cluster that was imported by hand connect as this one, as this one's import
// manifest would. It then follows the remedy.
func (p *play) lendToken() {
	if p.second == nil {
		p.skip("no BY_HAND")
	}
	other := &play{target: p.second, ctx: context.WithoutCancel(p.ctx), t: p.t, record: p.record}
	secret, recorded := other.credentials(), p.rancherCluster().Status.CACert
	give := func(token []byte) {
		other.must(other.child.Patch(other.ctx, secret.DeepCopy(), merge(`{"stringData":{"token":%q}}`, token)))
		other.deletePods()
	}
	giveBack := sync.OnceFunc(func() { give(secret.Data["token"]) })
	p.t.Cleanup(giveBack)

	p.record.note("suite: gives this cluster's token to the agent of %s", other.key.Name)
	give(p.credentials().Data["token"])
	p.waitFinding("RancherRecordMismatch")

	giveBack()
	p.wait("the other cluster to be itself again", func() error { return cmp.Or(other.rolledOut(), other.rancherContent()) })
	// Rancher edits its cached object in place, and compares that with itself unless it has been replaced since.
	p.must(p.nudge(p.rancherCluster()))
	p.deletePods()
	p.wait("Rancher to lead to this cluster again", func() error {
		cluster := p.rancherCluster()
		if cluster.Status.CACert != recorded || p.token == "" {
			return unless(cluster.Status.CACert == recorded, "it has another CA on record")
		}
		_, err := p.get(p.ctx, "/k8s/clusters/"+cluster.Name+"/api/v1/namespaces/kube-system", p.token)
		return err
	})
}
