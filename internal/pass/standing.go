package pass

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/fault"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/fleet"
	"github.com/remora/remora/internal/rancher"
)

// ErrOutdated says that a step was not taken, because what allowed it has changed. Run again.
var ErrOutdated = errors.New("the cluster changed while its repair was being prepared")

// standingLife is how old the first answer of confirmStanding may be at the step's first write.
const standingLife = 10 * time.Second

var errSlowStanding = fmt.Errorf("the management cluster took over %s to confirm and record a repair: %w", standingLife, context.DeadlineExceeded)

// postpone stores the diagnosis, which must not wait with a step whose standing is unconfirmed.
func (p *pass) postpone(ctx context.Context, v *view, step Step, why error) error {
	if !errors.Is(why, ErrOutdated) {
		v.add(finding.RepairHeld.On("", "%s waits until the management cluster confirms that it may run: %s.", step.Action, fault.Describe(why)).
			WithRemedy("Look at the management cluster's API server. Remora retries with back-off."))
	}
	return errors.Join(why, p.save(ctx, v))
}

// confirmStanding reads live, at the last moment, what allowed the step. A download or a question
// to the user takes time, and after an outage a cache lags by up to a minute.
func (p *pass) confirmStanding(ctx context.Context, v *view, step Step) error {
	var group errgroup.Group
	for _, check := range []func(context.Context, *view, Step) (bool, error){p.clusterHolds, p.linkHolds, p.rulesHold, p.serverHolds, p.tokensHold, p.fleetHolds} {
		group.Go(func() error {
			switch holds, err := check(ctx, v, step); {
			case err != nil:
				return fmt.Errorf("confirming that %s may run: %w", step.Action, err)
			case !holds:
				return ErrOutdated
			}
			return nil
		})
	}
	return group.Wait()
}

func (p *pass) clusterHolds(ctx context.Context, _ *view, _ Step) (bool, error) {
	if p.Unowned != nil {
		return true, nil
	}
	obj := p.Cluster.Version.NewCluster()
	if err := p.Live.Get(ctx, p.Cluster.Key(), obj); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	was, is := p.Cluster, capi.View(obj)
	return was.Paused == is.Paused && was.ControlPlaneReady == is.ControlPlaneReady &&
		sameMarks(&was.ObjectMeta, &is.ObjectMeta, rancher.RemovedAnnotation, v1alpha1.HoldAnnotation), nil
}

func (p *pass) linkHolds(ctx context.Context, v *view, step Step) (bool, error) {
	was, is := v.link.Cluster, &rancherv3.Cluster{}
	if err := p.Live.Get(ctx, client.ObjectKeyFromObject(was), is); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	// These are safe whether or not the agent is connected, and must not wait for a cache.
	connectionMatters := step.Action != v1alpha1.UnblockNamespace && !finding.Has(step.Findings, finding.NamespaceMissing, finding.AgentMissing)
	if !sameMarks(&was.ObjectMeta, &is.ObjectMeta, rancher.ForceDeployAnnotation, rancher.VersionManagementAnnotation, fleet.ExternallyManagedAnnotation) ||
		rancher.Administrated(was) != rancher.Administrated(is) || connectionMatters && was.Connected() != is.Connected() ||
		!equality.Semantic.DeepEqual(was.Spec, is.Spec) ||
		was.Status.AgentImage != is.Status.AgentImage || !maps.Equal(was.Status.AgentFeatures, is.Status.AgentFeatures) {
		return false, nil
	}
	if p.Unowned != nil {
		return true, nil
	}
	// Only the cache's indexes can tell of a second claimant.
	link, err := p.findLink(ctx)
	return link.Ambiguity == "" && link.Cluster != nil && link.Cluster.Name == was.Name, err
}

func (p *pass) rulesHold(ctx context.Context, v *view, step Step) (bool, error) {
	// The clusters of a mass repair share a read.
	shared, err, _ := p.liveRules.Do(p.rulesNamespace(), func() (any, error) { return readRules(ctx, p.Live, p.rulesNamespace()) })
	live, _ := shared.(rules)
	selected, policy := p.applyRules(live)
	return selected == v.selected && policy.Refusal(step.Action) == "", err
}

func (p *pass) serverHolds(ctx context.Context, v *view, step Step) (bool, error) {
	// This read is large, and only a step that can hurt a working agent needs it live.
	from := p.Cache
	if step.disruptive() {
		from = p.Live
	}
	server, err := rancher.ReadServer(ctx, from)
	return reflect.DeepEqual(server, v.server), err
}

func (p *pass) tokensHold(ctx context.Context, v *view, step Step) (bool, error) {
	id := v.link.Cluster.Name
	// A restore with a token that was just revoked replaces nothing, and the next pass corrects it.
	if step.disruptive() && v.agent.RepairToken != "" {
		if token, err := p.repairToken(ctx, p.Live, id); err != nil || token != v.agent.RepairToken {
			return false, err
		}
	}
	was, known := v.agent.TokenOwner.Found()
	if !known || was == id {
		return true, nil
	}
	is, err := p.tokens.Owner(ctx, id, v.agent.Token(), time.Now())
	return was == is, err
}

func (p *pass) fleetHolds(ctx context.Context, v *view, step Step) (bool, error) {
	if !step.ofFleet() {
		return true, nil
	}
	return fleet.Unchanged(ctx, p.Live, v.fleet.Cluster())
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
