package restore

import (
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab/rancher"
)

const features = "CATTLE_FEATURES"

func inAgentNamespace(name string) metav1.ObjectMeta { return named(rancher.AgentNamespace, name) }

func agentNamespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: named("", rancher.AgentNamespace)}
}

func agentService() *corev1.Service {
	return &corev1.Service{ObjectMeta: inAgentNamespace(rancher.AgentName)}
}

func (x *subject) agent() *appsv1.Deployment {
	x.t.Helper()
	agent, err := x.Child.Agent(x.ctx)
	x.must(err)
	return agent
}

// credentials reads the Secret that the agent mounts.
func (x *subject) credentials() *corev1.Secret {
	x.t.Helper()
	secret := &corev1.Secret{}
	for _, volume := range x.agent().Spec.Template.Spec.Volumes {
		if volume.Name == "cattle-credentials" {
			secret.ObjectMeta = inAgentNamespace(volume.Secret.SecretName)
		}
	}
	x.get(secret)
	return secret
}

func (x *subject) get(obj client.Object) {
	x.t.Helper()
	x.must(x.Child.Client.Get(x.ctx, client.ObjectKeyFromObject(obj), obj))
}

func (x *subject) create(objects ...client.Object) {
	x.t.Helper()
	for _, obj := range objects {
		x.must(x.Child.Client.Create(x.ctx, obj))
	}
}

func (x *subject) remove(objects ...client.Object) {
	x.t.Helper()
	for _, obj := range objects {
		x.must(x.Child.Client.Delete(x.ctx, obj))
	}
}

func (x *subject) edit(edits ...func(*appsv1.Deployment)) {
	x.t.Helper()
	x.must(x.Child.EditAgent(x.ctx, func(agent *appsv1.Deployment) {
		for _, edit := range edits {
			edit(agent)
		}
	}))
}

func (x *subject) wipe() {
	x.t.Helper()
	x.must(x.Child.Server.WipeNamespace(x.ctx, rancher.AgentNamespace))
}

func (x *subject) awaitDisconnect() {
	x.t.Helper()
	x.Eventually(x.Rancher.Connected).Should(BeFalse())
}

// freezeDisconnected makes Rancher say Connected=False whatever the agent does.
func (x *subject) freezeDisconnected() {
	x.t.Helper()
	x.Rancher.Freeze(true)
	x.must(x.Rancher.EditStatus(x.ctx, func(status *rancher.ClusterStatus) {
		status.Conditions = []rancher.Condition{{Type: "AgentDeployed", Status: "True"}, {Type: "Connected", Status: "False"}}
	}))
}

// atOnce does damage of several steps under the hold annotation, so that Remora repairs the whole and not a part.
func (x *subject) atOnce(damage func()) {
	x.t.Helper()
	x.must(x.Annotate(x.ctx, v1alpha1.HoldAnnotation, "the test is breaking things"))
	damage()
	x.pass()
	x.unannotate(v1alpha1.HoldAnnotation)
}

func (x *subject) unannotate(key string) {
	x.t.Helper()
	x.patch(x.s.Client, x.Object(), `{"metadata":{"annotations":{%q:null}}}`, key)
}

func (x *subject) rancherCluster() *unstructured.Unstructured {
	cluster := &unstructured.Unstructured{}
	cluster.SetGroupVersionKind(rancher.V3.WithKind("Cluster"))
	cluster.SetName(x.Rancher.ID)
	return cluster
}

func service(name string) *corev1.Service {
	return &corev1.Service{ObjectMeta: inAgentNamespace(name), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 443}}}}
}
