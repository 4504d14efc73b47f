package simchild_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/test/simchild"
)

func podsOf(g Gomega, child *simchild.Child) []corev1.Pod {
	var list corev1.PodList
	g.Expect(child.List(ns, &list)).To(Succeed())
	return list.Items
}

func TestOldPodStaysUntilTheNewOneIsReady(t *testing.T) {
	g := NewWithT(t)
	child := start(t, simchild.Options{ExternalKubelet: true}, namespace(), deployment("v1"))
	kubelet := connect(child).CoreV1().Pods(ns)
	run := func(image string) {
		for _, pod := range podsOf(g, child) {
			if pod.Spec.Containers[0].Image == image {
				pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
				g.Expect(kubelet.UpdateStatus(t.Context(), &pod, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
			}
		}
	}
	expect := func(revision string, ready int, images ...string) {
		t.Helper()
		var d appsv1.Deployment
		g.Expect(child.Get(ns, "agent", &d)).To(Succeed())
		g.Expect(d.Annotations).To(HaveKeyWithValue("deployment.kubernetes.io/revision", revision))
		g.Expect(d.Status.ObservedGeneration).To(Equal(d.Generation))
		g.Expect(d.Status.Replicas).To(BeEquivalentTo(len(images)))
		g.Expect(d.Status.ReadyReplicas).To(BeEquivalentTo(ready))
		var running []string
		for _, pod := range podsOf(g, child) {
			g.Expect(pod.Labels).To(HaveKey("pod-template-hash"))
			running = append(running, pod.Spec.Containers[0].Image)
		}
		g.Expect(running).To(ConsistOf(images))
	}

	expect("1", 0, "v1")
	run("v1")
	expect("1", 1, "v1")
	g.Expect(child.Seed(deployment("v2"))).To(Succeed())
	expect("2", 1, "v1", "v2")
	g.Expect(child.Seed(deployment("v3"))).To(Succeed())
	expect("3", 1, "v1", "v3")
	run("v3")
	expect("3", 1, "v3")
	g.Expect(child.Seed(deployment("v1"))).To(Succeed())
	expect("4", 1, "v1", "v3")
}

func TestDeploymentKeepsItsPodsAndTakesThemAlong(t *testing.T) {
	g := NewWithT(t)
	child := start(t, simchild.Options{}, namespace(), deployment("v1"))
	first := podsOf(g, child)[0]

	g.Expect(child.Delete(&first)).To(Succeed())
	g.Expect(podsOf(g, child)).To(ConsistOf(And(HaveField("UID", Not(Equal(first.UID))), HaveField("Status.Phase", corev1.PodRunning))))

	g.Expect(child.Delete(deployment(""))).To(Succeed())
	var sets appsv1.ReplicaSetList
	g.Expect(child.List(ns, &sets)).To(Succeed())
	g.Expect(sets.Items).To(BeEmpty())
	g.Expect(podsOf(g, child)).To(BeEmpty())
}

func TestNamespaceGoesOnceNothingHoldsIt(t *testing.T) {
	g := NewWithT(t)
	held := secret("held")
	held.Finalizers = []string{"example.com/hold"}
	child := start(t, simchild.Options{}, namespace(), deployment("v1"), held)

	g.Expect(child.Delete(namespace())).To(Succeed())
	g.Expect(podsOf(g, child)).To(BeEmpty())
	g.Expect(child.Get("", ns, &corev1.Namespace{})).To(Succeed())

	g.Expect(child.Seed(secret("held"))).To(Succeed())
	g.Expect(child.Get("", ns, &corev1.Namespace{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
}
