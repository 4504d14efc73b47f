package observe

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/internal/trace"
)

// readSurroundings reads what the troubled pod of an agent depends on.
func readSurroundings(ctx context.Context, child target.Child, needs workload.SurroundingsNeeds) (s workload.Surroundings) {
	var reads []func()
	add := func(needed bool, read func()) {
		if needed {
			reads = append(reads, read)
		}
	}
	namespace := client.InNamespace(needs.Namespace)
	add(needs.DNS, func() { s.DNS = readDNS(ctx, child, needs.Clock) })
	add(needs.LimitRanges, func() { s.LimitRanges = read.List[corev1.LimitRangeList](ctx, child, namespace, maxListed) })
	add(needs.APIService, func() { s.APIService = read.Get[corev1.Service](ctx, child, metav1.NamespaceDefault, "kubernetes") })
	add(needs.Node != "", func() { s.Node = read.Get[corev1.Node](ctx, child, "", needs.Node) })
	add(needs.Nodes, func() { s.Nodes = read.List[corev1.NodeList](ctx, child, client.Limit(20)) })
	add(needs.Policies, func() {
		s.NetworkPolicies = read.List[networkingv1.NetworkPolicyList](ctx, child, namespace, maxListed)
	})
	add(needs.Corefiles, func() { s.Corefiles = readEnvironment(private(ctx), child, metav1.NamespaceSystem, workload.Corefiles) })
	add(needs.Usage, func() { s.Usage = readUsage(ctx, child, needs.Node) })
	add(needs.Neighbours, func() { s.Neighbours = readNeighbours(ctx, child, needs.Node, needs.Clock) })
	read.Together(reads...)
	return s
}

// private keeps a read out of a bundle. The answer has the cluster's own workloads or configuration, of which a check uses little.
func private(ctx context.Context) context.Context { return trace.Unobserved(ctx) }

// readUsage asks the metrics API, whose server may itself hang on a busy node.
func readUsage(ctx context.Context, child client.Reader, node string) read.Result[corev1.ResourceList] {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.FromAPIVersionAndKind("metrics.k8s.io/v1beta1", "NodeMetrics"))
	var metrics struct {
		Usage corev1.ResourceList `json:"usage"`
	}
	err := child.Get(ctx, client.ObjectKey{Name: node}, object)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &metrics)
	}
	switch {
	case apierrors.IsNotFound(err):
		return read.Absent[corev1.ResourceList]()
	case err != nil:
		return read.Failed[corev1.ResourceList](&read.Error{Subject: "the metrics of Node " + node, Err: err})
	}
	return read.Found(metrics.Usage)
}

func readNeighbours(ctx context.Context, child target.Child, node string, clock workload.Clock) read.Result[workload.Neighbours] {
	var neighbours workload.Neighbours
	onNode := fields.AndSelectors(fields.OneTermEqualSelector("spec.nodeName", node), podutil.NotFailed.Selector)
	err := read.Pages(private(ctx), child, &corev1.PodList{}, read.Paging{Size: 50, Most: 500}, func(page *corev1.PodList) {
		for i := range page.Items {
			neighbours.Count(&page.Items[i], clock)
		}
	}, client.MatchingFieldsSelector{Selector: onNode})
	if err == nil && neighbours.Network != nil {
		neighbours.Network.Signs = readSigns(ctx, child, neighbours.Network.NeedsSigns())
	}
	return resultOf(neighbours, err)
}

// readDNS finds the Service of the cluster's DNS. RKE2 and Kubespray give it another name, and the usual label.
func readDNS(ctx context.Context, child target.Child, clock workload.Clock) read.Result[*workload.Component] {
	usual := client.MatchingLabels{"k8s-app": "kube-dns"}
	service := read.Get[corev1.Service](ctx, child, metav1.NamespaceSystem, "kube-dns")
	if service.Absent() {
		service = firstOf(read.List[corev1.ServiceList](ctx, child, client.InNamespace(metav1.NamespaceSystem),
			usual, maxListed), func(list *corev1.ServiceList) []corev1.Service { return list.Items },
			func(s corev1.Service) bool {
				return slices.ContainsFunc(s.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == 53 })
			})
	}
	return convert(service, func(service *corev1.Service) *workload.Component {
		return readComponent(ctx, child, service, usual, clock)
	})
}

// readComponent reads the program behind a Service, and why the program does not serve, if it does not.
// The usual labels stand in for a Service without a selector.
func readComponent(
	ctx context.Context, child target.Child, service *corev1.Service, usual client.MatchingLabels, clock workload.Clock,
) *workload.Component {
	service = service.DeepCopy()
	if len(service.Spec.Selector) == 0 {
		service.Spec.Selector = usual
	}
	c, namespace, selector := &workload.Component{Service: service, Clock: clock}, client.InNamespace(service.Namespace), service.Spec.Selector
	read.Together(
		func() { c.Pods = listPods(ctx, child, service.Namespace, selector) },
		func() {
			c.Endpoints = read.List[discoveryv1.EndpointSliceList](ctx, child, namespace,
				client.MatchingLabels{discoveryv1.LabelServiceName: service.Name}, maxListed)
		},
	)
	if c.Down() {
		c.Deployment = firstOf(read.List[appsv1.DeploymentList](private(ctx), child, namespace, maxListed),
			func(list *appsv1.DeploymentList) []appsv1.Deployment { return list.Items },
			func(d appsv1.Deployment) bool {
				return labels.SelectorFromSet(selector).Matches(labels.Set(d.Spec.Template.Labels))
			})
	}
	c.Signs = readSigns(ctx, child, c.NeedsSigns())
	if c.Down() {
		c.Around = readSurroundings(ctx, child, c.NeedsSurroundings())
	}
	return c
}

// firstOf is the first item of a list that matches. It is absent if none does, and the list is whole.
func firstOf[L client.ObjectList, T any](result read.Result[L], items func(L) []T, match func(T) bool) read.Result[*T] {
	list, listed := result.Found()
	if !listed {
		return read.Failed[*T](result.Err())
	}
	for _, item := range items(list) {
		if match(item) {
			return read.Found(&item)
		}
	}
	if list.GetContinue() != "" {
		return read.Result[*T]{}
	}
	return read.Absent[*T]()
}
