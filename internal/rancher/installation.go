package rancher

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/trace"
)

const (
	// InstallationLifetime is how long one look at Rancher's installation serves the whole fleet.
	InstallationLifetime = 30 * time.Second
	installationTimeout  = 5 * time.Second
	// FleetNamespace is where Fleet's controller runs.
	FleetNamespace = "cattle-fleet-system"
	// serverName is that of Rancher's container, and of its Deployment and Service unless the Helm release has another name.
	serverName = "rancher"
	maxObjects = client.Limit(100)
)

// Installation is how Rancher runs in the management cluster. All passes share it, and none may change it.
// Each read takes an optional right, so any may have failed.
type Installation struct {
	// Name is that of Rancher's Deployment and Service, and the label app of its pods.
	Name       string
	Deployment read.Result[*appsv1.Deployment]
	// Pods is empty where Rancher runs in Docker.
	Pods      read.Result[*corev1.PodList]
	Services  read.Result[*corev1.ServiceList]
	Ingresses read.Result[*networkingv1.IngressList]
	Policies  read.Result[*networkingv1.NetworkPolicyList]
	// MissingCertificates names the Secrets that an Ingress takes a certificate from, and that do not exist.
	MissingCertificates []string
	// NamespaceLabels has those of Rancher's namespace and of Fleet's.
	NamespaceLabels map[string]map[string]string
	Log             ServerLog
	// Clusters counts the Rancher clusters, and Losses has the time at which Rancher lost each that it cannot use now.
	Clusters int
	Losses   []time.Time
}

// LogReader opens the log of a pod in the management cluster.
type LogReader func(context.Context, *corev1.Pod, *corev1.PodLogOptions) (io.ReadCloser, error)

// Inspector looks at Rancher's installation, once for all passes that ask within InstallationLifetime.
type Inspector struct {
	Live, Cache client.Reader
	// Log may be nil.
	Log LogReader

	last shared[*Installation]
}

// Look returns nil if ctx ends first.
func (i *Inspector) Look(ctx context.Context, now time.Time) *Installation {
	// What is read here is every cluster's, and belongs in no single cluster's bundle.
	found, _ := i.last.get(trace.Unobserved(ctx), trust{}, now.Add(-InstallationLifetime), i.look)
	return found
}

func (i *Inspector) look(ctx context.Context) *Installation {
	ctx, cancel := context.WithTimeout(ctx, installationTimeout)
	defer cancel()
	found, here := &Installation{Name: serverName, NamespaceLabels: map[string]map[string]string{}}, client.InNamespace(Namespace)
	read.Together(
		func() {
			i.readPods(ctx, found)
			found.Log = i.readLogs(ctx, found)
		},
		func() { found.Services = read.List[corev1.ServiceList](ctx, i.Live, here, maxObjects) },
		func() { found.Policies = read.List[networkingv1.NetworkPolicyList](ctx, i.Live, here, maxObjects) },
		func() {
			found.Ingresses = read.List[networkingv1.IngressList](ctx, i.Live, here, maxObjects)
			found.MissingCertificates = i.missingCertificates(ctx, found.Ingresses)
		},
		func() { i.countLosses(ctx, found) },
	)
	for _, name := range []string{Namespace, FleetNamespace} {
		if namespace, ok := read.Get[corev1.Namespace](ctx, i.Cache, "", name).Found(); ok {
			found.NamespaceLabels[name] = namespace.Labels
		}
	}
	return found
}

func (i *Inspector) readPods(ctx context.Context, found *Installation) {
	found.Deployment = read.Absent[*appsv1.Deployment]()
	result := read.List[appsv1.DeploymentList](ctx, i.Live, client.InNamespace(Namespace), maxObjects)
	if deployments, ok := result.Found(); ok {
		for _, d := range deployments.Items {
			if d.Name == serverName || EnvValue(ServerContainer(&d.Spec.Template.Spec).Env, "CATTLE_PEER_SERVICE") == d.Name {
				found.Name, found.Deployment = d.Name, read.Found(&d)
			}
		}
	} else {
		found.Deployment = read.Failed[*appsv1.Deployment](result.Err())
	}
	found.Pods = read.List[corev1.PodList](ctx, i.Live, client.InNamespace(Namespace), client.MatchingLabels{"app": found.Name}, maxObjects,
		podutil.NotFailed)
}

// ServerContainer is Rancher's own container in its pod, beside which may be the audit log's and a service mesh's.
func ServerContainer(pod *corev1.PodSpec) corev1.Container {
	if len(pod.Containers) == 0 {
		return corev1.Container{}
	}
	return pod.Containers[max(0, slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == serverName }))]
}

// ServerStatus is the status of that container.
func ServerStatus(pod *corev1.Pod) corev1.ContainerStatus {
	return podutil.Status(pod, ServerContainer(&pod.Spec).Name)
}

// AllPods leaves out those that are shutting down. It is empty if the pods could not be listed.
func (in *Installation) AllPods() []*corev1.Pod { return podutil.Staying(in.Pods) }

// Container is Rancher's own. A pod's goes first, since admission may have added variables.
func (in *Installation) Container() corev1.Container {
	if pods := in.AllPods(); len(pods) > 0 {
		return ServerContainer(&pods[0].Spec)
	}
	if d, ok := in.Deployment.Found(); ok {
		return ServerContainer(&d.Spec.Template.Spec)
	}
	return corev1.Container{}
}

func (i *Inspector) missingCertificates(ctx context.Context, result read.Result[*networkingv1.IngressList]) (missing []string) {
	const most = 5
	ingresses, listed := result.Found()
	if !listed {
		return nil
	}
	var names []string
	for _, ingress := range ingresses.Items {
		for _, tls := range ingress.Spec.TLS {
			names = append(names, tls.SecretName)
		}
	}
	for _, name := range names[:min(len(names), most)] {
		if name != "" && read.IsAbsent(FindSecret(ctx, i.Live, Namespace, name), name) {
			missing = append(missing, name)
		}
	}
	return missing
}

// FindSecret fails unless the Secret exists. It does not fetch the Secret's data.
func FindSecret(ctx context.Context, live client.Reader, namespace, name string) error {
	secret := &metav1.PartialObjectMetadata{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	return live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret)
}

func (i *Inspector) countLosses(ctx context.Context, found *Installation) {
	clusters, ok := read.List[rancherv3.ClusterList](ctx, read.Uncopied(i.Cache)).Found()
	if !ok {
		return
	}
	for n := range clusters.Items {
		cluster := &clusters.Items[n]
		if cluster.Spec.Internal || cluster.AgentDeployed().Status == metav1.ConditionUnknown {
			continue
		}
		found.Clusters++
		if lost := LostAt(cluster); !lost.IsZero() {
			found.Losses = append(found.Losses, lost)
		}
	}
}

// LostAt is when Rancher lost a cluster that it cannot use now, or zero.
func LostAt(cluster *rancherv3.Cluster) time.Time {
	var lost time.Time
	for _, c := range []rancherv3.Condition{rancherv3.FindCondition(cluster.Status.Conditions, "Connected"), cluster.Ready()} {
		if c.Status == metav1.ConditionFalse {
			lost = cmp.Or(lost, c.Changed().Time)
		}
	}
	return lost
}
