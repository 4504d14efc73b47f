package model

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/upstream"
)

// look is the truth about a cluster at one instant. No process can do better than act on its last look at a child.
type look struct {
	// foreignAgent is true while another Rancher's agent is there, and foreign also after one that was seen has gone.
	foreignAgent, foreign bool
	outage                bool
	// cures is the actions that have something to mend.
	cures []v1alpha1.Action
}

func (c *cluster) look() look {
	foreignAgent := c.leadsTo() == c.child && c.child.foreign()
	ch, cures := c.child, c.cures()
	// Times are in whole seconds, so nobody can tell what a pod from the second of an edit has read.
	if slices.ContainsFunc(ch.pods, func(p *pod) bool {
		return p.current(cmp.Or(ch.agent(), &appsv1.Deployment{})) && p.created.Equal(&ch.secretEdited)
	}) {
		cures = append(cures, v1alpha1.CorrectAgent, v1alpha1.RepointAgent)
	}
	return look{foreignAgent, foreignAgent || ch.knownForeign && ch.agent() == nil, c.w.rancherDown > 0, cures}
}

func (ch *child) foreign() bool {
	d := ch.agent()
	return d != nil && upstream.Env(d, "CATTLE_SERVER") != serverURL
}

func (c *cluster) cures() (cures []v1alpha1.Action) {
	when := func(wrong bool, actions ...v1alpha1.Action) {
		if wrong {
			cures = append(cures, actions...)
		}
	}
	ch, d, secret := c.child, c.child.agent(), c.child.mounted()
	when(ch.terminating() || ch.has(webhooks), v1alpha1.UnblockNamespace)
	when(ch.has(cleanupJob), v1alpha1.DeleteStuckCleanupJob)
	for _, obj := range importObjects(c.token(upstream.SystemToken)) {
		_, isSecret := obj.(*corev1.Secret)
		when(isSecret && secret == nil || !isSecret && !ch.has(obj), v1alpha1.RestoreObjects)
	}
	role := get[rbacv1.ClusterRole](ch.store, "", upstream.AdminRole)
	binding := get[rbacv1.ClusterRoleBinding](ch.store, "", upstream.AdminBinding)
	// Nobody removes the proxy's role or binding, so only a restore has those to mend.
	when(role == nil || binding == nil || len(role.Rules) == 0, v1alpha1.RestorePermissions)
	when(binding == nil || binding.RoleRef.Name != upstream.AdminRole, v1alpha1.RecreateImmutable)
	when(c.w.fleet && !ch.has(fleetAgent), v1alpha1.RedeployFleetAgent)
	when(c.w.fleet && !c.released(), v1alpha1.ResetFleetRelease)
	if d == nil {
		when(ch.takenOver, v1alpha1.RepointAgent)
		return cures
	}

	t, token := &d.Spec.Template, string(ptr.Deref(secret, corev1.Secret{}).Data["token"])
	// A pod that a rollout is already replacing needs no cure.
	stale := slices.ContainsFunc(ch.pods, func(p *pod) bool {
		return p.current(d) && (p.token != "" && !c.accepts(p.token) || p.account != ch.accountUID())
	})
	when(!sound(d) || secret != nil && !c.accepts(token) || stale, v1alpha1.CorrectAgent)
	when(ch.takenOver && (ch.foreign() || !c.accepts(token) || stale), v1alpha1.RepointAgent)
	when(upstream.Env(d, "CATTLE_FEATURES") == "", v1alpha1.RestoreObjects)
	when(upstream.Env(d, deadProxy.Name) != "", v1alpha1.DeliverAgentSettings)
	when(ptr.Deref(d.Spec.Replicas, 1) == 0, v1alpha1.ScaleUpAgent)
	when(slices.ContainsFunc(ch.pods, func(p *pod) bool { return p.crashed }), v1alpha1.RetryAgent)
	when(ch.repointed == d.UID, v1alpha1.RequestRancherRedeploy)
	tolerates := slices.ContainsFunc(t.Spec.Tolerations, func(toleration corev1.Toleration) bool { return toleration.Key == taint.Key })
	when(t.Spec.Containers[0].Image != agentImage || c.w.tainted && !tolerates, v1alpha1.RequestRancherRedeploy)
	return cures
}

func sound(d *appsv1.Deployment) bool {
	return upstream.Env(d, "CATTLE_SERVER") == serverURL && upstream.Env(d, "CATTLE_CA_CHECKSUM") == caChecksum &&
		strings.Contains(upstream.Env(d, "CATTLE_FEATURES"), "multi-cluster-management-agent=true")
}

// healthy is true if nothing is left to mend, and one pod really runs with the right token.
func (c *cluster) healthy() bool {
	pods := c.child.pods
	return len(pods) == 1 && c.child.works(pods[0]) && pods[0].token == c.token(upstream.SystemToken) &&
		c.inRancher().Connected() && len(c.cures()) == 0
}
