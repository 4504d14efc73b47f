package workload

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/read"
)

// Surroundings is what a pod in trouble depends on. A part that SurroundingsNeeds did not ask for is unknown.
type Surroundings struct {
	// DNS is absent if kube-system has no Service for the cluster's DNS.
	DNS             read.Result[*Component]
	LimitRanges     read.Result[*corev1.LimitRangeList]
	NetworkPolicies read.Result[*networkingv1.NetworkPolicyList]
	// APIService is Service default/kubernetes.
	APIService read.Result[*corev1.Service]
	Node       read.Result[*corev1.Node]
	// Usage is the node's. It is absent in a cluster without the metrics API.
	Usage      read.Result[corev1.ResourceList]
	Neighbours read.Result[Neighbours]
	// Nodes is the first few, for a pod that no node can take.
	Nodes read.Result[*corev1.NodeList]
	// Corefiles has those of the ConfigMaps that were read.
	Corefiles Environment
	// ServerAddresses is where Remora finds Rancher's host. It is not empty.
	ServerAddresses read.Result[[]netip.Addr]
}

// Neighbours is what is kept of the pods on a node.
type Neighbours struct {
	// Unlimited counts the pods that have a container without a CPU limit.
	Unlimited int
	// Network has a pod of kube-proxy or of the network plugin that is not ready, or is nil.
	Network *Component
}

// Component is another program that an agent needs, such as CoreDNS or rancher-webhook.
type Component struct {
	// Service and Endpoints are not set for a program of a node.
	Service   *corev1.Service
	Endpoints read.Result[*discoveryv1.EndpointSliceList]
	Pods      read.Result[*corev1.PodList]
	// Deployment is read only for a program that does not serve.
	Deployment read.Result[*appsv1.Deployment]
	Signs
	Clock
}

// AnyReady reports whether a Service has a ready endpoint.
func AnyReady(list *discoveryv1.EndpointSliceList) bool {
	return slices.ContainsFunc(list.Items, func(slice discoveryv1.EndpointSlice) bool {
		return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool {
			return e.Conditions.Ready == nil || *e.Conditions.Ready
		})
	})
}

// Down reports whether the Service is known to have no ready endpoint.
func (c *Component) Down() bool {
	endpoints, listed := c.Endpoints.Found()
	return listed && !AnyReady(endpoints)
}

// ServingSince is when, by the child's clock, the oldest of the ready pods became ready. It is false without a ready endpoint.
func (c *Component) ServingSince() (since time.Time, serving bool) {
	for _, pod := range podutil.Staying(c.Pods) {
		at := podutil.Condition(pod, corev1.PodReady).LastTransitionTime.Time
		if podutil.Ready(pod) && (!serving || at.Before(since)) {
			since, serving = at, true
		}
	}
	return since, serving && c.Endpoints.Exists() && !c.Down()
}

// Err is why a part of the surroundings could not be seen.
func (s Surroundings) Err() error {
	err := cmp.Or(s.DNS.Err(), s.LimitRanges.Err(), s.NetworkPolicies.Err(), s.APIService.Err(), s.Node.Err(), s.Usage.Err(),
		s.Neighbours.Err(), s.Nodes.Err())
	if dns, ok := s.DNS.Found(); ok && !dns.Down() {
		return cmp.Or(err, dns.Err())
	}
	return err
}

// Err is why a part of the program could not be seen.
func (c *Component) Err() error { return cmp.Or(c.Endpoints.Err(), c.Pods.Err(), c.Deployment.Err()) }

// SurroundingsNeeds says which parts of the Surroundings are worth a read. The zero value asks for none.
type SurroundingsNeeds struct {
	Clock
	Namespace string
	// Node names the node to read. Usage and Neighbours are that node's.
	Node string

	DNS, LimitRanges, APIService, Policies, Usage, Neighbours, Nodes, Corefiles bool
}

// settleTime is how long a new pod without any error is only starting.
const settleTime = 30 * time.Second

// NeedsSurroundings goes by the Signs. A pod that is only starting costs no read. An error that comes
// from the far end, which all clusters have after an outage of Rancher, costs few.
func (s Snapshot) NeedsSurroundings(rollout []appsv1.DeploymentCondition) SurroundingsNeeds {
	needs := SurroundingsNeeds{Clock: s.Clock(), Namespace: s.Namespace, LimitRanges: !s.running() && s.refusal(rollout) != ""}
	pod := s.suspect()
	if pod == nil || s.running() && s.Log == "" && s.LogErr == nil && s.PreviousLog == "" && s.PreviousLogErr == nil {
		return needs // The log of a sound pod is not read.
	}
	needs.Nodes = !s.running() && podutil.Condition(pod, corev1.PodScheduled).Status == corev1.ConditionFalse
	_, failing := s.first(func(c container) bool { return s.crashing(c) || s.restarting(c) })
	symptom := s.symptom()
	if !failing && s.age(pod.CreationTimestamp) < min(settleTime, s.StuckAfter) && (!symptom.Known() || symptom.Passing) {
		return needs
	}
	f := symptom.Failure
	needs.Corefiles = s.mayBeMisdirected(symptom)
	needs.LimitRanges = needs.LimitRanges || pod.Annotations[limitRanger] != ""
	needs.APIService = s.Route.Proxy != ""
	needs.Policies = unreachable(symptom)
	_, killed := s.first(func(c container) bool { return c.exit().ExitCode == 137 })
	farEnd := f.Status != 0 || f.Layer == cause.TLS && f.Why != cause.NoHandshake || f.Peer == cause.Rancher && f.Why == cause.Refused
	if farEnd && !killed || pod.Spec.NodeName == "" {
		needs.DNS = nameFails(symptom)
		return needs
	}
	needs.Node, needs.Usage, needs.Neighbours = pod.Spec.NodeName, s.Started(), true
	needs.DNS = nameFails(symptom) || pingHangs(symptom)
	return needs
}

// symptom is a first look at the Signs, which decides what else is read.
func (s Snapshot) symptom() cause.Cause {
	return cause.First(s.hung(), s.Latest(s.Lines()), s.Latest(cause.Lines(s.PreviousLog, s.Now)))
}

// suspect is the pod that the Signs are about.
func (s Snapshot) suspect() *corev1.Pod {
	for _, match := range []func(container) bool{s.crashing, s.restarting, container.atWork} {
		if c, ok := s.first(match); ok {
			return c.pod
		}
	}
	if len(s.Pods) == 0 {
		return nil
	}
	return s.Pods[0]
}
