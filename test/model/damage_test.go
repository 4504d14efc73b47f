package model

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/test/upstream"
)

// An event is something that is done to a cluster.
type event struct {
	name string
	do   func(*cluster)
}

func (c *cluster) suffer(events ...event) {
	for _, e := range events {
		c.w.logf("%s: ** %s", c.name, e.name)
		e.do(c)
	}
}

// damages has at least one for every action. Each may meet a cluster that is damaged already.
var damages = []event{
	namespaceDeleted, agentDeleted, secretDeleted, accountDeleted, recreatedByTurtles, featuresBroken, checksumBroken,
	tokenRevoked, secretGarbled, namespaceStuck, webhooksOrphaned, cleanupFailed, scaledDown, roleNarrowed, bindingDeleted,
	bindingRepointed, leftBehind, takenOver, takenOverAndLeft, rebuilt, fleetAgentDeleted, fleetReleaseStuck, proxyCorrected,
	crashedInOutage,
}

var namespaceDeleted = event{"namespace deleted", func(c *cluster) {
	if !c.child.terminating() {
		c.child.empty()
		c.child.remove(&corev1.Namespace{ObjectMeta: named("", cattleSystem)})
	}
}}

func (ch *child) empty() {
	for _, kind := range []client.ObjectList{
		&appsv1.DeploymentList{}, &corev1.SecretList{}, &corev1.ServiceAccountList{}, &corev1.ServiceList{},
	} {
		ch.remove(ch.all(cattleSystem, kind)...)
	}
	ch.rollOut()
}

var agentDeleted = event{"agent deleted", func(c *cluster) {
	c.child.remove(&appsv1.Deployment{ObjectMeta: named(cattleSystem, agentName)})
	c.child.rollOut()
}}

// A pod that runs with a refused token, and whose Secret is gone, leaves no evidence of that token. So this
// spares such a pod, and tokenRevoked one without a Secret.
var secretDeleted = event{"secret deleted", func(c *cluster) {
	if secret := c.child.mounted(); secret != nil && c.accepts(string(secret.Data["token"])) &&
		!slices.ContainsFunc(c.child.pods, func(p *pod) bool { return p.token != "" && !c.accepts(p.token) }) {
		c.child.remove(secret)
	}
}}

func (ch *child) mounted() *corev1.Secret {
	if d := ch.agent(); d != nil {
		return get[corev1.Secret](ch.store, cattleSystem, d.Spec.Template.Spec.Volumes[0].Secret.SecretName)
	}
	return nil
}

var tokenRevoked = event{"token revoked", func(c *cluster) {
	if c.child.agent() == nil || c.child.mounted() != nil {
		c.revoked++
		c.issueTokens()
	}
}}

// The Secret has the name that the manifest gives it, so it must be edited, and the agent then restarted.
var secretGarbled = event{"secret garbled", func(c *cluster) {
	if c.child.mounted() == nil || c.child.foreign() {
		return
	}
	secret := &corev1.Secret{
		ObjectMeta: named(cattleSystem, importManifest(c.token(upstream.SystemToken)).SecretName()),
		Data:       map[string][]byte{"url": []byte(serverURL), "token": []byte("garbled")},
	}
	c.child.mount(secret)
	c.child.stopPods(func(*pod) bool { return true })
	if c.child.rollOut(); len(c.child.pods) > 0 {
		c.child.startPod(c.child.pods[0])
	}
}}

func (ch *child) mount(secret *corev1.Secret) {
	ch.add(secret)
	edit(ch.store, cattleSystem, secret.Name, func(s *corev1.Secret) { s.Data = secret.Data })
	ch.editAgent(func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Volumes[0].Secret.SecretName = secret.Name
		upstream.SetEnv("CATTLE_CREDENTIAL_NAME", secret.Name)(d)
	})
}

var accountDeleted = event{"account deleted", func(c *cluster) {
	c.child.remove(&corev1.ServiceAccount{ObjectMeta: named(cattleSystem, upstream.AgentAccount)})
}}

// Turtles creates what is absent from the import manifest, which has no features and another token.
var turtlesImports = event{"Turtles imports", func(c *cluster) {
	if ch := c.child; ch.agent() == nil && !ch.terminating() && !ch.takenOver && !c.rebuilt {
		ch.add(importObjects(c.token(upstream.DefaultToken))...)
	}
}}

var mendedByHand = event{"mended by hand", func(c *cluster) {
	if c.child.agent() != nil && !c.child.takenOver {
		c.deployAgent()
	}
}}

var recreatedByTurtles = event{"recreated by Turtles", func(c *cluster) { c.suffer(agentDeleted, turtlesImports) }}

var featuresBroken = event{"features broken", func(c *cluster) {
	c.child.editAgent(func(d *appsv1.Deployment) {
		if upstream.Env(d, "CATTLE_FEATURES") != "" {
			upstream.SetEnv("CATTLE_FEATURES", "fleet=maybe")(d)
		}
	})
}}

var checksumBroken = event{"checksum broken", func(c *cluster) {
	c.child.editAgent(upstream.SetEnv("CATTLE_CA_CHECKSUM", "0bad"))
}}

// Rancher has deployed a dead proxy, and the cluster's spec no longer has it.
var proxyCorrected = event{"proxy corrected in Rancher", func(c *cluster) {
	if c.child.agent() == nil || c.child.takenOver {
		return
	}
	c.child.editAgent(func(d *appsv1.Deployment) {
		upstream.SetEnv(deadProxy.Name, deadProxy.Value)(d)
		rancher.SetLastApplied(d, d)
	})
	c.child.stopPods(func(*pod) bool { return true })
	m := c.ownManifest()
	m.Spec.AgentEnvVars = []corev1.EnvVar{deadProxy}
	c.record(func(status *upstream.ClusterStatus) { status.AppliedAgentEnvVars = m.Record().AppliedAgentEnvVars })
}}

var deadProxy = corev1.EnvVar{Name: "HTTPS_PROXY", Value: "proxy.invalid"}

var scaledDown = event{"scaled down", func(c *cluster) {
	c.child.editAgent(func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(0)) })
}}

// Nothing is unblocked in a child that another Rancher has had, so this spares those.
var namespaceStuck = event{"namespace stuck", func(c *cluster) {
	ch := c.child
	if ch.takenOver || ch.terminating() || get[corev1.Namespace](ch.store, "", cattleSystem) == nil {
		return
	}
	ch.empty()
	for i := range 3 {
		ch.add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Namespace: cattleSystem, Name: fmt.Sprint("held-", i), DeletionTimestamp: new(now()), Finalizers: []string{"controller.cattle.io/held"},
		}})
	}
	edit(ch.store, "", cattleSystem, func(ns *corev1.Namespace) {
		ns.DeletionTimestamp, ns.Finalizers = new(now()), []string{"kubernetes", upstream.NamespaceFinalizer}
	})
}}

var webhooksOrphaned = event{"webhooks orphaned", func(c *cluster) {
	if !c.child.takenOver {
		c.child.add(webhooks)
		c.suffer(namespaceDeleted)
	}
}}

var cleanupJob = func() *batchv1.Job {
	job := upstream.CleanupJob(agentImage)
	job.Name = job.GenerateName + "x"
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}}
	return job
}()

var cleanupFailed = event{"cleanup failed", func(c *cluster) { c.child.add(cleanupJob) }}

var roleNarrowed = event{"role narrowed", func(c *cluster) {
	edit(c.child.store, "", upstream.AdminRole, func(role *rbacv1.ClusterRole) { role.Rules = nil })
}}

var bindingDeleted = event{"binding deleted", func(c *cluster) {
	c.child.remove(&rbacv1.ClusterRoleBinding{ObjectMeta: named("", upstream.AdminBinding)})
}}

var bindingRepointed = event{"binding repointed", func(c *cluster) {
	if binding := get[rbacv1.ClusterRoleBinding](c.child.store, "", upstream.AdminBinding); binding != nil {
		binding.RoleRef.Name, binding.ManagedFields = "view", nil
		c.child.remove(binding)
		c.child.add(binding)
	}
}}

// Rancher is asked only once to upgrade one agent, so this happens only once.
var leftBehind = event{"left behind by an upgrade", func(c *cluster) {
	const old = "rancher/rancher-agent:v2.15.0"
	if !c.outdated {
		c.outdated = true
		c.child.editAgent(func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = old })
		c.record(func(status *upstream.ClusterStatus) { status.AgentImage = old })
	}
}}

// The other Rancher's agent disconnects ours at once.
var takenOver = event{"taken over by another Rancher", func(c *cluster) {
	const other = "https://other.example.com"
	ch := c.child
	if ch.agent() == nil || ch.has(webhooks) {
		return
	}
	ch.takenOver = true
	ch.mount(&corev1.Secret{
		ObjectMeta: named(cattleSystem, "cattle-credentials-other"), Data: map[string][]byte{"url": []byte(other), "token": []byte("other")},
	})
	ch.editAgent(func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Image = "other/" + agentImage
		upstream.SetEnv("CATTLE_SERVER", other)(d)
		upstream.SetEnv("CATTLE_INSTALL_UUID", "other")(d)
	})
	ch.stopPods(func(*pod) bool { return true })
}}

// An older Secret of ours stays behind.
var takenOverAndLeft = event{"taken over, and left", func(c *cluster) {
	c.suffer(takenOver)
	c.w.lasting(brief, func() {
		if c.child.foreign() {
			c.child.remove(&corev1.Secret{ObjectMeta: named(cattleSystem, "cattle-credentials-other")})
			c.suffer(agentDeleted)
		}
	})
}}

var rebuilt = event{"rebuilt", func(c *cluster) {
	if !c.rebuilt && c.misled == 0 {
		c.rebuilt = true
		c.child = newChild(c, c.name+"-rebuilt")
		for _, other := range c.w.all {
			other.publish()
		}
	}
}}

var fleetAgentDeleted = event{"fleet agent deleted", func(c *cluster) { c.child.remove(fleetAgent) }}

var fleetReleaseStuck = event{"fleet release stuck", func(c *cluster) {
	if c.w.fleet && c.released() {
		c.child.remove(c.revision(1, "deployed"))
		c.child.add(c.revision(1, "superseded"), c.revision(2, "pending-upgrade"))
	}
}}

var crashedInOutage = event{"crashed during an outage", func(c *cluster) {
	c.suffer(outage.lasts(time.Minute), agentCrashes)
}}

var agentCrashes = event{"agent crashes", func(c *cluster) {
	for _, p := range c.child.pods {
		if p.running {
			c.child.crash(p)
		}
	}
}}
