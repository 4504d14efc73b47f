package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/cli/show"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/pass"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/report"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/internal/text"
)

var recordKind = management.Kind{Object: &v1alpha1.RancherImport{}}.GVK()

// session is one command's passes over the clusters that it was asked for.
type session struct {
	*targetFlags

	runner *pass.Runner
	// version is empty where Cluster API is not installed.
	version capi.Version
	// records is true where the RancherImport CRD is installed.
	records  bool
	subjects []*subject
}

// subject is one cluster, and what was last seen of it.
type subject struct {
	cluster capi.Cluster
	unowned *pass.Unowned
	// server is the address of an unowned child.
	server   string
	status   v1alpha1.RancherImportStatus
	identity target.Identity
	// unsettled is true if its stored history has an open repair.
	unsettled bool
	// err is why the last pass gave no verdict.
	err error
}

// open loads the management cluster as the manager does, and finds the subjects.
func (f *targetFlags) open(ctx context.Context, in scope, commandPath string) (*session, error) {
	setup, err := f.build(rancher.MaxDownloads)
	if err != nil {
		return nil, err
	}
	setup.Outside = true
	config, live, err := f.dial()
	if err != nil {
		return nil, err
	}
	s, cache := &session{targetFlags: f}, &management.Cache{Config: config, Live: live, Namespace: in.namespace}
	if f.rancherCluster != "" {
		cache.Namespace = "" // Its owner may be anywhere.
	}
	switch s.version, err = capi.Discover(live.RESTMapper()); {
	case meta.IsNoMatchError(err) && f.rancherCluster == "":
		return nil, errors.New("this cluster has no Cluster API; choose the management cluster with --context, or name an imported cluster with --rancher-cluster")
	case err != nil && !meta.IsNoMatchError(err):
		return nil, err
	}
	if _, err = live.RESTMapper().RESTMapping(recordKind.GroupKind(), recordKind.Version); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("looking for Remora's CRDs: %w", err)
	}
	s.records = err == nil
	if err := loadKinds(ctx, cache, pass.Kinds(s.version)); err != nil {
		return nil, err
	}
	if s.runner, err = pass.NewRunner(ctx, setup, cache, nil); err != nil {
		return nil, err
	}
	if f.rancherCluster != "" {
		return s, s.findUnowned(ctx, commandPath)
	}
	return s, s.findClusters(ctx, in)
}

func loadKinds(ctx context.Context, cache *management.Cache, kinds []management.Kind) error {
	var loads errgroup.Group
	for _, kind := range kinds {
		loads.Go(func() error {
			_, err := cache.Load(ctx, kind)
			switch {
			case !meta.IsNoMatchError(err):
				return err
			case kind.Optional:
				return nil
			default:
				return fmt.Errorf("this cluster lacks the CRDs of %s; choose the one that Rancher runs in with --context", kind.GVK().Group)
			}
		})
	}
	return loads.Wait()
}

func (s *session) findClusters(ctx context.Context, in scope) error {
	keys := pass.Clusters(ctx, s.runner.Cache, s.version, client.MatchingLabelsSelector{Selector: in.selector})
	if in.name != "" {
		keys = slices.DeleteFunc(keys, func(key client.ObjectKey) bool { return key.Name != in.name })
	}
	if len(keys) == 0 {
		return s.whyNone(ctx, in)
	}
	slices.SortFunc(keys, func(a, b client.ObjectKey) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		cluster, err := s.cluster(ctx, key)
		if client.IgnoreNotFound(err) != nil {
			return err
		} else if err == nil {
			s.subjects = append(s.subjects, &subject{cluster: cluster})
		}
	}
	return nil
}

// whyNone tells a mistyped name from a scope that is merely empty, which still gets its empty list.
func (s *session) whyNone(ctx context.Context, in scope) error {
	if in.name != "" {
		known, _ := listKeys(ctx, s.runner.Live, capi.ClusterKind) // Only for the hint.
		// Rancher's own pages and logs know a cluster by its ID.
		if s.runner.Cache.Get(ctx, client.ObjectKey{Name: in.name}, &rancherv3.Cluster{}) == nil {
			for _, owner := range rancher.Claimants(ctx, s.runner.Cache, in.name) {
				if slices.Contains(known, owner) {
					return fmt.Errorf("%s is the ID of a Rancher cluster; did you mean its Cluster, %s?", in.name, owner)
				}
			}
			return fmt.Errorf("%s is the ID of a Rancher cluster; if no Cluster owns it, use --rancher-cluster and --child-kubeconfig", in.name)
		}
		return unknownCluster("Cluster", in, known)
	}
	var namespaces corev1.NamespaceList
	if err := s.runner.Cache.List(ctx, &namespaces); err != nil {
		return err
	}
	var names []string
	for i := range namespaces.Items {
		names = append(names, namespaces.Items[i].Name)
	}
	if in.namespace != "" && !slices.Contains(names, in.namespace) {
		return fmt.Errorf("there is no namespace %s; did you mean %s?", in.namespace, text.Nearest(in.namespace, names))
	}
	return nil
}

func (s *session) cluster(ctx context.Context, key client.ObjectKey) (capi.Cluster, error) {
	obj := s.version.NewCluster()
	err := s.runner.Cache.Get(ctx, key, obj)
	return capi.View(obj), err
}

// run passes over a subject once. With keep it stores the status, where there is a CRD for it.
func (s *session) run(ctx context.Context, runner *pass.Runner, subject *subject, approve func(pass.Step) bool, keep bool) (result pass.Result, err error) {
	defer func() { subject.err = err }()
	key := subject.cluster.Key()
	defer runner.Children.Drop(key)

	var record *report.Record
	if subject.unowned == nil {
		cluster, err := s.cluster(ctx, key)
		if err != nil {
			return result, err
		}
		if cluster.UID != subject.cluster.UID {
			return result, errors.New("the Cluster was deleted and created again")
		}
		subject.cluster = cluster
		if s.records {
			if record, err = report.Open(ctx, runner.Live, cluster); err != nil {
				return result, err
			}
			if record.Stored() {
				subject.status = record.Object.Status
				subject.unsettled = slices.ContainsFunc(subject.status.Repairs, v1alpha1.Repair.Open)
			}
		}
	}
	save := func(ctx context.Context, status v1alpha1.RancherImportStatus) error {
		if keep && record != nil {
			if err := record.Save(ctx, status); err != nil {
				return err
			}
		}
		subject.status = *status.DeepCopy()
		return nil
	}
	result, err = runner.Run(ctx, pass.Request{Cluster: subject.cluster, Unowned: subject.unowned, Previous: subject.status, Approve: approve, Save: save})
	switch {
	case err != nil:
		return result, err
	case !result.Covered:
		subject.status = undecided(finding.NotSelected.On(subject.cluster.Ref(), "Auto-import is not on for this Cluster, and no Rancher cluster is linked to it."))
		return result, nil
	default:
		subject.identity = result.Identity
		return result, save(ctx, result.Status)
	}
}

// look is a pass that writes nothing, within --timeout.
func (s *session) look(ctx context.Context, runner *pass.Runner, subject *subject, see func(pass.Step)) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var approve func(pass.Step) bool
	if see != nil {
		approve = func(step pass.Step) bool { see(step); return false }
	}
	if _, err := s.run(ctx, runner, subject, approve, false); err != nil && ctx.Err() != nil {
		subject.err = fmt.Errorf("there was no answer within --timeout=%s", s.timeout)
	}
}

// each calls do for every item, at most limit at once.
func each[T any](items []T, limit int, progress *show.Progress, do func(T)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			progress.Step()
			return nil
		})
	}
	_ = group.Wait()
	progress.Clear()
}

// undecided is the status of a cluster on which no pass gave a verdict.
func undecided(f finding.Finding) v1alpha1.RancherImportStatus {
	return v1alpha1.RancherImportStatus{
		Findings: []v1alpha1.Finding{f.Finding},
		Conditions: []metav1.Condition{{
			Type: v1alpha1.ReadyCondition, Status: metav1.ConditionUnknown, Reason: string(f.Reason), Message: f.Message,
			LastTransitionTime: metav1.NewTime(time.Now()),
		}},
	}
}

func (s *subject) verdict() v1alpha1.RancherImport {
	item := v1alpha1.RancherImport{ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: s.cluster.Name}, Status: s.status}
	if s.err != nil {
		item.Status = undecided(finding.CheckIncomplete.On("", "The cluster could not be checked: %s.", text.Clean(s.err.Error(), 1000)).
			WithRemedy("Remove the cause that the message names, and try again."))
		item.Status.RancherCluster, item.Status.Repairs = s.status.RancherCluster, s.status.Repairs
	}
	return item
}

func (s *session) verdicts() []v1alpha1.RancherImport {
	items := make([]v1alpha1.RancherImport, len(s.subjects))
	for i, subject := range s.subjects {
		items[i] = subject.verdict()
	}
	return items
}
