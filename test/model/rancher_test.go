package model

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/test/fixture"
	"github.com/remora/remora/test/upstream"
)

const (
	serverURL                      = fixture.URL
	serverVersion upstream.Version = "v2.15.1"
)

var (
	agentImage = serverVersion.AgentImage()
	caOf       = memo(func(string) string { return fixture.NewCA() })
	caChecksum = upstream.CAChecksum(caOf("rancher"))
	endpoint   = upstream.Endpoint{Version: serverVersion, URLs: []string{serverURL}, CACerts: caOf("rancher"), SignedBy: caOf("rancher")}
)

// memo keeps what is slow to make, and the same in every run.
func memo[T any](build func(string) T) func(string) T {
	var built sync.Map
	return func(key string) T {
		value, ok := built.Load(key)
		if !ok {
			value, _ = built.LoadOrStore(key, build(key))
		}
		return value.(T)
	}
}

func importManifest(token string) upstream.Manifest {
	return upstream.Manifest{
		Version: serverVersion, URL: serverURL, Token: token, CAChecksum: caChecksum, InstallUUID: fixture.InstallUUID, Image: agentImage,
	}
}

// importObjects is the import manifest's objects, which are not to be changed.
var importObjects = memo(func(token string) []client.Object { return objectsOf(importManifest(token)) })

func objectsOf(m upstream.Manifest) (objects []client.Object) {
	for _, each := range m.Objects() {
		obj := each.(client.Object)
		if obj.GetName() == upstream.AdminBinding {
			obj.SetNamespace("") // An API server ignores the namespace that the manifest gives it.
		}
		objects = append(objects, obj)
	}
	return objects
}

func (w *world) installRancher() {
	for name, value := range map[string]string{
		"server-url": serverURL, "install-uuid": fixture.InstallUUID, "cacerts": caOf("rancher"), "server-version": string(serverVersion),
		"agent-tls-mode": "system-store", "agent-image": "", "imported-cluster-version-management": "true",
	} {
		w.management.add(&rancherv3.Setting{ObjectMeta: named("", name), Value: value})
	}
	w.management.add(&coordinationv1.Lease{ObjectMeta: named(metav1.NamespaceSystem, upstream.LeaseName)})
}

// renewLease is called when the Lease is read, which spares the run a timer.
func (w *world) renewLease() {
	edit(w.management, metav1.NamespaceSystem, upstream.LeaseName, func(lease *coordinationv1.Lease) {
		if w.rancherDown == 0 {
			lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new("rancher"), RenewTime: new(metav1.NowMicro())}
		}
	})
}

func (c *cluster) register() {
	c.w.management.add(&rancherv3.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: c.id, Labels: upstream.OwnerLabels(tenant, c.name)},
		Spec:       rancherv3.ClusterSpec{FleetWorkspaceName: workspace},
		Status: rancherv3.ClusterStatus{
			Conditions: []rancherv3.Condition{{Type: "Connected"}, {Type: "AgentDeployed", Status: metav1.ConditionTrue}},
		},
	})
	c.issueTokens()
	// Every third cluster has no token for requests, so that its verdict rests on Connected.
	if c.index%3 != 2 {
		secret := &corev1.Secret{ObjectMeta: named(workspace, c.id+"-kubeconfig"), Data: map[string][]byte{"token": []byte(c.clientToken())}}
		c.w.management.add(secret, &rancherv3.ProvisioningCluster{
			ObjectMeta: named(workspace, c.id), Status: rancherv3.ProvisioningClusterStatus{ClusterName: c.id, ClientSecretName: secret.Name},
		})
	}
}

func (c *cluster) clientToken() string { return "u-" + c.id + ":key" }

// Rancher's own agent has the first token, and the one that Turtles creates the second.
var tokenNames = []string{upstream.SystemToken, upstream.DefaultToken}

func (c *cluster) token(name string) string { return fmt.Sprint(name, "-", c.id, "-", c.revoked) }

func (c *cluster) accepts(token string) bool {
	return token == c.token(tokenNames[0]) || token == c.token(tokenNames[1])
}

func (c *cluster) issueTokens() {
	for _, name := range tokenNames {
		token := &rancherv3.ClusterRegistrationToken{
			ObjectMeta: named(c.id, name), Status: rancherv3.ClusterRegistrationTokenStatus{Token: c.token(name)},
		}
		c.w.management.remove(token)
		c.w.management.add(token)
	}
}

func (c *cluster) inRancher() *rancherv3.Cluster {
	return get[rancherv3.Cluster](c.w.management, "", c.id)
}

func (c *cluster) connected() bool {
	return c.w.rancherDown == 0 && slices.ContainsFunc(c.child.pods, c.child.works)
}

// ownManifest is what Rancher itself deploys. Only that agent tolerates the taint.
func (c *cluster) ownManifest() upstream.Manifest {
	object := &upstream.ClusterObject{ObjectMeta: named("", c.id)}
	return importManifest(c.token(upstream.SystemToken)).SecondPhase(object, upstream.Switches{}, taint)
}

// deployAgent replaces the Secret and the agent's whole spec, and always starts a new pod.
func (c *cluster) deployAgent() {
	m := c.ownManifest()
	c.child.repointed = ""
	for _, obj := range objectsOf(m) {
		if _, ok := obj.(*corev1.Secret); ok {
			c.child.remove(obj)
		}
		c.child.add(obj)
		if own, ok := obj.(*appsv1.Deployment); ok {
			own.Spec.Template.Annotations = map[string]string{"deployed": time.Now().String()}
			c.child.editAgent(func(d *appsv1.Deployment) { d.Spec = own.Spec })
		}
	}
	edit(c.w.management, "", c.id, func(r *rancherv3.Cluster) { r.Annotations = map[string]string{upstream.ForceDeployAnnotation: "false"} })
	c.record(func(status *upstream.ClusterStatus) { status.Deployed = m.Record() })
}

// record changes the status of the Rancher cluster. It reaches Remora's type through JSON, as it does from a server.
func (c *cluster) record(change func(*upstream.ClusterStatus)) {
	edit(c.w.management, "", c.id, func(r *rancherv3.Cluster) {
		status := convert[upstream.ClusterStatus](r.Status)
		change(&status)
		r.Status = convert[rancherv3.ClusterStatus](status)
	})
}

func convert[T any](from any) (to T) {
	data, err := json.Marshal(from)
	utilruntime.Must(errors.Join(err, json.Unmarshal(data, &to)))
	return to
}

// stepRancher samples Connected every 15 seconds. It deploys only when it is asked to, so that no redeploy hides a missing repair.
func (c *cluster) stepRancher() {
	const interval = 15 * time.Second
	r := c.inRancher()
	if c.connected() && r.Annotations[upstream.ForceDeployAnnotation] == "true" {
		c.w.logf("%s: Rancher deploys its agent", c.name)
		c.deployAgent()
	}
	if c.connected() && slices.Contains(r.Status.AppliedAgentEnvVars, deadProxy) {
		c.record(func(status *upstream.ClusterStatus) {
			status.AppliedAgentEnvVars = c.ownManifest().Record().AppliedAgentEnvVars
		})
	}
	if c.sampling || c.w.rancherDown > 0 || c.connected() == r.Connected() {
		return
	}
	c.sampling = true
	c.w.after(interval-time.Since(c.w.began)%interval, func() {
		if c.sampling = false; c.w.rancherDown > 0 {
			return
		}
		c.w.logf("%s: Connected is %t", c.name, c.connected())
		c.record(func(status *upstream.ClusterStatus) {
			*status = status.WithConnected(c.connected())
			if c.connected() {
				status.CACert = base64.StdEncoding.EncodeToString([]byte(c.child.ca))
			}
		})
	})
}
