package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/agent"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/fleet"
	"github.com/remora/remora/internal/machines"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/repair"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/remote"
)

const (
	// childTimeout bounds all reads of one look at a child, retries after a 429 included.
	childTimeout = 25 * time.Second
	// tokenTimeout leaves most of that to the child, which is not to blame for a slow management cluster.
	tokenTimeout = 10 * time.Second
	// tokenSearchAge is how old a search for a token's owner may be, short of a write.
	tokenSearchAge = time.Minute
)

// view is one look at a cluster, and what is made of it.
type view struct {
	now     time.Time
	covered bool
	standing

	server rancher.Server
	policy repair.Policy
	// repairToken is as in agent.Sources.
	repairToken func() (string, error)
	// child and agent are nil unless the child was read.
	child *remote.Child
	agent *agent.Snapshot
	// probed is true if the pool has given up on the child, and will ring when it answers again.
	probed bool
	// fleet and machines are nil where there is nothing of the kind to check.
	fleet    *fleet.Snapshot
	machines *machines.Snapshot

	findings []finding.Finding
	// checked and inapplicable are as in report.Verdict.
	checked      map[string]bool
	inapplicable map[string]string
	// awaited is as in repair.Evidence.
	awaited map[v1alpha1.Action]bool
	// rechecks is when things that are under way, and no finding yet, start to count as stuck.
	rechecks []time.Time
}

func (p *pass) observe(ctx context.Context) (*view, error) {
	v := &view{now: time.Now(), checked: map[string]bool{}, inapplicable: map[string]string{}}
	if err := p.observeManagement(ctx, v); err != nil || !v.covered {
		return v, err
	}
	// What was known of another Rancher cluster's child does not carry over.
	if linked := v.link.Cluster; linked != nil && linked.Name != p.status.RancherCluster {
		p.status.RancherCluster, p.status.ChildMemory, p.status.RedeployPending = linked.Name, v1alpha1.ChildMemory{}, false
	}
	v.findings = gates(v.standing, p.status, p.ImportGrace, v.now)
	if err := p.observeMachines(ctx, v); err != nil {
		return v, err
	}
	if stopped(v.findings) {
		return v, p.observeClosed(ctx, v)
	}

	err := p.observeChild(ctx, v)
	if apierrors.IsUnauthorized(err) {
		err = p.observeChild(ctx, v) // This reads the Secret again, which may have rotated just now.
	}
	var unread *childError
	if errors.As(err, &unread) {
		v.findings, v.probed = append(v.findings, p.explainUnread(ctx, v, unread.finding)...), errors.Is(err, remote.ErrUnreachable)
		return v, nil
	}
	if err != nil {
		return v, err
	}
	v.observeNodes(ctx, v.child)
	return v, context.Cause(ctx)
}

func (p *pass) observeManagement(ctx context.Context, v *view) error {
	cached, err := readRules(ctx, p.Cache, p.rulesNamespace())
	if err != nil {
		return err
	}
	v.cluster = p.Cluster
	v.selected, v.policy = p.applyRules(cached)
	if p.Unowned != nil {
		result := read.Get[rancherv3.Cluster](ctx, p.Cache, "", p.Unowned.RancherCluster)
		cluster, ok := result.Found()
		if !ok {
			return errors.Join(fmt.Errorf("there is no Rancher cluster %s", p.Unowned.RancherCluster), result.Err())
		}
		v.link = rancher.Link{Claimed: true, Cluster: cluster, Managed: rancher.Administrated(cluster)}
		v.cluster.ControlPlaneReady = true
	} else if v.link, err = p.findLink(ctx); err != nil {
		return err
	}
	if v.covered = v.selected || v.link.Claimed; v.covered {
		v.server, err = rancher.ReadServer(ctx, p.Cache)
	}
	return err
}

func (p *pass) observeChild(ctx context.Context, v *view) error {
	child, err := p.connect(ctx)
	if err != nil {
		return p.accessError(err, nil)
	}
	readCtx, cancel := context.WithTimeout(ctx, childTimeout)
	defer cancel()
	id := v.link.Cluster.Name
	s := &agent.Snapshot{Rancher: v.link.Cluster, Server: v.server, Previous: p.status, StuckAfter: p.StuckAfter, ConnectGrace: p.ImportGrace, ByHand: p.Unowned != nil}
	v.repairToken = sync.OnceValues(func() (string, error) {
		ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
		defer cancel()
		return p.repairToken(ctx, p.Cache, id)
	})
	sources := agent.Sources{
		Child: child,
		TokenOwner: func(ctx context.Context, token string) (string, error) {
			owner, err := p.tokens.Owner(ctx, id, token, v.now.Add(-tokenSearchAge))
			if err == nil && owner == "" {
				err = rancher.KeepsTokens(ctx, p.Live, id)
			}
			return owner, err
		},
		RepairToken: v.repairToken,
		Named: func(ctx context.Context, secret string) (bool, error) {
			return p.tokens.Named(ctx, id, v.server.URL, secret)
		},
		CA:     func(ctx context.Context) (target.CAMatch, error) { return target.ReadCA(ctx, p.Live, child, id) },
		Outage: func(ctx context.Context) error { return p.rancherOutage(ctx, v) },
	}
	var fleetSnapshot *fleet.Snapshot
	read.Together(
		func() { agent.Observe(readCtx, s, sources, v.now) },
		func() { fleetSnapshot, err = p.observeFleet(readCtx, v, child) },
	)
	// If we are stopping, the child is not at fault.
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return err
	}
	if err := s.Err(); err != nil {
		return p.accessError(child.Failed(err), child)
	}

	v.checked[v1alpha1.ChildReachableCondition] = true
	if s.ChildUID() == p.managementUID {
		v.findings = append(v.findings, finding.LocalCluster.On(p.Cluster.Ref(), "The kubeconfig leads to the management cluster itself."))
		v.findings = append(v.findings, agent.HostsRancher(s)...)
		return child.Watch()
	}
	v.child, v.agent, v.fleet = child, s, fleetSnapshot
	return child.Watch(s.Watched()...)
}

func (p *pass) connect(ctx context.Context) (*remote.Child, error) {
	if p.Unowned != nil {
		return p.Unowned.Child, nil
	}
	return p.Children.Connect(ctx, p.Cluster.Key())
}

func (p *pass) findLink(ctx context.Context) (rancher.Link, error) {
	var proven string
	if p.status.Proven() {
		proven = p.status.RancherCluster
	}
	return rancher.FindLink(ctx, p.Cache, p.Cluster, proven)
}

func (p *pass) repairToken(ctx context.Context, from client.Reader, id string) (string, error) {
	if err := rancher.KeepsTokens(ctx, from, id); err != nil {
		return "", err
	}
	return p.tokens.ForRepair(ctx, from, id)
}

func (p *pass) rancherOutage(ctx context.Context, v *view) error {
	if v.link.Cluster.Connected() {
		return p.Liveness.Down(ctx, v.server, v.now.Add(-2*rancher.LivenessInterval))
	}
	return p.Web.Ping(ctx, v.server)
}
