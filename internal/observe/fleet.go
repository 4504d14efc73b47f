package observe

import (
	"cmp"
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/diagnose/fleet"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/target"
)

// +kubebuilder:rbac:groups=fleet.cattle.io,resources=bundledeployments,verbs=get;patch
// +kubebuilder:rbac:groups=fleet.cattle.io,resources=clusterregistrations,verbs=list

// The agent writes the Fleet Cluster's status, so a child can put any text there.
var errNoNamespace = errors.New("the Fleet Cluster's spec.agentNamespace or status.agent.namespace is not the name of a namespace")

func isNamespace(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

// fleet gives nil for a cluster without a Fleet Cluster, whose child is asked nothing.
func (o *Observer) fleet(ctx context.Context, seen *Observation, child target.Child) (*fleet.Snapshot, error) {
	linked := seen.Registration.Link.Cluster
	clusters, err := rancher.FindFleetClusters(ctx, o.management.Cache, ptr.Deref(seen.Registration.Cluster, capi.Cluster{}), linked)
	if err != nil || len(clusters) == 0 {
		return nil, err
	}
	s := &fleet.Snapshot{Clusters: clusters, Rancher: linked, Server: seen.Server, Memory: seen.Memory, StuckAfter: seen.StuckAfter}
	readFleet(ctx, s, child, o.management.Live, seen.Time)
	return s, nil
}

// readFleet asks live, which is the management cluster, nothing about a healthy agent.
func readFleet(ctx context.Context, s *fleet.Snapshot, child target.Child, live client.Reader, now time.Time) {
	for _, c := range s.Clusters {
		if err := read.Unreadable(c); err != nil {
			s.Workload = read.Failed[fleet.Workload](err)
			return
		}
	}
	ns := s.Namespace()
	if !isNamespace(ns) {
		s.Workload = read.Failed[fleet.Workload](errNoNamespace)
		return
	}
	read.Together(
		func() { s.Workload = readFleetWorkload(ctx, child, ns) },
		func() { s.History = readHistory(ctx, child, ns, s.Release()) },
	)
	s.Skew = child.Skew()
	if s.NeedsBundle(now) {
		s.Bundle = readBundle(ctx, live, s.Cluster())
	}
	if s.NeedsConfig(now) {
		s.Config = readFleetConfig(ctx, live, s.Cluster())
	}
	if !s.NeedsPods(now) {
		return
	}
	reads := []func(){func() { s.Pods = listPods(ctx, child, ns, client.MatchingLabels{"app": fleet.AgentName}) }}
	if s.Silent(now) {
		reads = append(reads,
			func() { s.Credentials = read.Get[corev1.Secret](ctx, child, ns, fleet.AgentName) },
			func() { s.Bootstrap = readBootstrap(ctx, child, ns) },
		)
	}
	read.Together(reads...)
	s.Signs = readSigns(ctx, child, s.NeedsSigns(now))
	s.Around = readSurroundings(ctx, child, s.NeedsSurroundings(now))
	if needed, search := s.NeedsRegistrations(now); needed {
		s.Registrations = readRegistrations(ctx, live, s.Cluster(), search)
	}
}

func readFleetWorkload(ctx context.Context, child client.Reader, namespace string) read.Result[fleet.Workload] {
	// Fleet 0.10 and 0.11 check in from a separate container.
	const statusContainer = "fleet-agent-clusterstatus"
	view := func(obj client.Object, replicas *int32, ready int32, pod corev1.PodSpec) fleet.Workload {
		w := fleet.Workload{Ref: read.Ref(obj), Created: obj.GetCreationTimestamp().Time, Replicas: ptr.Deref(replicas, 1)}
		w.Unready, w.Containers = ready < w.Replicas, podutil.Containers(pod)
		for _, container := range pod.Containers {
			if container.Name == fleet.AgentName {
				w.Image = container.Image
			}
			interval, _ := time.ParseDuration(rancher.EnvValue(container.Env, "CHECKIN_INTERVAL"))
			if interval > 0 && (container.Name == fleet.AgentName || container.Name == statusContainer) {
				w.CheckIn = interval
			}
		}
		return w
	}
	deployment := read.Get[appsv1.Deployment](ctx, child, namespace, fleet.AgentName)
	if !deployment.Absent() {
		return convert(deployment, func(d *appsv1.Deployment) fleet.Workload {
			w := view(d, d.Spec.Replicas, d.Status.ReadyReplicas, d.Spec.Template.Spec)
			w.Conditions, w.Rolling = d.Status.Conditions, podutil.Rolling(d)
			return w
		})
	}
	return convert(read.Get[appsv1.StatefulSet](ctx, child, namespace, fleet.AgentName), func(set *appsv1.StatefulSet) fleet.Workload {
		w := view(set, set.Spec.Replicas, set.Status.ReadyReplicas, set.Spec.Template.Spec)
		w.Rolling = set.Status.ObservedGeneration < set.Generation || set.Status.UpdatedReplicas != set.Status.Replicas
		return w
	})
}

func readHistory(ctx context.Context, child client.Reader, namespace, release string) read.Result[fleet.History] {
	secrets, err := read.Metadata(ctx, child, corev1.SchemeGroupVersion.WithKind("Secret"),
		client.InNamespace(namespace), client.MatchingLabels{"owner": "helm", "name": release})
	return resultOf(fleet.NewHistory(release, secrets), err)
}

// readBundle goes by the labels that Fleet gives a BundleDeployment, since the owner of a Fleet
// Cluster can make its status name any namespace.
func readBundle(ctx context.Context, live client.Reader, c *rancherv3.FleetCluster) read.Result[*rancherv3.BundleDeployment] {
	none := read.Absent[*rancherv3.BundleDeployment]()
	if !isNamespace(c.Status.Namespace) {
		return none
	}
	result := read.Get[rancherv3.BundleDeployment](ctx, live, c.Status.Namespace, fleet.BundleName(c.Name))
	b, found := result.Found()
	if found && (b.Labels["fleet.cattle.io/cluster"] != c.Name || b.Labels["fleet.cattle.io/cluster-namespace"] != c.Namespace) {
		return none
	}
	return result
}

// readRegistrations keeps the cluster's own registrations, of the thousands in a workspace. Unless search is set,
// it only finds out whether their CRD exists.
func readRegistrations(
	ctx context.Context, live client.Reader, c *rancherv3.FleetCluster, search bool,
) read.Result[*rancherv3.ClusterRegistrationList] {
	own, workspace := &rancherv3.ClusterRegistrationList{}, client.InNamespace(c.Namespace)
	var err, unreadable error
	if search {
		keepOwn := func(page *rancherv3.ClusterRegistrationList) {
			for _, r := range page.Items {
				if r.Spec.ClientID == c.Spec.ClientID {
					unreadable = cmp.Or(unreadable, read.Unreadable(&r))
					r.ObjectMeta = metav1.ObjectMeta{CreationTimestamp: r.CreationTimestamp}
					own.Items = append(own.Items, r)
				}
			}
		}
		err = read.Pages(ctx, read.Partly(live), &rancherv3.ClusterRegistrationList{}, read.Paging{Size: 100}, keepOwn, workspace)
	} else {
		err = read.List[rancherv3.ClusterRegistrationList](ctx, read.Partly(live), workspace, client.Limit(1)).Err()
	}
	err = cmp.Or(err, unreadable)
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return read.Absent[*rancherv3.ClusterRegistrationList]()
	}
	return resultOf(own, err)
}
