package observe

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/diagnose/agent"
	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/internal/text"
)

// agent reads the cluster agent. Reads that do not depend on each other share a round trip.
func (o *Observer) agent(ctx context.Context, s *agent.Snapshot, seen *Observation, child target.Child) {
	const ns = rancher.Namespace
	// The second round needs these reads at times. If a restore is likely, the first round makes them, which saves a round trip.
	leftover := sync.OnceValue(func() read.Result[*corev1.Secret] { return leftoverCredentials(ctx, child) })
	mutating := sync.OnceFunc(func() {
		s.Mutating = read.Get[admissionv1.MutatingWebhookConfiguration](ctx, child, "", agent.WebhookConfiguration)
	})
	scheduling := sync.OnceFunc(func() { readScheduling(ctx, s, child) })
	agentGone := child.SeenGone(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: rancher.AgentName}})
	read.Together(
		func() {
			if agentGone && !child.SeenGone(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns}}) {
				leftover()
			}
		},
		func() {
			if agentGone {
				scheduling()
			}
		},
		// A healthy agent has this token and a restore needs this token, so neither waits for the token later.
		func() { s.CurrentToken = o.currentToken(ctx, o.management.Cache, s.Rancher.Name) },
		func() { s.KubeSystem = readKubeSystem(ctx, child) },
		func() { s.Namespace = read.Get[corev1.Namespace](ctx, child, "", ns) },
		func() { s.Deployment = read.Get[appsv1.Deployment](ctx, child, ns, rancher.AgentName) },
		func() { s.ServiceAccount = read.Get[corev1.ServiceAccount](ctx, child, ns, rancher.ServiceAccount) },
		func() { readServices(ctx, s, child) },
		func() { s.AdminRole = read.Get[rbacv1.ClusterRole](ctx, child, "", rancher.AdminRole) },
		func() { s.AdminBinding = read.Get[rbacv1.ClusterRoleBinding](ctx, child, "", rancher.AdminBinding) },
		func() { s.ProxyRole = read.Get[rbacv1.ClusterRole](ctx, child, "", rancher.ProxyRole) },
		func() { s.ProxyBinding = read.Get[rbacv1.ClusterRoleBinding](ctx, child, "", rancher.ProxyBinding) },
		func() { s.APIServices = readAPIServices(ctx, child) },
		func() {
			s.Validating = read.Get[admissionv1.ValidatingWebhookConfiguration](ctx, child, "", agent.WebhookConfiguration)
		},
		func() {
			if agentGone || !s.Rancher.Connected() {
				mutating()
			}
		},
		func() {
			s.CleanupJobs = read.List[batchv1.JobList](ctx, child, client.InNamespace(metav1.NamespaceDefault),
				client.MatchingLabels{"cattle.io/creator": "norman"}, maxListed)
		},
		func() { s.Outage = o.outage(ctx, seen) },
	)
	s.Skew = child.Skew()
	if s.Err() != nil {
		return
	}
	read.Together(
		func() { o.credentials(ctx, s, child, leftover) },
		func() {
			if s.NeedsMutating(s.ReadAt) {
				mutating()
			}
			readWebhook(ctx, s, child)
			readDownWebhook(ctx, s, child)
		},
		func() {
			if _, container, ok := s.Agent(); ok {
				s.Environment = readEnvironment(ctx, child, ns, workload.Sources(*container))
			}
			if s.NeedsScheduling() {
				scheduling()
			}
		},
		func() {
			// The same restore may have left the disruption budget without its annotation.
			if s.HasUnlistedOptions() {
				s.Budget = read.Get[policyv1.PodDisruptionBudget](ctx, child, ns, rancher.DisruptionBudget)
			}
		},
		func() {
			if s.NeedsAuthDaemonSet() {
				s.AuthDaemonSet = read.Get[appsv1.DaemonSet](ctx, child, ns, "kube-api-auth")
			}
		},
		func() { o.pullSecrets(ctx, s, child) },
		func() { readAgentPods(ctx, s, child) },
		func() {
			if s.NeedsWaiting(s.ReadAt) {
				s.Waiting = readWaiting(ctx, child)
			}
		},
	)
	// What is left to read depends on several of the reads above, and on whether the cluster works.
	s.Through = o.through(ctx, s, seen)
	if s.Through.RancherDown {
		s.Outage = s.Through.Err()
	}
	read.Together(
		func() { s.Signs = readSigns(ctx, child, s.NeedsSigns(s.ReadAt)) },
		func() { o.record(ctx, s, child) },
		func() { readAccountTokens(ctx, s, child) },
		func() { s.StaysUnobserved = s.NeedsRolloutCheck(s.ReadAt) && staysUnobserved(ctx, child) },
	)
	s.Around = readSurroundings(ctx, child, s.NeedsSurroundings(s.ReadAt))
	if s.NeedsServerAddresses(s.ReadAt) {
		if addresses := o.Web.Addresses(ctx, s.Server); len(addresses) > 0 {
			s.Around.ServerAddresses = read.Found(addresses)
		}
	}
	// The Secret's name is all that is left of the token that such a pod has.
	if s.NeedsPodToken() {
		s.PodTokenAccepted = resultOf(o.tokens.Named(ctx, s.Rancher.Name, s.Server.URL, s.MountedSecret()))
	}
}

func readKubeSystem(ctx context.Context, child client.Reader) read.Result[*corev1.Namespace] {
	result := read.Get[corev1.Namespace](ctx, child, "", metav1.NamespaceSystem)
	if result.Absent() {
		return read.Failed[*corev1.Namespace](errors.New("it has no namespace kube-system, so it is no whole cluster"))
	}
	if kubeSystem, ok := result.Found(); ok {
		kubeSystem.UID = types.UID(text.Short(string(kubeSystem.UID))) // The UID is stored and shown.
	}
	return result
}

// readServices gets three Services in one request.
func readServices(ctx context.Context, s *agent.Snapshot, child client.Reader) {
	wanted := map[string]*read.Result[*corev1.Service]{
		rancher.AgentName: &s.Service, "rancher": &s.RancherService, agent.WebhookName: &s.WebhookService,
	}
	for _, result := range wanted {
		*result = read.Absent[*corev1.Service]()
	}
	err := read.Pages(ctx, child, &corev1.ServiceList{}, read.Paging{Size: 250, Most: 5000}, func(page *corev1.ServiceList) {
		for _, service := range page.Items {
			if result, ok := wanted[service.Name]; ok {
				*result = read.Found(&service)
			}
		}
	}, client.InNamespace(rancher.Namespace))
	if err != nil {
		for _, result := range wanted {
			*result = read.Failed[*corev1.Service](err)
		}
	}
}

// readAPIServices lists the APIServices that the API server does not serve itself. A child has only a few.
func readAPIServices(ctx context.Context, child client.Reader) read.Result[*apiregistrationv1.APIServiceList] {
	aggregated, _ := labels.NewRequirement("kube-aggregator.kubernetes.io/automanaged", selection.DoesNotExist, nil)
	result := read.List[apiregistrationv1.APIServiceList](ctx, child,
		client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*aggregated)}, maxListed)
	if apierrors.IsNotFound(result.Err()) {
		return read.Absent[*apiregistrationv1.APIServiceList]()
	}
	return result
}

func readAgentPods(ctx context.Context, s *agent.Snapshot, child target.Child) {
	d, ok := s.Deployment.Found()
	if !ok || d.Spec.Selector == nil {
		return
	}
	own := client.MatchingLabels(d.Spec.Selector.MatchLabels)
	read.Together(
		func() {
			if s.NeedsReplicaSets(s.ReadAt) {
				s.ReplicaSets = read.List[appsv1.ReplicaSetList](ctx, child, client.InNamespace(rancher.Namespace), own, maxListed)
			}
		},
		func() { s.Pods = listPods(ctx, child, rancher.Namespace, own) },
	)
}

// readWaiting lists the objects in cattle-system that wait on a finalizer.
func readWaiting(ctx context.Context, child target.Child) read.Result[[]*metav1.PartialObjectMetadata] {
	kinds, err := child.NamespacedKinds()
	if err != nil {
		return read.Failed[[]*metav1.PartialObjectMetadata](&read.Error{Subject: "the child's kinds", Err: err})
	}
	slices.SortFunc(kinds, func(a, b schema.GroupVersionKind) int { return strings.Compare(a.String(), b.String()) })
	byKind := make([][]*metav1.PartialObjectMetadata, len(kinds))
	var lists errgroup.Group
	lists.SetLimit(8)
	for i, kind := range kinds {
		lists.Go(func() (err error) {
			byKind[i], err = read.Metadata(ctx, child, kind, client.InNamespace(rancher.Namespace))
			return err
		})
	}
	err = lists.Wait()
	waiting := slices.DeleteFunc(slices.Concat(byKind...), func(obj *metav1.PartialObjectMetadata) bool {
		return obj.DeletionTimestamp == nil || len(obj.Finalizers) == 0
	})
	// One kind that cannot be listed does not make the finalizers that were seen less certain.
	if err != nil && len(waiting) == 0 {
		return read.Failed[[]*metav1.PartialObjectMetadata](err)
	}
	return read.Found(waiting)
}
