package workload

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/text"
)

// NotRunning says why the agent has no ready pod. It knows no cause while a pod is only starting.
// rollout is the conditions of its Deployment, if it has one.
func (s Snapshot) NotRunning(rollout []appsv1.DeploymentCondition) (why cause.Cause) {
	if s.running() {
		return cause.Cause{}
	}
	for _, pod := range s.Pods {
		why = cause.First(why, s.unschedulable(pod))
		for _, c := range s.containers(pod) {
			why = cause.First(why, s.containerFault(c))
		}
	}
	why = cause.First(why, s.refused(rollout))
	sidecar := s.Sidecar()
	for _, pod := range s.Pods {
		symptom := s.nodeDown(pod) // The states of its containers are then out of date.
		if !sidecar.Known() {
			symptom = cause.First(symptom, s.stalled(pod))
		}
		if symptom.Known() {
			why = cause.First(why, s.further(symptom, pod))
		}
	}
	return s.beside(why, sidecar)
}

// Evictions is the latest eviction of one of the agent's pods, if there was one.
func (s Snapshot) Evictions() cause.Cause {
	return s.explainEvent(s.event(time.Time{}, func(e corev1.Event) bool { return e.Reason == "Evicted" }))
}

// These match what is new on every try, and would change a finding: the name of a refused pod, the scheduler's
// counts of nodes, and the kubelet's name for a pod.
var (
	refusedPod   = regexp.MustCompile(`^.*pods "[^"]*" is forbidden: `)
	nodeCounts   = regexp.MustCompile(`\b\d+/\d+ nodes are available: |\b\d+ (node\(s\)|Insufficient|Too many)`)
	podInMessage = regexp.MustCompile(` ?\(pod: "[^"]*", container: [^)]*\)`)
)

// refusal is why admission or a quota does not let the pods be created. A StatefulSet has only an Event for that.
func (s Snapshot) refusal(rollout []appsv1.DeploymentCondition) (message string) {
	if len(s.Pods) == 0 {
		message = s.event(time.Time{}, func(e corev1.Event) bool {
			return e.Reason == "FailedCreate" && e.InvolvedObject.Kind == "StatefulSet"
		}).Text
	}
	for _, c := range rollout {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue || c.Reason == "ReplicaSetCreateError" {
			message = c.Message
		}
	}
	return message
}

func (s Snapshot) refused(rollout []appsv1.DeploymentCondition) cause.Cause {
	message := s.refusal(rollout)
	if message == "" {
		return cause.Cause{}
	}
	message = refusedPod.ReplaceAllString(message, "")
	why, cited := s.Explain(cause.Signal{Source: cause.Admission, Text: message}), s.Cite(cause.Admission, message, 500)
	if !why.Known() {
		why = cause.Cause{
			What: "the child refuses to create it",
			Remedy: "Create what the message says is lacking, or exempt the pod from the admission rule that it names." +
				finding.InDownstream + "kubectl -n " + s.Namespace + " get events --field-selector reason=FailedCreate.",
		}.Showing(cited)
	}
	if names := s.limitRanges(); why.ID == cause.LimitRangeRefuses && names != "" {
		why.What = "LimitRange " + names + " refuses it"
	}
	why.What += ": " + cited
	return unseen(why, s.Around.LimitRanges.Err())
}

func (s Snapshot) unschedulable(pod *corev1.Pod) cause.Cause {
	scheduled := podutil.Condition(pod, corev1.PodScheduled)
	if scheduled.Status != corev1.ConditionFalse {
		return cause.Cause{}
	}
	message := cmp.Or(nodeCounts.ReplaceAllString(cause.WhyUnschedulable(scheduled.Message), "$1"), scheduled.Reason)
	if taints := s.taints(pod); taints != "" {
		message = strings.Replace(message, "untolerated taint(s)", "untolerated taint "+taints, 1)
	}
	why := s.Explain(cause.Signal{Source: cause.Scheduler, Text: message})
	why.What = "no node can take it: " + text.Steady(message, 400)
	if node := s.unreadyNode(); node != "" {
		why.What += "; " + node
	}
	return unseen(why, s.Around.Nodes.Err())
}

func (s Snapshot) containerFault(c container) cause.Cause {
	waiting := c.waiting()
	switch {
	case c.notPulled():
		return s.noteAdmission(s.notPulled(c), c.pod)
	case c.notCreated():
		why := s.Explain(cause.Signal{Source: cause.State, Text: waiting.Reason + ": " + waiting.Message})
		why.What, why.Subject = fmt.Sprintf("%s cannot be created: %s", c, s.citeWaiting(c)), text.Short(waiting.Reason)
		why.Remedy = cmp.Or(why.Remedy, "If the message names a field of the pod's spec, correct that field. "+
			"Otherwise the container runtime of the pod's node is at fault."+finding.InDownstream+s.DescribeCommand()+".")
		return s.further(why, c.pod)
	case !s.crashing(c):
		return cause.Cause{}
	}
	log := ""
	if crashed, _ := s.first(s.crashing); crashed.pod == c.pod && crashed.Name == c.Name {
		log = s.Log
	}
	why := s.exits(c, log, s.LogErr)
	why.What = fmt.Sprintf("%s keeps crashing: %s", c, why.What)
	return why
}

func (s Snapshot) citeWaiting(c container) string {
	return s.Cite(cause.State, podInMessage.ReplaceAllString(c.waiting().Message, ""), 400)
}

// notPulled prefers the Event, since the status has the cause only for a moment after each try.
func (s Snapshot) notPulled(c container) cause.Cause {
	image, words := c.spec().Image, c.waiting().Message
	e := s.event(time.Time{}, func(e corev1.Event) bool {
		return aboutContainer(e, c) && strings.HasPrefix(e.Message, "Failed to pull image")
	})
	if e.Text != "" {
		words = "Event " + e.Text
	}
	why := s.Explain(cause.Signal{Source: cause.Pull, Object: registryOf(image), Text: words}).Showing(words)
	if why.Known() {
		why.What = fmt.Sprintf("image %s cannot be pulled, because %s", text.Short(image), why.What)
		return why
	}
	why.What, why.Subject = fmt.Sprintf("image %s cannot be pulled", text.Short(image)), registryOf(image)
	why.Remedy = "Check that the nodes can reach the registry and that the image is there, " +
		"or correct the registry, its pull secret or the image override in " + cmp.Or(s.Images, "Rancher") + "." + s.Delivery +
		finding.InDownstream + s.DescribeCommand() + "."
	return why
}

func registryOf(image string) string {
	host, _, hasPath := strings.Cut(image, "/")
	if hasPath && (strings.ContainsAny(host, ".:") || host == "localhost") {
		return text.Short(host)
	}
	return "docker.io"
}

// startGrace is how long a pod's Warnings may be those of a node that is still coming up.
const startGrace = 2 * time.Minute

// stalled finds a pod that has had its time. Only its Events may say why.
func (s Snapshot) stalled(pod *corev1.Pod) cause.Cause {
	state := string(pod.Status.Phase)
	var started time.Time
	for _, c := range slices.Backward(allContainers(pod)) {
		if c.init && c.State.Running != nil {
			state, started = c.String()+" has not finished", c.State.Running.StartedAt.Time
		} else if reason := c.waiting().Reason; reason != "" {
			state = text.Short(reason)
		}
	}
	notReady := fmt.Sprintf("pod %s is still not ready (%s)", text.Short(pod.Name), state)
	stuck := s.age(pod.CreationTimestamp) > s.StuckAfter
	e := s.event(started, func(e corev1.Event) bool { return about(e, pod) && e.Reason != "FailedScheduling" })
	switch {
	// A pod that got past an early Warning may be pulling its image, which takes minutes.
	case e.Text != "" && (stuck || e.Time.Sub(pod.CreationTimestamp.Time) > startGrace):
		why := s.explainEvent(e)
		why.What = notReady + ", and its Event says " + s.Cite(cause.Event, e.Text, 500)
		return why
	case pod.Spec.NodeName == "" && pod.Spec.SchedulerName != "" && len(pod.Status.Conditions) == 0 &&
		s.age(pod.CreationTimestamp) > min(startGrace, s.StuckAfter):
		why := s.Because(cause.NotScheduled, pod.Spec.SchedulerName)
		why.What = notReady + ", because " + why.What
		return why
	case stuck:
		return cause.Cause{What: notReady}
	}
	return cause.Cause{}
}
