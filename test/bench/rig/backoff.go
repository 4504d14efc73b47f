package rig

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/test/lab/rancher"
	"github.com/remora/remora/test/upstream"
)

// BackOff is the kubelet's longest wait between two starts of a container.
const BackOff = upstream.LongestBackOff

// AgentPod reads the agent's pod.
func (m *Member) AgentPod() (*corev1.Pod, error) {
	var pods corev1.PodList
	err := m.Sim.List(rancher.AgentNamespace, &pods)
	i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Labels["app"] == rancher.AgentName })
	if i < 0 {
		return nil, errors.Join(errors.New("the agent has no pod"), err)
	}
	return &pods.Items[i], nil
}

// Crash leaves the pod in a back-off, after a run that ended at that time because Rancher was away.
func (m *Member) Crash(pod *corev1.Pod, at time.Time) error {
	m.Sim.SetPodLog(pod.Namespace, pod.Name, upstream.OutageLog(m.fleet.Rancher.URL()))
	crashed := pod.DeepCopy()
	crashed.ResourceVersion, crashed.Status = "", upstream.CrashedPod(pod, metav1.NewTime(at).Rfc3339Copy())
	return m.Sim.Seed(crashed)
}

func waits(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Waiting != nil })
}
