package model

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/upstream"
)

const (
	cattleSystem = upstream.AgentNamespace
	agentName    = upstream.AgentName
)

var (
	taint       = corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}
	webhooks, _ = upstream.Webhooks()
)

// child is a workload cluster, with as much of Kubernetes' controllers as the agent needs.
type child struct {
	*store
	owner *cluster
	ca    string

	// pods has the running pod, if any, before one that is to replace it.
	pods             []*pod
	revision, starts int
	// adoptable is false for a rebuilt child until its adoption has been allowed.
	adoptable bool
	// takenOver is true once another Rancher has had it, and knownForeign from when a pass saw that until our agent is back.
	takenOver, knownForeign bool
	// repointed is the Deployment that was taken back, until Rancher has deployed its own agent.
	repointed types.UID
	// secretEdited is the second in which Remora last patched a Secret.
	secretEdited metav1.Time
	// fleetRetry is the annotations on which Fleet's agent last tried its release.
	fleetRetry string
}

func newChild(owner *cluster, name string) *child {
	ch := &child{owner: owner, ca: caOf(name), adoptable: !owner.rebuilt}
	ch.store = newStore(name, func(obj client.Object) {
		owner.soon()
		for _, p := range owner.w.running {
			p.childChanged(ch, ref(obj))
		}
	})
	node := upstream.ControlPlaneNode("node")
	if owner.w.tainted {
		node.Spec.Taints = []corev1.Taint{taint}
	}
	ch.add(node, &corev1.Namespace{ObjectMeta: named("", metav1.NamespaceSystem)}, upstream.RootCA(ch.ca))
	return ch
}

func (ch *child) agent() *appsv1.Deployment {
	return get[appsv1.Deployment](ch.store, cattleSystem, agentName)
}

func (ch *child) editAgent(change func(*appsv1.Deployment)) {
	edit(ch.store, cattleSystem, agentName, change)
}

func (ch *child) accountUID() types.UID {
	return ptr.Deref(get[corev1.ServiceAccount](ch.store, cattleSystem, upstream.AgentAccount), corev1.ServiceAccount{}).UID
}

func (ch *child) terminating() bool {
	ns := get[corev1.Namespace](ch.store, "", cattleSystem)
	return ns != nil && ns.DeletionTimestamp != nil
}

// admit refuses what a real child would, and the fake does not.
func (ch *child) admit(verb v1alpha1.Verb, obj client.Object) error {
	_, namespace := obj.(*corev1.Namespace)
	switch {
	case ch.owner.refusing > 0 && obj.GetName() == agentName:
		return apierrors.NewForbidden(resourceOf(obj).GroupResource(), obj.GetName(), errors.New("a policy of the child forbids it"))
	case namespace && ch.has(webhooks):
		return apierrors.NewInternalError(errors.New(`failed calling webhook "rancher.cattle.io.namespaces"`))
	case verb != v1alpha1.Create || obj.GetNamespace() != cattleSystem:
	case get[corev1.Namespace](ch.store, "", cattleSystem) == nil:
		return apierrors.NewNotFound(corev1.Resource("namespaces"), cattleSystem)
	case ch.terminating():
		return upstream.NamespaceTerminating(resourceOf(obj).GroupResource(), obj)
	}
	return nil
}

// finishDeletion is the namespace controller.
func (ch *child) finishDeletion() {
	if ns := get[corev1.Namespace](ch.store, "", cattleSystem); ch.terminating() && len(ns.Finalizers) == 1 &&
		len(ch.all(cattleSystem, &corev1.ConfigMapList{})) == 0 {
		ch.remove(ns)
	}
}
