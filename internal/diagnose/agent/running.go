package agent

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
)

// cause is why an agent does not run, and what to do about it. The zero cause is none.
type cause struct{ what, remedy string }

// deliver ends a remedy that changes the agent's settings in Rancher.
const deliver = " Rancher cannot deliver that while the agent is down, so then delete Deployment cattle-system/cattle-cluster-agent: it is restored with the change."

func agentNotRunning(s *Snapshot, now time.Time) []finding.Finding {
	d, ok := s.Deployment.Found()
	if !ok || !s.Pods.Exists() || !s.ReplicaSets.Exists() || ptr.Deref(d.Spec.Replicas, 1) == 0 ||
		d.DeletionTimestamp != nil || d.Status.ObservedGeneration < d.Generation {
		return nil
	}
	container := rancher.Container(&d.Spec.Template.Spec)
	pods := s.currentPods()
	why := incomplete(container)
	if why.what == "" && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return podReady(pod) && !s.crashing(agentStatus(pod), now) }) {
		return nil
	}
	for _, pod := range pods {
		why = cmp.Or(why, unschedulable(pod), s.containerFault(pod, container, now))
	}
	if why = cmp.Or(why, s.refused(d), s.stalled(d, pods, now)); why.what == "" {
		return nil
	}
	return one(finding.AgentNotRunning.On(Ref, "The agent has no ready pod of its current spec: %s.", why.what).
		WithRemedy(cmp.Or(why.remedy, finding.AgentNotRunning.Remedy)))
}

// incomplete finds a spec that no agent can work with. What else was edited out is anyone's guess.
func incomplete(container *corev1.Container) cause {
	const remedy = "Put it back, or delete the Deployment, and it is restored."
	if container == nil {
		return cause{"the Deployment has no container named cluster-register", remedy}
	}
	switch server, known := rancher.Literal(container.Env, rancher.EnvServer); {
	case known && server == "" && len(container.EnvFrom) == 0:
		return cause{"container cluster-register has no CATTLE_SERVER", remedy}
	case !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.MountPath, rancher.CredentialsPath) }):
		return cause{"container cluster-register mounts nothing at " + rancher.CredentialsPath, remedy}
	}
	return cause{}
}

// podName matches the random name in the refusal of a pod, which is new on every try.
var podName = regexp.MustCompile(`pods "[^"]*" is forbidden: `)

// refused finds pods that admission or a quota does not let be created.
func (s *Snapshot) refused(d *appsv1.Deployment) cause {
	var message string
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue || c.Reason == "ReplicaSetCreateError" {
			message = text.Clean(podName.ReplaceAllString(c.Message, ""), 500)
		}
	}
	switch {
	case message == "":
		return cause{}
	case strings.Contains(message, "violates PodSecurity"):
		return cause{"Pod Security admission refuses it: " + message,
			"The agent runs as root. If that is acceptable, exempt namespace cattle-system in the cluster's Pod Security admission configuration."}
	case strings.Contains(message, "quota"):
		return cause{"a ResourceQuota refuses it: " + message,
			"Raise the quota of namespace cattle-system, or set the agent's resources in the Rancher cluster's agent customization." + deliver}
	default:
		return cause{"the child refuses to create it: " + message, "Create what the message says is lacking, or exempt the agent from the admission rule that it names."}
	}
}

// nodeCounts matches the scheduler's tallies, which change as nodes come and go.
var nodeCounts = regexp.MustCompile(`\b\d+/\d+ nodes are available: |\b\d+ (node\(s\)|Insufficient|Too many)`)

func unschedulable(pod *corev1.Pod) cause {
	scheduled := podCondition(pod, corev1.PodScheduled)
	if scheduled.Status != corev1.ConditionFalse {
		return cause{}
	}
	message, _, _ := strings.Cut(scheduled.Message, " preemption:")
	message = strings.TrimSuffix(text.Clean(nodeCounts.ReplaceAllString(message, "$1"), 400), ".")
	why := cause{what: "no node can take it: " + cmp.Or(message, text.Short(scheduled.Reason))}
	switch {
	case strings.Contains(message, "node.cloudprovider.kubernetes.io/uninitialized"):
		why.remedy = "The nodes wait for a cloud controller manager. Install or fix it in the child."
	case strings.Contains(message, "Insufficient") || strings.Contains(message, "Too many pods"):
		why.remedy = "Add capacity. Once the agent is connected, a priority class in the Rancher cluster's agent customization keeps it scheduled."
	case strings.Contains(message, "taint"):
		why.remedy = "Add a node without that taint, or add a toleration for it to the Rancher cluster's agent customization." + deliver
	}
	return why
}

func (s *Snapshot) containerFault(pod *corev1.Pod, container *corev1.Container, now time.Time) cause {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := ptr.Deref(status.State.Waiting, corev1.ContainerStateWaiting{})
		name := text.Short(status.Name)
		switch {
		case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}, waiting.Reason):
			return cause{fmt.Sprintf("image %s cannot be pulled", text.Short(imageOf(pod, status))),
				"Check that the nodes can reach the registry, that the image is there, and Rancher's system-default-registry and pull secrets."}
		case strings.HasPrefix(waiting.Reason, "CreateContainer"):
			return cause{what: fmt.Sprintf("container %s cannot be created: %s", name, text.Clean(waiting.Message, 300))}
		case !s.crashing(status, now):
			continue
		}
		exit := ptr.Deref(cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated), corev1.ContainerStateTerminated{})
		if exit.Reason == "OOMKilled" {
			return cause{fmt.Sprintf("container %s keeps running out of memory", name), "Raise its memory limit in the Rancher cluster's agent customization." + deliver}
		}
		if known := s.logged(container); status.Name == rancher.AgentContainer && known.what != "" {
			return cause{"it keeps crashing, because " + known.what, known.remedy}
		}
		return cause{fmt.Sprintf("container %s keeps crashing with exit code %d", name, exit.ExitCode),
			"Read its log: kubectl -n cattle-system logs -l app=cattle-cluster-agent --all-containers --previous."}
	}
	return cause{}
}

func imageOf(pod *corev1.Pod, status corev1.ContainerStatus) string {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == status.Name {
			return container.Image
		}
	}
	return status.Image
}

// stalled finds a rollout that has had its time, with nothing better to blame.
func (s *Snapshot) stalled(d *appsv1.Deployment, pods []*corev1.Pod, now time.Time) cause {
	for _, pod := range pods {
		if now.Sub(s.ourTime(pod.CreationTimestamp)) > s.StuckAfter {
			waiting := ptr.Deref(agentStatus(pod).State.Waiting, corev1.ContainerStateWaiting{})
			return cause{what: fmt.Sprintf("pod %s is still not ready (%s)", text.Short(pod.Name), text.Short(cmp.Or(waiting.Reason, string(pod.Status.Phase))))}
		}
	}
	switch {
	case d.Spec.Paused:
		return cause{"the Deployment's rollout is paused", "Resume it: kubectl -n cattle-system rollout resume deployment cattle-cluster-agent."}
	case slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Reason == "ProgressDeadlineExceeded" }):
		return cause{what: "its rollout has passed its deadline"}
	}
	return cause{}
}
