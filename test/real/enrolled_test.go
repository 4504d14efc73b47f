package realtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
)

// openByHand is open for the Rancher cluster that was imported by hand.
func openByHand(ctx context.Context, o options) (*target, error) {
	id := strings.TrimSpace(o.byHand)
	t := &target{options: o, key: client.ObjectKey{Namespace: id, Name: id}, enrolls: true}
	if o.byHandKubeconfig == "" {
		return nil, errors.New("BY_HAND needs BY_HAND_KUBECONFIG")
	}
	if err := t.openManagement(); err != nil {
		return nil, err
	}
	cluster := &rancherv3.Cluster{}
	if err := t.management.Get(ctx, client.ObjectKey{Name: id}, cluster); err != nil {
		return nil, err
	}
	if cluster.Labels[disposableLabel] != "true" {
		return nil, fmt.Errorf("it lacks the label %s=true", disposableLabel)
	}
	switch err := t.management.Get(ctx, client.ObjectKey{Name: id}, &v1alpha1.RancherClusterAccess{}); {
	case err == nil:
		return nil, errors.New("it is enrolled already: remora unenroll " + id)
	case meta.IsNoMatchError(err):
		return nil, errors.New("the management cluster lacks Remora's CRDs: kubectl apply -f config/crd/bases")
	case client.IgnoreNotFound(err) != nil:
		return nil, err
	}
	t.uid, t.shard = cluster.UID, string(cluster.UID)
	var err error
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: o.byHandKubeconfig}
	t.childConfig, t.child, err = connect(clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}))
	if err != nil {
		return nil, fmt.Errorf("BY_HAND_KUBECONFIG: %w", err)
	}
	return t, t.checkChild(ctx)
}

func (p *play) command(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, p.remora, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+p.kubeconfig)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("remora %s: %w: %s", args[0], err, output)
	}
	return string(output), err
}

// enroll covers the cluster until the scenario ends. It passes no --child-uid, so TLS has to show that
// BY_HAND_KUBECONFIG leads to that cluster before anything is damaged.
func (p *play) enroll() {
	id := p.key.Name
	if listed, _ := p.command(p.ctx, "check", "-A"); !strings.Contains(listed, "enroll "+id) { // Its exit code is the fleet's.
		p.t.Fatalf("check -A does not name %s as a cluster that nothing covers:\n%s", id, listed)
	}
	where := "--secret-namespace=" + id
	p.t.Cleanup(func() {
		p.stopManager(p.t)
		if _, err := p.command(context.WithoutCancel(p.ctx), "unenroll", id, "--yes", where); err != nil {
			p.t.Error(err)
		} else if p.ctx.Err() == nil {
			p.waitGone(p.child, p.account(id))
		}
	})
	output, err := p.command(p.ctx, "enroll", id, "--child-kubeconfig="+p.byHandKubeconfig, "--yes", "--wait=0", where,
		"--label="+clusterv1.WatchLabel+"="+p.shard)
	p.must(err)
	p.t.Logf("\n%s", output)
	// Rancher's controllers miss a new token if the Rancher cluster has not changed since they started, as on an idle cluster.
	p.must(p.nudge(p.rancherCluster()))
}

// account is enroll's ServiceAccount, with its UID if it is still there.
func (p *play) account(id string) client.Object {
	account := &corev1.ServiceAccount{ObjectMeta: named(metav1.NamespaceSystem, "remora-"+id)}
	p.must(client.IgnoreNotFound(p.read(p.child, account)))
	return account
}
