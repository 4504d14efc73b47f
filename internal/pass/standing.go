package pass

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
)

// ErrOutdated says that a step was not taken, because what allowed it has changed. Run again.
var ErrOutdated = errors.New("the cluster changed while its repair was being prepared")

// confirmStanding reads live, at the last moment, what allowed the step: a cache can lag, and a
// download or a question to the user takes time.
func (p *pass) confirmStanding(ctx context.Context, v *view, step Step) error {
	var (
		cluster                  = p.Cluster.Version.NewCluster()
		linked                   rancherv3.Cluster
		owner, _                 = v.agent.TokenOwner.Found()
		newOwner                 = owner
		clusterErr, linkErr, err error
	)
	read.Together(
		func() {
			if p.Unowned == nil {
				clusterErr = p.Live.Get(ctx, p.Cluster.Key(), cluster)
			}
		},
		func() { linkErr = p.Live.Get(ctx, client.ObjectKeyFromObject(v.link.Cluster), &linked) },
		func() {
			if v.agent.TokenOwner.Exists() && finding.Has(step.Findings, finding.CredentialsStale, finding.ForeignAgent) {
				newOwner, err = p.tokens.Owner(ctx, v.link.Cluster.Name, v.agent.Token(), v.now)
			}
		},
	)
	if err := errors.Join(client.IgnoreNotFound(clusterErr), client.IgnoreNotFound(linkErr), err); err != nil {
		return fmt.Errorf("confirming that %s may run: %w", step.Action, err)
	}
	// A policy that stops repairs must also stop those that have waited for their manifest.
	fresh := &view{}
	if err := p.observeManagement(ctx, fresh); err != nil {
		return fmt.Errorf("confirming that %s may run: %w", step.Action, err)
	}
	if fresh.selected != v.selected || fresh.link.Ambiguity != "" || fresh.link.Cluster == nil || fresh.link.Cluster.Name != linked.Name ||
		fresh.policy.Refusal(step.Action) != "" || !reflect.DeepEqual(fresh.server, v.server) {
		return ErrOutdated
	}
	// These are safe whether or not the agent is connected, and must not wait for a cache.
	connectionMatters := step.Action != v1alpha1.UnblockNamespace && !finding.Has(step.Findings, finding.NamespaceMissing, finding.AgentMissing)
	if p.Unowned == nil && !sameCluster(p.Cluster, capi.View(cluster)) ||
		!sameMarks(&v.link.Cluster.ObjectMeta, &linked.ObjectMeta, rancher.ForceDeployAnnotation) ||
		connectionMatters && linked.Connected() != v.link.Cluster.Connected() || newOwner != owner {
		return ErrOutdated
	}
	return nil
}

func sameCluster(a, b capi.Cluster) bool {
	return a.Paused == b.Paused && a.ControlPlaneReady == b.ControlPlaneReady &&
		sameMarks(&a.ObjectMeta, &b.ObjectMeta, rancher.RemovedAnnotation, v1alpha1.HoldAnnotation)
}

// sameMarks compares identity, deletion, labels and the named annotations.
func sameMarks(a, b *metav1.ObjectMeta, annotations ...string) bool {
	for _, key := range annotations {
		if metav1.HasAnnotation(*a, key) != metav1.HasAnnotation(*b, key) || a.Annotations[key] != b.Annotations[key] {
			return false
		}
	}
	return a.UID == b.UID && a.DeletionTimestamp.Equal(b.DeletionTimestamp) && maps.Equal(a.Labels, b.Labels)
}
