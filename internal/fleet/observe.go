package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/read"
)

// +kubebuilder:rbac:groups="",resources=configmaps,resourceNames=fleet-controller,verbs=get
// +kubebuilder:rbac:groups=fleet.cattle.io,resources=bundledeployments,verbs=get;patch
// +kubebuilder:rbac:groups=fleet.cattle.io,resources=clusterregistrations,verbs=list

// Child is what Observe needs of a child.
type Child interface {
	client.Reader
	Log(ctx context.Context, pod *corev1.Pod, container string, previous bool) (string, error)
}

// Observe fills in a Snapshot whose Clusters, Rancher, Server, Previous and StuckAfter are set.
// live is the management cluster, which is not asked about a healthy agent.
func Observe(ctx context.Context, s *Snapshot, child Child, live client.Reader, now time.Time) {
	ns := s.namespace()
	read.Together(
		func() { s.Workload = readWorkload(ctx, child, ns) },
		func() { s.History = readHistory(ctx, child, ns, s.release()) },
	)
	if history, _ := s.History.Found(); len(history.blocking()) > 0 && !now.Before(history.since().Add(s.StuckAfter)) || s.repairing(v1alpha1.ResetFleetRelease) {
		s.Bundle = readBundle(ctx, live, s.Cluster())
	}
	w, exists := s.Workload.Found()
	overdue := exists && !now.Before(s.overdueAt(w))
	if overdue || s.Workload.Absent() {
		s.Config = readConfig(ctx, live, s.Cluster())
	}
	if !overdue {
		return
	}
	read.Together(
		func() { s.Credentials = read.Get[corev1.Secret](ctx, child, ns, agentName) },
		func() { s.Bootstrap = readBootstrap(ctx, child, ns) },
		func() {
			s.Pods = read.List[corev1.PodList](ctx, child, client.InNamespace(ns), client.MatchingLabels{"app": agentName}, client.Limit(100))
			if pod, container := s.runningPod(); pod != nil {
				// Without a log the finding is less exact, and says where to look.
				s.Log, _ = child.Log(ctx, pod, container, false)
			}
		},
	)
	if s.unregistered() {
		// A workspace holds thousands, and one shows that their CRD exists.
		limit := client.Limit(1)
		if s.logged() == noKnownError {
			limit = 5000
		}
		s.Registrations = read.List[rancherv3.ClusterRegistrationList](ctx, live, client.InNamespace(s.Cluster().Namespace), limit)
		if err := s.Registrations.Err(); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
			s.Registrations = read.Absent[*rancherv3.ClusterRegistrationList]()
		}
	}
}

// convert keeps a read's outcome, and changes the form of what it found.
func convert[T, U any](r read.Result[T], f func(T) U) read.Result[U] {
	if value, ok := r.Found(); ok {
		return read.Found(f(value))
	}
	if r.Absent() {
		return read.Absent[U]()
	}
	return read.Failed[U](r.Err())
}

func readWorkload(ctx context.Context, child client.Reader, namespace string) read.Result[Workload] {
	view := func(obj client.Object, replicas *int32, pod corev1.PodSpec) Workload {
		w := Workload{Ref: read.Ref(obj), Created: obj.GetCreationTimestamp().Time, Replicas: ptr.Deref(replicas, 1)}
		for _, container := range pod.Containers {
			if container.Name == agentName {
				w.Container = container
			}
		}
		return w
	}
	if d := read.Get[appsv1.Deployment](ctx, child, namespace, agentName); !d.Absent() {
		return convert(d, func(d *appsv1.Deployment) Workload { return view(d, d.Spec.Replicas, d.Spec.Template.Spec) })
	}
	return convert(read.Get[appsv1.StatefulSet](ctx, child, namespace, agentName), func(set *appsv1.StatefulSet) Workload {
		return view(set, set.Spec.Replicas, set.Spec.Template.Spec)
	})
}

// readBundle goes by the labels that Fleet gives a BundleDeployment, since the owner of a Fleet
// Cluster can make its status name any namespace.
func readBundle(ctx context.Context, live client.Reader, c *rancherv3.FleetCluster) read.Result[*rancherv3.BundleDeployment] {
	none := read.Absent[*rancherv3.BundleDeployment]()
	if c.Status.Namespace == "" {
		return none
	}
	result := read.Get[rancherv3.BundleDeployment](ctx, live, c.Status.Namespace, bundleName(c.Name))
	if b, ok := result.Found(); ok && (b.Labels["fleet.cattle.io/cluster"] != c.Name || b.Labels["fleet.cattle.io/cluster-namespace"] != c.Namespace) {
		return none
	}
	return result
}

// The keys of an Endpoint in Fleet's Secrets.
const (
	urlKey = "apiServerURL"
	caKey  = "apiServerCA"
)

func readBootstrap(ctx context.Context, child client.Reader, namespace string) read.Result[Bootstrap] {
	return convert(read.Get[corev1.Secret](ctx, child, namespace, bootstrapName), func(secret *corev1.Secret) Bootstrap {
		b := Bootstrap{Created: secret.CreationTimestamp.Time, Endpoint: Endpoint{string(secret.Data[urlKey]), string(secret.Data[caKey])}}
		var values struct {
			URL string `json:"apiServerURL"`
			CA  string `json:"apiServerCA"`
		}
		// The agent too falls back on the keys if the values do not parse.
		if data := secret.Data["values"]; len(data) > 0 && yaml.Unmarshal(data, &values) == nil {
			b.Endpoint = Endpoint(values)
		}
		return b
	})
}

// readConfig follows Fleet's import.go: the kubeconfig Secret first, and then the controller's ConfigMap.
func readConfig(ctx context.Context, live client.Reader, c *rancherv3.FleetCluster) read.Result[Config] {
	const configMap = "ConfigMap " + defaultNamespace + "/fleet-controller"
	var config Config
	if c.Spec.KubeConfigSecret != "" {
		result := read.Get[corev1.Secret](ctx, live, cmp.Or(c.Spec.KubeConfigSecretNamespace, c.Namespace), c.Spec.KubeConfigSecret)
		if result.Err() != nil {
			return read.Failed[Config](result.Err())
		}
		if secret, ok := result.Found(); ok {
			config = Config{Routed: true, Source: read.Ref(secret), Endpoint: Endpoint{string(secret.Data[urlKey]), string(secret.Data[caKey])}}
		}
	}
	result := read.Get[corev1.ConfigMap](ctx, live, defaultNamespace, "fleet-controller")
	if result.Err() != nil {
		return read.Failed[Config](result.Err())
	}
	var shared struct {
		URL string `json:"apiServerURL"`
		CA  []byte `json:"apiServerCA"`
	}
	if m, ok := result.Found(); ok && m.Data["config"] != "" && json.Unmarshal([]byte(m.Data["config"]), &shared) != nil {
		return read.Failed[Config](fmt.Errorf("key config of %s is not Fleet's JSON", configMap))
	}
	if config.URL == "" {
		config.URL, config.Source = shared.URL, configMap
	}
	config.CA = cmp.Or(config.CA, string(shared.CA))
	return read.Found(config)
}
