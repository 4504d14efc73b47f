package agent

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
)

// owned gives the pod a ReplicaSet with the template that the Deployment has now.
func owned(w *world) {
	w.pods[0].OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "set", Controller: new(true)}}
	set := appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{UID: "set", OwnerReferences: []metav1.OwnerReference{{Controller: new(true)}}}}
	set.Spec.Template = *w.objects[Ref].(*appsv1.Deployment).Spec.Template.DeepCopy()
	set.Spec.Template.Labels = labels.Merge(set.Spec.Template.Labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: "hash"})
	w.sets = []appsv1.ReplicaSet{set}
}

// unobserved is a write to the Deployment that its controller has not seen.
func unobserved(ago time.Duration) edit {
	return all(on(Ref, func(d *appsv1.Deployment) {
		d.Generation++
		d.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl", Time: new(metav1.NewTime(noon.Add(-ago)))}}
	}), func(w *world) { w.StaysUnobserved = w.snapshot().NeedsRolloutCheck(noon) })
}

// sidecar adds a container to a pod whose agent runs. The pod is ready while that container is.
func sidecar(status corev1.ContainerStatus) edit {
	return all(startedAt(noon.Add(-time.Hour)), func(w *world) {
		pod := &w.pods[0].Status
		status.Name, pod.ContainerStatuses[0].Ready = "shipper", true
		pod.ContainerStatuses = append([]corev1.ContainerStatus{status}, pod.ContainerStatuses...)
		if !status.Ready {
			pod.Conditions = nil
			w.objects[Ref].(*appsv1.Deployment).Status.AvailableReplicas = 0
		}
	})
}

func TestOnlyTheAgentsCurrentContainersExplainItsFaults(t *testing.T) {
	waiting := func(reason, message string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	}
	running := func(age time.Duration) corev1.ContainerState {
		return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(noon.Add(-age))}}
	}
	var (
		works    = answers(rancher.Answer{UID: "child"})
		oom      = exited("OOMKilled", 137, 10*time.Second, 5*time.Second)
		backsOff = sidecar(corev1.ContainerStatus{State: waiting("CrashLoopBackOff", ""), RestartCount: 3, LastTerminationState: oom})
		between  = sidecar(corev1.ContainerStatus{State: running(time.Second), Ready: true, RestartCount: 3, LastTerminationState: oom})
		badProxy = all(env("HTTPS_PROXY", "http://old:3128"), ping("Could not resolve proxy: old"), pod(`{}`), owned)
		mended   = all(env("HTTPS_PROXY", "http://new:3128"), logs(""))
		badMesh  = func(w *world) {
			w.pods[0].Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "istio-proxy", State: waiting("CrashLoopBackOff", "")}}
		}
		refused = all(disconnected, func(w *world) { w.pods = nil }, on(Ref, func(d *appsv1.Deployment) {
			d.Status.Conditions = []appsv1.DeploymentCondition{{Type: "ReplicaFailure", Status: "True", Message: "violates PodSecurity"}}
		}))
		initWith = func(name string) edit {
			return all(disconnected, waits("PodInitializing"), func(w *world) {
				w.pods[0].Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: name, State: waiting("ImagePullBackOff", "")}}
			})
		}
	)
	const warning = "Warning AgentNotRunning/SidecarFails"
	for name, tc := range map[string]struct {
		edit       edit
		want, says string
	}{
		"a sidecar in a back-off":       {all(works, backsOff), warning, `container shipper.*out of memory.*webhook that adds`},
		"the same between two crashes":  {all(works, between), warning, "out of memory"},
		"a sidecar that works":          {all(works, sidecar(corev1.ContainerStatus{State: running(time.Hour), Ready: true})), "", ""},
		"a sidecar that is starting":    {all(works, sidecar(corev1.ContainerStatus{State: running(time.Second)})), "", ""},
		"a sidecar that is never ready": {all(works, sidecar(corev1.ContainerStatus{State: running(time.Hour)})), warning, "not become ready"},
		"a sidecar that cannot be created": {all(works, sidecar(corev1.ContainerStatus{State: waiting("CreateContainerConfigError", "as root")})),
			warning, "as root"},
		"a sidecar hides no error in the agent's log": {
			all(disconnected, backsOff, logs(`level=error msg="Failed to connect to proxy" error="websocket: bad handshake"`)),
			"Error AgentNotRunning/SidecarFails", "log of cluster-register says that its WebSocket.*pass WebSocket upgrades",
		},
		"nor does the agent's crash hide the sidecar": {all(ping("Could not resolve host: rancher.example.com"), badMesh),
			"Error AgentNotRunning/RancherNameNotResolved", "container istio-proxy of its pod fails"},
		"a new pod might not get past the sidecar": {
			all(backingOff(ping("The requested URL returned error: 503")), rancherBack(10*time.Second), badMesh),
			"Error AgentNotRunning/GatewayWithoutRancher", "container istio-proxy",
		},
		"a node that is down comes before the states of its containers": {all(disconnected, backsOff, pod(`{}`), func(w *world) {
			w.pods[0].CreationTimestamp = longAgo
			w.Around.Node = read.Found(decode[corev1.Node](`{metadata: {name: worker}, status: {conditions: [{type: Ready, status: Unknown}]}}`))
		}), "Error AgentNotRunning/NodeNotReady", ""},
		"an added init container":      {initWith("istio-init"), "Error AgentNotRunning/SidecarFails", "container istio-init"},
		"Rancher's own init container": {initWith(rancher.AssetsContainer), "Error AgentNotRunning/", "image override in Rancher"},
		"another container's failed pull": {all(disconnected, waits("ImagePullBackOff"),
			warned("Failed", `Failed to pull image "a": connection refused`),
			func(w *world) { w.Events[0].InvolvedObject.FieldPath = "spec.containers{shipper}" }), "Error AgentNotRunning/", "cannot be pulled"},

		"a write that leaves the template alone": {all(badProxy, unobserved(time.Hour)), "Error AgentNotRunning/ProxyFails", ""},
		"a template that was just corrected":     {all(badProxy, mended, unobserved(time.Second)), "Info AgentConnecting/", ""},
		"whose rollout does not begin": {all(badProxy, mended, unobserved(time.Minute)),
			"Error AgentNotRunning/RolloutNotBegun", "kube-controller-manager"},
		"the refusal of an earlier template": {all(refused, mended, unobserved(time.Second)), "Info AgentConnecting/", ""},
		"a rollout that is paused": {all(badProxy, mended,
			on(Ref, func(d *appsv1.Deployment) { d.Spec.Paused, d.Status.UpdatedReplicas = true, 0 })),
			"Error AgentNotRunning/RolloutPaused", ""},
		"an earlier pod works, and the rollout is about to begin": {all(works, owned, mended, unobserved(time.Second)), "", ""},
		"an edit that left no time, and is seen a moment later": {
			all(works, owned, mended, unobserved(time.Hour), func(w *world) { w.StaysUnobserved = false }), "", "",
		},
		"an earlier pod works, and the rollout does not begin": {all(works, owned, mended, unobserved(time.Minute)),
			"Warning AgentNotRunning/RolloutNotBegun", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), healthy("v2.15.0", tc.edit)
			var got, words []string
			for _, f := range w.findings() {
				got, words = append(got, string(f.Severity)+" "+string(f.Reason)+"/"+string(f.Cause)), append(words, f.Message, f.Remedy)
				g.Expect(f.Action).To(BeEmpty())
			}
			g.Expect(strings.Join(got, ", ")).To(Equal(tc.want), "%s", words)
			g.Expect(strings.Join(words, " ")).To(MatchRegexp(tc.says))
			if log := w.snapshot().NeedsSigns(noon).Log; log != nil {
				g.Expect(log.Container).To(Equal(rancher.AgentContainer))
			}
		})
	}
}
