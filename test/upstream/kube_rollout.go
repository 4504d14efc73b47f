package upstream

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// RevisionAnnotation is on each ReplicaSet of a Deployment. The Deployment has that of its current ReplicaSet.
const RevisionAnnotation = "deployment.kubernetes.io/revision"

// NewReplicaSet returns the ReplicaSet for the Deployment's present template, which has that hash.
func NewReplicaSet(d *appsv1.Deployment, hash string, revision int) *appsv1.ReplicaSet {
	spec := d.Spec.DeepCopy()
	hashLabel := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	spec.Template.Labels = labels.Merge(spec.Template.Labels, hashLabel)
	spec.Selector.MatchLabels = labels.Merge(spec.Selector.MatchLabels, hashLabel)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: d.Name + "-" + hash, OwnerReferences: controlledBy(d, "Deployment"),
			Labels: spec.Template.Labels, Annotations: map[string]string{RevisionAnnotation: strconv.Itoa(revision)},
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template},
	}
}

// NewPod returns a Pending pod that has no name yet. It shares memory with the ReplicaSet's template.
func NewPod(rs *appsv1.ReplicaSet) *corev1.Pod {
	template := rs.Spec.Template
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: rs.Namespace, GenerateName: rs.Name + "-", OwnerReferences: controlledBy(rs, "ReplicaSet"),
			Labels: template.Labels, Annotations: template.Annotations,
		},
		Spec:   template.Spec,
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
}

func controlledBy(owner metav1.Object, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
}

// Pods counts some pods of a Deployment.
type Pods struct{ All, Ready int32 }

// DeploymentStatus is the status of a Deployment with so many pods of its present template, and of earlier templates.
func DeploymentStatus(d *appsv1.Deployment, current, old Pods, at metav1.Time) appsv1.DeploymentStatus {
	want, all, ready := ptr.Deref(d.Spec.Replicas, 1), current.All+old.All, current.Ready+old.Ready
	available := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"}
	if ready < want {
		available.Status, available.Reason = corev1.ConditionFalse, "MinimumReplicasUnavailable"
	}
	progressing := appsv1.DeploymentCondition{
		Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable",
	}
	if current.Ready < want {
		progressing.Reason = "ReplicaSetUpdated"
	}
	return appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: all, UpdatedReplicas: current.All,
		ReadyReplicas: ready, AvailableReplicas: ready, UnavailableReplicas: all - ready,
		Conditions: []appsv1.DeploymentCondition{dated(available, d.Status.Conditions, at), dated(progressing, d.Status.Conditions, at)},
	}
}

// dated gives a condition its times, keeping those of an earlier one where nothing changed.
func dated(c appsv1.DeploymentCondition, earlier []appsv1.DeploymentCondition, at metav1.Time) appsv1.DeploymentCondition {
	c.LastUpdateTime, c.LastTransitionTime = at, at
	for _, e := range earlier {
		if e.Type == c.Type && e.Status == c.Status {
			if e.Reason == c.Reason {
				return e
			}
			c.LastTransitionTime = e.LastTransitionTime
		}
	}
	return c
}
