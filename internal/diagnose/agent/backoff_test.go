package agent

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
)

// backingOff has a pod that failed a minute ago and has four minutes to wait, and a Rancher that answers Remora.
func backingOff(failure edit) edit {
	return all(failure, agentStatusIs(func(c *corev1.ContainerStatus) {
		c.State.Waiting.Message = "back-off 5m0s restarting failed container=cluster-register"
		c.LastTerminationState = exited("Error", 1, time.Second, time.Minute)
	}), func(w *world) {
		w.Return.Answers = true
		owned(w)
		w.objects[Ref].(*appsv1.Deployment).Status.AvailableReplicas = 0
	})
}

func agentStatusIs(change func(*corev1.ContainerStatus)) edit {
	return func(w *world) { change(&w.pods[0].Status.ContainerStatuses[0]) }
}

func rancherBack(ago time.Duration) edit { return func(w *world) { w.Return.At = noon.Add(-ago) } }

func dnsReady(ago time.Duration) edit {
	return func(w *world) {
		w.Around.DNS = read.Found(&workload.Component{
			Service:   &corev1.Service{},
			Endpoints: read.Found(&discoveryv1.EndpointSliceList{Items: []discoveryv1.EndpointSlice{{Endpoints: []discoveryv1.Endpoint{{}}}}}),
			Pods: read.Found(&corev1.PodList{Items: []corev1.Pod{{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
				{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(noon.Add(-ago))},
			}}}}}),
		})
	}
}

func memory(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)}
}

// starvedBy has admission's note on a pod with 64Mi, and a LimitRange for each default.
func starvedBy(note string, defaults ...string) edit {
	return all(backingOff(crashes("")), func(w *world) {
		pod, ranges := &w.pods[0], &corev1.LimitRangeList{}
		pod.Status.ContainerStatuses[0].LastTerminationState = exited("OOMKilled", 137, time.Second, time.Minute)
		pod.Annotations = map[string]string{"kubernetes.io/limit-ranger": "LimitRanger plugin set: " + note}
		pod.Spec.Containers = []corev1.Container{{Name: rancher.AgentContainer, Resources: corev1.ResourceRequirements{Limits: memory("64Mi")}}}
		for _, amount := range defaults {
			ranges.Items = append(ranges.Items, corev1.LimitRange{Spec: corev1.LimitRangeSpec{
				Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: memory(amount)}},
			}})
		}
		w.Around.LimitRanges = read.Found(ranges)
	})
}

func TestABackOffIsEndedOnlyAfterASignThatFitsTheFailure(t *testing.T) {
	const (
		recently, earlier = 10 * time.Second, 2 * time.Minute
		limited           = "cpu, memory request for container cluster-register; cpu, memory limit for container cluster-register"
	)
	var (
		gateway    = backingOff(ping("The requested URL returned error: 503"))
		outage     = all(gateway, rancherBack(recently))
		unresolved = backingOff(ping("Could not resolve host: rancher.example.com"))
		forbidden  = backingOff(crashes(lookUp + `User \"system:serviceaccount:cattle-system:cattle\" cannot get resource \"secrets\""`))
		rebound    = on(bindingRef, func(b *rbacv1.ClusterRoleBinding) { b.CreationTimestamp = metav1.NewTime(noon.Add(-recently)) })
		edited     = on(bindingRef, func(b *rbacv1.ClusterRoleBinding) {
			b.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl-patch", Time: &metav1.Time{Time: noon.Add(-recently)}}}
		})
		failedAgo = func(ago time.Duration) edit {
			return agentStatusIs(func(c *corev1.ContainerStatus) { c.LastTerminationState = exited("Error", 1, time.Second, ago) })
		}
	)
	for name, tc := range map[string]struct {
		edit          edit
		gone, deleted bool
	}{
		"F67 Rancher is back": {outage, true, true},
		"the status may say Terminated during the wait": {all(outage, agentStatusIs(func(c *corev1.ContainerStatus) {
			c.State, c.RestartCount = c.LastTerminationState, 6
		})), true, true},
		"an answer to Remora alone is no sign": {gateway, false, false},
		"nor is a return before the failure":   {all(gateway, rancherBack(earlier)), false, false},
		"the child's clock does not make it so": {
			all(gateway, rancherBack(earlier), failedAgo(6*time.Minute), skewed(-5*time.Minute)), false, false,
		},
		"Rancher is away again":           {all(outage, func(w *world) { w.Return.Answers = false }), false, false},
		"Rancher's return mends no panic": {all(backingOff(crashes("panic: oh")), rancherBack(recently)), false, false},
		"nor a proxy's password": {
			all(backingOff(ping("CONNECT tunnel failed, response 407")), rancherBack(recently)), false, false,
		},
		"nor the cluster's DNS":       {all(unresolved, rancherBack(recently)), false, false},
		"nor a failure without a log": {all(outage, logs("")), false, false},
		"another replica has failed since": {all(outage, func(w *world) {
			w.pods = append(w.pods, *w.pods[0].DeepCopy())
			w.pods[1].Status.ContainerStatuses[0].LastTerminationState = exited("Error", 1, time.Second, time.Second)
		}), false, false},
		"a container that runs is left alone": {all(outage, agentStatusIs(func(c *corev1.ContainerStatus) {
			c.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(noon)}}
		})), true, false},
		"so is a pod that nothing would replace":     {all(outage, func(w *world) { w.pods[0].OwnerReferences = nil }), false, false},
		"and one that the kubelet is about to start": {all(outage, failedAgo(298*time.Second)), true, false},
		"and one whose status is stale":              {all(outage, failedAgo(time.Hour)), true, false},
		"and a paused agent":                         {all(outage, on(Ref, func(d *appsv1.Deployment) { d.Spec.Paused = true })), true, false},
		"and an agent with a fault of its own":       {all(env(rancher.EnvFeatures, "fleet=maybe"), outage), true, false},

		"CoreDNS has become ready":    {all(unresolved, dnsReady(recently)), true, true},
		"CoreDNS was ready all along": {all(unresolved, dnsReady(earlier)), false, false},
		"the LimitRange is gone":      {starvedBy(limited), true, true},
		"or has been raised":          {starvedBy(limited, "1Gi"), true, true},
		"another one gives as little": {starvedBy(limited, "1Gi", "64Mi"), false, false},
		"not all of them were listed": {all(starvedBy(limited, "1Gi"), func(w *world) {
			ranges, _ := w.Around.LimitRanges.Found()
			ranges.Continue = "more"
		}), false, false},
		"the limit is the agent's own": {
			starvedBy("memory request for container cluster-register; memory limit for container other"), false, false,
		},
		"the binding is back":              {all(forbidden, rebound), true, true},
		"the binding was there":            {forbidden, false, false},
		"a person has put the rights back": {all(forbidden, edited), true, true},
		"a person has only changed them": {
			all(forbidden, edited, on(bindingRef, func(b *rbacv1.ClusterRoleBinding) { b.Subjects = nil })), false, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), healthy("v2.15.1", tc.edit)
			s := w.snapshot()
			findings, step := Decide(s, noon, w.manifest)
			f := findings[len(findings)-1]
			g.Expect(f.Reason).To(BeEquivalentTo("AgentNotRunning"))
			g.Expect(f.Cause == cause.BackOffOutlastsCause).To(Equal(tc.gone), f.Message)
			g.Expect(f.Action == v1alpha1.RetryAgent && f.HeldBy == "").To(Equal(tc.deleted), f.Remedy)
			if tc.gone {
				g.Expect(f.Message + f.Remedy).NotTo(MatchRegexp("keeps crashing|load balancer"))
			}
			if tc.deleted {
				g.Expect(step.Changes).To(ConsistOf(And(
					HaveField("Before", &w.pods[0]), HaveField("After", BeNil()), HaveField("AnyVersion", false))))
			}
		})
	}
}

func skewed(by time.Duration) edit { return func(w *world) { w.Skew = by } }
