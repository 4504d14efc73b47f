package rancher

import (
	"context"
	"encoding/base64"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/test/lab/kubelet"
	"github.com/remora/remora/test/upstream"
)

// RootCAPath is where a pod has its cluster's CA.
const RootCAPath = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"

// agent is a running agent process.
type agent struct {
	*upstream.Agent
	serves     time.Time // When its embedded Rancher has started.
	handedOver bool      // Whether Rancher has had its ServiceAccount's token from it.
}

func (a *agent) serving() bool { return a.Embedded && !time.Now().Before(a.serves) }

// RunAgent is the kubelet.Program that plays Rancher's agent. Other containers simply run.
func (r *Rancher) RunAgent(c kubelet.Container) kubelet.Outcome {
	if c.Name != AgentContainer {
		return kubelet.Outcome{}
	}
	started, log := r.endpoint(r.now()).StartAgent(c, func(token string) bool { return r.register(token, c.Files[RootCAPath]) })
	if started == nil {
		return kubelet.Outcome{Log: log, Crashed: true}
	}
	return kubelet.Outcome{Log: log, State: &agent{Agent: started, serves: time.Now().Add(r.startup)}}
}

func (r *Rancher) endpoint(server state) upstream.Endpoint {
	return upstream.Endpoint{
		Version: server.version, URLs: []string{r.URL(), r.OtherURL()}, RetiredURL: server.retired, Down: server.web == nil,
		CACerts: r.Setting("cacerts"), SignedBy: string(server.tls.ca), PublicCA: r.publicCA,
	}
}

// register tells the token's cluster the CA of the child. It returns false if no cluster accepts the token.
func (r *Rancher) register(token, childCA string) bool {
	for _, c := range r.Clusters() {
		if c.Accepts(token) {
			c.reportedCA.Store(new(base64.StdEncoding.EncodeToString([]byte(childCA))))
			return true
		}
	}
	return false
}

// ConnectedPods returns the names of the pods that make the cluster Connected at this moment.
func (c *Cluster) ConnectedPods() (pods []string) {
	c.locked(func() {
		for _, t := range c.connect(c.rancher.now()) {
			if t.serving() {
				pods = append(pods, t.pod)
			}
		}
	})
	return pods
}

// tunnel is an agent's connection.
type tunnel struct {
	*agent
	pod string
}

// connect returns the agents through whose tunnel the child's API can be used.
// A token and CA are checked only when a connection is made.
func (c *Cluster) connect(server state) []tunnel {
	if c.child == nil {
		return nil
	}
	var agents []tunnel
	sessions, endpoint := map[*agent]int{}, c.rancher.endpoint(server)
	for _, process := range c.child.kubelet.Processes(AgentNamespace) {
		a, ok := process.State.(*agent)
		if !ok || !endpoint.Answers(a.URL) {
			continue
		}
		epoch, open := c.sessions[a]
		if open && epoch == server.epoch || endpoint.TrustedBy(a.Agent) && c.Accepts(a.Token) && c.child.bound(c.rancher.lifetime) {
			sessions[a] = server.epoch
			if process.Authorized {
				agents = append(agents, tunnel{a, process.Pod.Name})
			}
		}
	}
	c.sessions = sessions
	return agents
}

// bound is false if the agent's binding is gone. It then cannot read the token that it registers with.
func (c *child) bound(ctx context.Context) bool {
	if c.direct != nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := c.core.RbacV1().ClusterRoleBindings().Get(ctx, upstream.AdminBinding, metav1.GetOptions{})
	return !apierrors.IsNotFound(err)
}
