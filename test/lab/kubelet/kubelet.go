// Package kubelet stands in for the scheduler and the kubelet of a one-node cluster. It runs no containers:
// it decides what would become of each pod, writes that into the pod's status, and serves the log.
//
// From its spec, a pod is Unschedulable if the Node's taints, labels or size do not suit it, cannot pull an
// image whose registry ends in ".invalid", and waits for a Secret that it mounts. Then the Program decides.
// A pod that cannot start is tried again several times a second, unless SetBackOff has a crashed pod wait.
package kubelet

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/remora/remora/test/lab/internal/mirror"
	"github.com/remora/remora/test/upstream"
)

const retryPeriod = 250 * time.Millisecond

// Container is what a program sees when it starts.
type Container = upstream.Container

// Outcome is what became of a program.
type Outcome struct {
	Log     string
	Crashed bool
	// State comes back in Process, for as long as the pod runs.
	State any
}

// Program plays every container. The zero Outcome is a container that runs and says nothing.
type Program func(Container) Outcome

// Process is a running container.
type Process struct {
	Pod   types.NamespacedName
	State any
	// Authorized is false once the ServiceAccount that the pod started with is gone or replaced.
	Authorized bool
}

// Options configure a Kubelet.
type Options struct {
	Program Program
	// Nodeless is for simulated API servers: pods are not bound, no Node is made and no logs are served.
	Nodeless bool
}

// Kubelet looks after every pod of one cluster.
type Kubelet struct {
	options    Options
	client     kubernetes.Interface
	pods       *mirror.Mirror[corev1.Pod]
	accounts   *mirror.Mirror[corev1.ServiceAccount]
	namespaces *mirror.Mirror[corev1.Namespace]
	logs       *httptest.Server
	bell       chan struct{}
	cancel     context.CancelFunc
	done       sync.WaitGroup

	mu      sync.Mutex
	runs    map[types.UID]run
	faults  map[string]Fault
	extra   map[string]string
	backOff time.Duration
}

// run is the last attempt to start a pod.
type run struct {
	running  bool
	account  types.UID
	outcomes map[string]Outcome // By container.
	// notBefore is the end of the back-off after a crash.
	notBefore time.Time
}

// Start runs a kubelet until Stop.
func Start(ctx context.Context, config *rest.Config, options Options) (*Kubelet, error) {
	k := &Kubelet{
		options: options, bell: make(chan struct{}, 1),
		runs: map[types.UID]run{}, faults: map[string]Fault{}, extra: map[string]string{},
	}
	ctx, k.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err := k.connect(ctx, config); err != nil {
		k.Stop()
		return nil, fmt.Errorf("starting the kubelet stand-in: %w", err)
	}
	k.done.Go(func() { k.loop(ctx) })
	return k, nil
}

func (k *Kubelet) connect(ctx context.Context, config *rest.Config) error {
	source, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	if k.client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	core := corev1.SchemeGroupVersion.WithResource
	if k.pods, err = mirror.Start[corev1.Pod](ctx, source.Resource(core("pods")), k.ring); err != nil {
		return err
	}
	if k.accounts, err = mirror.Start[corev1.ServiceAccount](ctx, source.Resource(core("serviceaccounts")), nil); err != nil {
		return err
	}
	if k.namespaces, err = mirror.Start[corev1.Namespace](ctx, source.Resource(core("namespaces")), k.ring); err != nil {
		return err
	}
	if k.options.Nodeless {
		return nil
	}
	k.logs = httptest.NewTLSServer(k.logHandler())
	return k.registerNode(ctx)
}

// Stop leaves the pods as they are.
func (k *Kubelet) Stop() {
	k.cancel()
	k.done.Wait()
	if k.logs != nil {
		k.logs.Close()
	}
}

// Fail keeps pods whose name has the prefix from starting, until Heal. Running pods are not affected:
// delete one to have the fault strike its replacement.
func (k *Kubelet) Fail(podPrefix string, fault Fault) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.faults[podPrefix] = fault
}

// Heal ends every fault given to Fail.
func (k *Kubelet) Heal() {
	k.mu.Lock()
	defer k.mu.Unlock()
	clear(k.faults)
}

// SetBackOff has each pod that crashes from now on wait that long for its next start.
func (k *Kubelet) SetBackOff(d time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.backOff = d
}

// SetLog puts text at the end of the logs of pods whose name has the prefix.
func (k *Kubelet) SetLog(podPrefix, text string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.extra[podPrefix] = text
}

// Processes returns the running containers of a namespace, from memory.
func (k *Kubelet) Processes(namespace string) []Process {
	pods := k.pods.List(namespace)
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	k.mu.Lock()
	defer k.mu.Unlock()
	var processes []Process
	for _, pod := range pods {
		run := k.runs[pod.UID]
		if !run.running {
			continue
		}
		account := k.accounts.Get(pod.Namespace, pod.Spec.ServiceAccountName)
		for _, outcome := range run.outcomes {
			processes = append(processes, Process{
				Pod:   types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name},
				State: outcome.State, Authorized: account != nil && account.UID == run.account,
			})
		}
	}
	return processes
}

func (k *Kubelet) ring() {
	select {
	case k.bell <- struct{}{}:
	default:
	}
}

func (k *Kubelet) loop(ctx context.Context) {
	for {
		var retry <-chan time.Time
		if !k.sync(ctx) {
			retry = time.After(retryPeriod)
		}
		select {
		case <-ctx.Done():
			return
		case <-k.bell:
		case <-retry:
		}
	}
}

// sync says whether every pod has settled. Errors are conflicts or outages, which a retry cures.
func (k *Kubelet) sync(ctx context.Context) bool {
	settled, present := true, map[types.UID]bool{}
	for _, pod := range k.pods.List("") {
		present[pod.UID] = true
		done, err := k.syncPod(ctx, pod)
		settled = settled && done && err == nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for uid := range k.runs {
		if !present[uid] {
			delete(k.runs, uid)
		}
	}
	return settled
}

func (k *Kubelet) syncPod(ctx context.Context, pod *corev1.Pod) (settled bool, err error) {
	// Not waiting for the namespace controller to delete a pod spares it a back-off of half the grace period.
	namespace := k.namespaces.Get("", pod.Namespace)
	if pod.DeletionTimestamp != nil || namespace != nil && namespace.DeletionTimestamp != nil {
		return true, k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
	}
	k.mu.Lock()
	last, fault, backOff := k.runs[pod.UID], byPrefix(k.faults, pod.Name), k.backOff
	k.mu.Unlock()
	if last.running || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return true, nil
	}
	if time.Now().Before(last.notBefore) {
		return false, nil
	}
	return k.startPod(ctx, pod, fault, backOff)
}

// byPrefix returns the value of the longest key that name starts with.
func byPrefix[T any](values map[string]T, name string) (value T) {
	for end := len(name); end >= 0; end-- {
		if value, ok := values[name[:end]]; ok {
			return value
		}
	}
	return value
}
