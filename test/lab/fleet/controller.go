package fleet

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/upstream"
)

// importCluster deploys the agent when the generations differ, and never because it is absent.
func (f *Fleet) importCluster(ctx context.Context) error {
	cluster := f.Object()
	if err := f.lab.Client.Get(ctx, f.Key, cluster); err != nil {
		return err
	}
	wanted, _, _ := unstructured.NestedInt64(cluster.Object, "spec", "redeployAgentGeneration")
	if deployed, ok, _ := unstructured.NestedInt64(cluster.Object, "status", "agentDeployedGeneration"); ok && deployed == wanted {
		return nil
	}
	if !f.options.Addon && !f.cluster.Rancher.Connected() {
		return errors.New("there is no tunnel to the child")
	}

	child := f.cluster.Child.Client
	if err := errors.Join(
		client.IgnoreAlreadyExists(child.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}})),
		client.IgnoreNotFound(child.Delete(ctx, f.Workload())),
		f.putBootstrap(ctx, f.lab.Rancher.URL(), f.token),
		child.Create(ctx, f.Workload()),
	); err != nil {
		return err
	}
	f.deploys++
	f.bundle.tried, f.checkedIn = "", time.Time{}
	return f.lab.Client.Status().Patch(ctx, cluster, merge(
		`{"status":{"namespace":%q,"agentDeployedGeneration":%d,"apiServerURL":%q,"agent":{"lastSeen":null,"namespace":%q}}}`,
		f.bundleNamespace(), wanted, f.lab.Rancher.URL(), f.options.AgentNamespace))
}

// putBootstrap leaves the agent unregistered. Helm's Secrets stay.
func (f *Fleet) putBootstrap(ctx context.Context, url, token string) error {
	child, bootstrap := f.cluster.Child.Client, f.secret(BootstrapName)
	bootstrap.StringData = map[string]string{
		"apiServerURL": url, "apiServerCA": string(f.lab.Rancher.CA()), "token": token, "clusterNamespace": f.Key.Namespace,
	}
	return errors.Join(
		client.IgnoreNotFound(child.Delete(ctx, f.secret(AgentName))),
		client.IgnoreNotFound(child.Delete(ctx, bootstrap)),
		child.Create(ctx, bootstrap))
}

func (f *Fleet) secret(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: name}}
}

// Workload returns the agent's Deployment or StatefulSet as Fleet creates it.
func (f *Fleet) Workload() client.Object {
	d := upstream.FleetAgent(f.Namespace, "v0.12.4", 15*time.Minute)
	if !f.options.StatefulSet {
		d.TypeMeta = metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}
		return d
	}
	pod := &d.Spec.Template.Spec
	status := pod.Containers[0]
	status.Name, pod.Containers[0].Env = AgentName+"-clusterstatus", nil
	pod.Containers = append(pod.Containers, status)
	return &appsv1.StatefulSet{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "StatefulSet"}, ObjectMeta: d.ObjectMeta,
		Spec: appsv1.StatefulSetSpec{ServiceName: AgentName, Selector: d.Spec.Selector, Template: d.Spec.Template},
	}
}
