package bundle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/fault"
	"github.com/remora/remora/internal/observe"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/trace"
)

// The limits on what is read of one child, beyond its pass.
const (
	maxPods         = 4
	maxAllLogsBytes = 8 << 20
	maxReferences   = 30
)

// Child is what a bundle needs of a child, as remote.Child has it.
type Child interface {
	client.Reader
	Tail(ctx context.Context, pod *corev1.Pod, options *corev1.PodLogOptions) (string, error)
	KubernetesVersion(ctx context.Context) (string, error)
	Secret() string
}

// childReader gathers what a pass does without: that of a healthy agent reads no pod.
type childReader struct {
	*recorder

	child    Child
	logFiles []draft
	logBytes int
}

// agent is the cluster agent or Fleet's.
type agent struct {
	namespace, name string
	pods            []*corev1.Pod
}

func (c *childReader) gather(ctx context.Context) (_ []draft, version string) {
	// A connection knows only the token that it last sent: none at first, and later perhaps a renewed token.
	learnToken := func() { c.secrets.Credential(c.child.Secret()) }
	learnToken()
	defer learnToken()

	agents := []*agent{{namespace: rancher.Namespace, name: rancher.AgentName}}
	reads := []func(){func() {
		_ = trace.Other(ctx, trace.Child, "the version of Kubernetes", func() (err error) {
			version, err = c.child.KubernetesVersion(ctx)
			return err
		})
	}}
	if namespace, _ := c.references(); namespace != "" {
		agents = append(agents, &agent{namespace: namespace, name: fleetAgent})
		// Fleet's agent reads its credentials through the API, so no pod refers to them.
		for _, name := range []string{fleetAgent, fleetAgent + "-bootstrap"} {
			reads = append(reads, func() { read.Get[corev1.Secret](ctx, c.child, namespace, name) })
		}
	}
	for _, a := range agents {
		reads = append(reads,
			func() { read.List[appsv1.ReplicaSetList](ctx, c.child, a.selection()...) },
			func() { a.pods = c.pods(ctx, a) })
	}
	read.Together(reads...)
	if !c.learnReferences(ctx, agents) {
		return nil, version
	}
	var eventFiles []draft
	read.Together(func() { eventFiles = c.agentEvents(ctx, agents) }, func() {
		for _, a := range agents {
			for _, pod := range a.pods {
				c.logs(ctx, pod)
			}
		}
	})
	return append(eventFiles, c.logFiles...), version
}

func (a *agent) selection() []client.ListOption {
	return []client.ListOption{client.InNamespace(a.namespace), client.MatchingLabels{"app": a.name}, client.Limit(100)}
}

// learnReferences reads the Secrets and ConfigMaps that the agents refer to, so that their values can be looked for in the rest.
// It reports false if there are too many.
func (c *childReader) learnReferences(ctx context.Context, agents []*agent) bool {
	for _, a := range agents {
		c.secrets.Add(observe.ReadGiven(trace.Unobserved(ctx), c.child, a.namespace, a.pods))
	}
	_, referred := c.references()
	if len(referred) > maxReferences {
		c.secrets.Unknown(fmt.Sprintf("the values of the more than %d Secrets and ConfigMaps that the agents refer to", maxReferences))
		return false
	}
	for _, ref := range referred {
		if ref.secret {
			read.Get[corev1.Secret](ctx, c.child, ref.Namespace, ref.Name)
		} else {
			read.Get[corev1.ConfigMap](ctx, c.child, ref.Namespace, ref.Name)
		}
	}
	return true
}

func (c *childReader) agentEvents(ctx context.Context, agents []*agent) (files []draft) {
	for i, a := range agents {
		if i == 0 || a.namespace != rancher.Namespace {
			events, err := listEvents(ctx, c.child, a.namespace)
			files = append(files, c.events([]string{"events", "child-" + a.namespace + ".txt"}, events, err))
		}
	}
	return files
}

// pods returns an agent's newest pods, those that have failed last.
func (c *childReader) pods(ctx context.Context, a *agent) (pods []*corev1.Pod) {
	list, ok := read.List[corev1.PodList](ctx, c.child, a.selection()...).Found()
	switch {
	case !ok:
		c.gap("the logs of "+a.name, "its pods could not be listed")
		return nil
	case len(list.Items) == 0:
		c.gap("the logs of "+a.name, "it has no pod")
	case len(list.Items) > maxPods:
		c.gap("the logs of more pods of "+a.name, fmt.Sprintf("a bundle has those of the newest %d", maxPods))
	}
	failed := map[corev1.PodPhase]int{corev1.PodFailed: 1}
	slices.SortStableFunc(list.Items, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	slices.SortStableFunc(list.Items, func(a, b corev1.Pod) int { return failed[a.Status.Phase] - failed[b.Status.Phase] })
	for i := range min(len(list.Items), maxPods) {
		pods = append(pods, &list.Items[i])
	}
	return pods
}

// logs leaves sidecars alone: what they are and what they print is not known.
func (c *childReader) logs(ctx context.Context, pod *corev1.Pod) {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		name := container.Name
		if name != rancher.AgentContainer && name != rancher.AssetsContainer && !strings.HasPrefix(name, fleetAgent) {
			continue
		}
		c.log(ctx, pod, name, false)
		ranBefore := func(s corev1.ContainerStatus) bool { return s.Name == name && s.LastTerminationState.Terminated != nil }
		if slices.ContainsFunc(statuses, ranBefore) {
			c.log(ctx, pod, name, true)
		}
	}
}

func (c *childReader) log(ctx context.Context, pod *corev1.Pod, container string, previous bool) {
	what, name := fmt.Sprintf("the log of %s in %s", container, read.Ref(pod)), container+".log"
	if previous {
		what, name = "the previous"+strings.TrimPrefix(what, "the"), container+".previous.log"
	}
	if c.logBytes >= maxAllLogsBytes {
		c.gap(what, fmt.Sprintf("a bundle has at most %d MiB of logs for a cluster", maxAllLogsBytes>>20))
		return
	}
	log, omissions, err := readLog(func(lines int64) (log string, err error) {
		err = trace.Other(trace.Unobserved(ctx), trace.Child, what, func() (err error) {
			log, err = c.child.Tail(ctx, pod, &corev1.PodLogOptions{
				Container: container, Previous: previous, Timestamps: true, TailLines: &lines, LimitBytes: new(int64(maxAnswerBytes)),
			})
			return err
		})
		return log, err
	})
	if err != nil {
		c.gap(what, fault.Describe(err))
		return
	}
	for _, why := range omissions {
		c.gap("part of "+what, why)
	}
	c.logBytes += len(log)
	c.logFiles = append(c.logFiles, draft{path: []string{"logs", pod.Name, name}, text: log, cited: true})
}
