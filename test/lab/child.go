package lab

import (
	"context"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/kubelet"
	"github.com/remora/remora/test/lab/rancher"
	"github.com/remora/remora/test/lab/tools"
	"github.com/remora/remora/test/upstream"
)

// AgentKey names the agent's Deployment and Service.
var AgentKey = client.ObjectKey{Namespace: rancher.AgentNamespace, Name: rancher.AgentName}

// Child is a workload cluster.
type Child struct {
	// Server is nil for a child that was plugged in.
	Server *kube.Server
	// Config and Client are the lab's own access.
	Config  *rest.Config
	Client  client.WithWatch
	Kubelet *kubelet.Kubelet
	// Kubeconfig is Remora's access: for a real child, a client certificate for RemoraUser with all rights.
	Kubeconfig []byte

	release func()
}

var childKind = serverKind{name: "child", key: "child", prepare: func(ctx context.Context, server *kube.Server) error {
	return server.StartControllers(ctx, "namespace", "garbagecollector", "deployment", "replicaset", "job", "serviceaccount-token")
}}

// NewChild returns an empty real child from the pool.
func (l *Lab) NewChild(ctx context.Context) (*Child, error) {
	if l.Pool.Programs.ControllerManager == "" {
		return nil, tools.ErrNoControllerManager
	}
	server, err := l.Pool.take(ctx, childKind)
	if err != nil {
		return nil, err
	}
	child := &Child{Server: server, Config: server.Config, Kubeconfig: kube.Kubeconfig(server.CertConfig(RemoraUser, kube.Masters))}
	return l.adopt(ctx, child, func() { l.giveBack(context.WithoutCancel(ctx), childKind, server) })
}

// Plug makes a child of any API server that turns Deployments into pods, such as a simulated one. The stand-ins use
// config, and Remora gets kubeconfig. Its pods get a status but no Node and no log. The caller stops the server.
func (l *Lab) Plug(ctx context.Context, config *rest.Config, kubeconfig []byte) (*Child, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	return l.adopt(ctx, &Child{Config: config, Kubeconfig: kubeconfig}, func() {})
}

func (l *Lab) adopt(ctx context.Context, child *Child, giveBack func()) (_ *Child, err error) {
	options := kubelet.Options{Nodeless: child.Server == nil, Program: func(c kubelet.Container) kubelet.Outcome {
		if l.Rancher == nil {
			return kubelet.Outcome{}
		}
		c.Files[rancher.RootCAPath] = string(child.Config.CAData)
		return l.Rancher.RunAgent(c)
	}}
	if child.Client, err = client.NewWithWatch(child.Config, client.Options{Scheme: kube.Scheme}); err == nil {
		err = client.IgnoreAlreadyExists(child.Client.Create(ctx, upstream.RootCA(string(child.Config.CAData))))
	}
	if err == nil {
		child.Kubelet, err = kubelet.Start(ctx, child.Config, options)
	}
	if err != nil {
		giveBack()
		return nil, err
	}
	child.release = sync.OnceFunc(func() {
		child.Kubelet.Stop()
		giveBack()
	})
	l.onClose(child.release)
	return child, nil
}

// Release stops the kubelet, and gives a real child back to the pool. Stop the managers that know it first.
func (c *Child) Release() { c.release() }

// Agent reads the agent's Deployment.
func (c *Child) Agent(ctx context.Context) (*appsv1.Deployment, error) {
	deployment := &appsv1.Deployment{}
	if err := c.Client.Get(ctx, AgentKey, deployment); err != nil {
		return nil, err
	}
	return deployment, nil
}

// AgentPods lists the agent's pods.
func (c *Child) AgentPods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := c.Client.List(ctx, &pods, client.InNamespace(AgentKey.Namespace), client.MatchingLabels{"app": AgentKey.Name})
	return pods.Items, err
}

// DeleteAgentPods has the agent's pods replaced.
func (c *Child) DeleteAgentPods(ctx context.Context) error {
	pods, err := c.AgentPods(ctx)
	for i := 0; i < len(pods) && err == nil; i++ {
		err = client.IgnoreNotFound(c.Client.Delete(ctx, &pods[i]))
	}
	return err
}

// EditAgent changes the agent's Deployment as a person would, with field manager kubectl-edit.
func (c *Child) EditAgent(ctx context.Context, edit func(*appsv1.Deployment)) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	return retry.RetryOnConflict(backoff, func() error {
		deployment, err := c.Agent(ctx)
		if err != nil {
			return err
		}
		edit(deployment)
		return c.Client.Update(ctx, deployment, client.FieldOwner("kubectl-edit"))
	})
}

// These read and edit the agent's Deployment. SetEnv and UnsetEnv return an edit for EditAgent.
var (
	AgentContainer = upstream.AgentContainerOf
	Env            = upstream.Env
	SetEnv         = upstream.SetEnv
	UnsetEnv       = upstream.UnsetEnv
)
