// Package podutil reads the parts of a pod that every check of pods needs. It does no I/O.
package podutil

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/read"
)

// NotFailed leaves evicted pods out of a list. Evicted pods pile up, and say nothing of the pods that replaced them.
var NotFailed = client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed))}

// All is empty if the pods were not listed.
func All(result read.Result[*corev1.PodList]) (pods []*corev1.Pod) {
	if list, listed := result.Found(); listed {
		for i := range list.Items {
			pods = append(pods, &list.Items[i])
		}
	}
	return pods
}

// Staying leaves out the pods that are shutting down.
func Staying(result read.Result[*corev1.PodList]) []*corev1.Pod {
	return slices.DeleteFunc(All(result), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// Containers lists the init containers, and then the others.
func Containers(spec corev1.PodSpec) []corev1.Container {
	return slices.Concat(spec.InitContainers, spec.Containers)
}

// Status is that of the container or init container with that name, or empty.
func Status(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// LastExit is how the container's latest finished run ended, or empty.
func LastExit(status corev1.ContainerStatus) corev1.ContainerStateTerminated {
	return ptr.Deref(cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated), corev1.ContainerStateTerminated{})
}

// Condition is empty if the pod has none of that type.
func Condition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return corev1.PodCondition{}
}

// Ready is the pod's condition.
func Ready(pod *corev1.Pod) bool {
	return Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Toleration is the first one that matches the taint, which is the one that Kubernetes goes by. It is nil if none does.
func Toleration(spec *corev1.PodSpec, taint corev1.Taint) *corev1.Toleration {
	for i := range spec.Tolerations {
		if spec.Tolerations[i].ToleratesTaint(klog.Background(), &taint, false) {
			return &spec.Tolerations[i]
		}
	}
	return nil
}

// Unobserved reports whether the Deployment's controller has yet to see its spec. Its status is then that of an earlier spec.
func Unobserved(d *appsv1.Deployment) bool { return d.Status.ObservedGeneration < d.Generation }

// Rolling reports whether the Deployment may still have a pod of an earlier template.
func Rolling(d *appsv1.Deployment) bool {
	return Unobserved(d) || d.Status.UpdatedReplicas != d.Status.Replicas
}
