package simchild

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/remora/remora/test/upstream"
)

// rollOut does the work of the Deployment and ReplicaSet controllers for one Deployment.
func (s *store) rollOut(stored Object) {
	d := clone(stored).(*appsv1.Deployment)
	if s.find(key{namespaces, "", d.Namespace}).GetDeletionTimestamp() != nil {
		return
	}
	current, old := s.replicaSetsOf(d)
	if current == nil {
		return
	}
	want := *d.Spec.Replicas
	s.scale(current, want)
	// Old pods stand in for the new ones that are not Ready yet, the working ones first.
	slices.SortStableFunc(old, func(a, b *appsv1.ReplicaSet) int { return cmp.Compare(b.Status.ReadyReplicas, a.Status.ReadyReplicas) })
	var kept upstream.Pods
	for _, rs := range old {
		s.scale(rs, min(*rs.Spec.Replicas, want-current.Status.ReadyReplicas-kept.All))
		kept.All += rs.Status.Replicas
		kept.Ready += rs.Status.ReadyReplicas
	}
	updated := upstream.Pods{All: current.Status.Replicas, Ready: current.Status.ReadyReplicas}
	d.Status = upstream.DeploymentStatus(d, updated, kept, s.now())
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, upstream.RevisionAnnotation, current.Annotations[upstream.RevisionAnnotation])
	s.replace(deployments, d)
}

// replicaSetsOf returns copies of d's ReplicaSets. It creates the current one, unless its name is taken.
func (s *store) replicaSetsOf(d *appsv1.Deployment) (current *appsv1.ReplicaSet, old []*appsv1.ReplicaSet) {
	template, _ := json.Marshal(d.Spec.Template) // API types always marshal.
	hash := rand.SafeEncodeString(strconv.FormatUint(uint64(crc32.ChecksumIEEE(template)), 10))
	name := d.Name + "-" + hash
	revision := 1
	for _, obj := range s.list(replicaSets, func(obj Object) bool { return ownedBy(obj, d.UID) }) {
		rs := clone(obj).(*appsv1.ReplicaSet)
		fill(&rs.Spec.Replicas, new(int32(1)))
		if rs.Name == name {
			current = rs
		} else {
			old = append(old, rs)
			revision = max(revision, revisionOf(rs)+1)
		}
	}
	if current == nil {
		if s.find(key{replicaSets, d.Namespace, name}) != nil {
			return nil, old
		}
		created := upstream.NewReplicaSet(d, hash, revision)
		s.spawn(replicaSets, created)
		current = clone(created)
	}
	// Going back to an earlier template makes its ReplicaSet the latest revision.
	metav1.SetMetaDataAnnotation(&current.ObjectMeta, upstream.RevisionAnnotation, strconv.Itoa(max(revision, revisionOf(current))))
	return current, old
}

func revisionOf(rs *appsv1.ReplicaSet) int {
	revision, _ := strconv.Atoi(rs.Annotations[upstream.RevisionAnnotation]) // Zero if absent.
	return revision
}

// scale gives rs that many pods and stores it with a true status.
func (s *store) scale(rs *appsv1.ReplicaSet, replicas int32) {
	live := func(ready bool) []Object {
		return s.list(pods, func(obj Object) bool {
			return ownedBy(obj, rs.UID) && obj.GetDeletionTimestamp() == nil && podReady(obj.(*corev1.Pod)) == ready
		})
	}
	replicas = max(replicas, 0)
	owned := append(live(true), live(false)...)
	for _, surplus := range owned[min(int(replicas), len(owned)):] {
		s.remove(pods, surplus)
	}
	for range int(replicas) - len(owned) {
		s.spawn(pods, s.newPod(rs))
	}
	if *rs.Spec.Replicas != replicas {
		rs.Spec.Replicas = &replicas
		rs.Generation++
	}
	ready := int32(len(live(true))) //nolint:gosec // At most replicas.
	rs.Status = appsv1.ReplicaSetStatus{
		ObservedGeneration: rs.Generation, Replicas: replicas, FullyLabeledReplicas: replicas, ReadyReplicas: ready, AvailableReplicas: ready,
	}
	s.replace(replicaSets, rs)
}

func (s *store) newPod(rs *appsv1.ReplicaSet) *corev1.Pod {
	pod := upstream.NewPod(rs)
	if !s.externalKubelet {
		pod.Status = upstream.RunningPod(pod, s.now())
	}
	return pod
}

func podReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
