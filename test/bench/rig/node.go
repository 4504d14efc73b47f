package rig

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remora/remora/test/lab/kubelet"
	"github.com/remora/remora/test/lab/rancher"
	"github.com/remora/remora/test/simchild"
	"github.com/remora/remora/test/upstream"
)

// node runs a simulated child's agent pods when Rancher asks about them. Their status is the child's
// own, and says Ready even of one that cannot start. Rancher never asks twice at once.
type node struct {
	sim     *simchild.Child
	run     kubelet.Program
	running map[types.UID]process
}

type process struct {
	state   any
	account types.UID
}

// Put replaces the Deployment, and leaves other objects as they are if they exist.
func (n *node) Put(object runtime.Object) error {
	wanted := object.(simchild.Object)
	_, replace := wanted.(*appsv1.Deployment)
	namespace := wanted.GetNamespace()
	if !replace && n.sim.Get(namespace, wanted.GetName(), wanted.DeepCopyObject().(simchild.Object)) == nil {
		return nil
	}
	return n.sim.Seed(wanted)
}

func (n *node) Processes(namespace string) []kubelet.Process {
	var pods corev1.PodList
	_ = n.sim.List(namespace, &pods) // It fails only for an unknown kind.
	var processes []kubelet.Process
	running := map[types.UID]process{}
	for i := range pods.Items {
		pod, account := &pods.Items[i], &corev1.ServiceAccount{}
		if pod.Labels["app"] != rancher.AgentName || waits(pod) {
			continue
		}
		_ = n.sim.Get(namespace, pod.Spec.ServiceAccountName, account) // Without one, the UID stays empty.
		p, ok := n.running[pod.UID]
		if !ok && account.UID != "" {
			p = process{state: n.start(pod), account: account.UID}
		}
		if p.state != nil {
			running[pod.UID] = p
			processes = append(processes, kubelet.Process{
				Pod: types.NamespacedName{Namespace: namespace, Name: pod.Name}, State: p.state, Authorized: p.account == account.UID,
			})
		}
	}
	n.running = running
	return processes
}

// start returns nil if the agent does not come up.
func (n *node) start(pod *corev1.Pod) any {
	volumes, mounted := upstream.MountSecrets(&pod.Spec, func(name string) *corev1.Secret {
		secret := &corev1.Secret{}
		if n.sim.Get(pod.Namespace, name, secret) != nil {
			return nil
		}
		return secret
	})
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == rancher.AgentContainer })
	if !mounted || i < 0 {
		return nil
	}
	return n.run(upstream.NewContainer(pod.Spec.Containers[i], volumes)).State
}
