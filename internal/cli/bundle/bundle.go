// Package bundle gathers what is known of some clusters into one archive that can be handed on. It only reads.
//
// Objects are cut down to an allow-list (allow.go). The credentials that the reads come across are
// learnt (recorder.go), and every file is searched for them and for their shapes (redact.go).
package bundle

import (
	"context"
	"errors"
	"path"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cli/show"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/redact"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/internal/trace"
)

// Bundle is an archive in the making. Clusters may be added at once. Only their verdicts stay in memory.
type Bundle struct {
	About

	management target.Management
	// timeout bounds a cluster's reads beyond its pass.
	timeout time.Duration
	archive *archive
	events  sync.Map

	mu       sync.Mutex
	clusters []cluster
}

// cluster is what the summary says of one. All of it has been redacted.
type cluster struct {
	verdict               v1alpha1.RancherImport
	dir, kubernetes, gaps string
}

// New begins a bundle, which takes room in dir until Close.
func New(about About, m target.Management, timeout time.Duration, dir string) (*Bundle, error) {
	// Two bundles of the same second must not unpack into one directory.
	archive, err := newArchive(dir, about.Name()+"-"+rand.String(5), about.Time)
	return &Bundle{About: about, management: m, timeout: timeout, archive: archive}, err
}

// Close frees that room.
func (b *Bundle) Close() { b.archive.close() }

// Add runs a pass over the target, and puts in what that read, and more. What cannot be read is no error.
func (b *Bundle) Add(ctx context.Context, t target.Target, pass func(context.Context) v1alpha1.RancherImport) error {
	r := newRecorder()
	observed := trace.Observe(ctx, r.observe)
	verdict := pass(observed)
	verdict.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("RancherImport"))
	observed, cancel := context.WithTimeout(observed, b.timeout)
	defer cancel()

	b.readRegistration(observed, t, verdict.Status)
	gathered, version := readChild(observed, r, t, verdict.Status)
	if key := client.ObjectKeyFromObject(&verdict); key.Namespace != "" {
		shared, _ := b.events.LoadOrStore(key.Namespace, &namespaceEvents{})
		events, err := shared.(*namespaceEvents).of(ctx, b.management.Live, key)
		gathered = append(gathered, r.events([]string{"events", "management.txt"}, events, err))
	}
	r.secrets.Public(verdict.Namespace, verdict.Name, verdict.Status.RancherCluster)
	lacking := r.secrets.Lacks()
	switch {
	case r.secrets.Overflowed():
		r.gap("logs, Events and objects", "they could not be searched for "+lacking)
		gathered, r.objects = nil, nil
	case lacking != "":
		r.gap("logs and Events", "they could not be searched for "+lacking)
		r.withholdPodMessages()
		gathered = nil
	}

	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&verdict)
	if err != nil {
		return err
	}
	drafts, err := verdictDrafts(verdict, content)
	if err != nil {
		return err
	}
	drafts = append(drafts, draft{path: []string{"kubernetes-version.txt"}, text: lines(strings.Fields(version))})
	files, err := r.files(append(drafts, gathered...)...)
	if err != nil {
		return err
	}
	hide := func(raw string) string { return r.secrets.Hide(printable(raw)) }
	c := cluster{dir: path.Join("clusters", verdict.Namespace, verdict.Name), gaps: hide(r.notRead()), kubernetes: hide(version)}
	// A status whose very field names were hidden counts as unknown.
	hidden, _ := redact.MapStrings(content, hide).(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(hidden, &c.verdict) != nil {
		c.verdict = v1alpha1.RancherImport{}
	}
	c.verdict.ObjectMeta = verdict.ObjectMeta

	b.mu.Lock()
	defer b.mu.Unlock()
	b.clusters = append(b.clusters, c)
	return b.archive.add(c.dir, files)
}

// readRegistration has the management cluster's objects read whole, since the cache keeps only what checks
// need, and reads each of the cluster's tokens, since a log may hold any.
func (b *Bundle) readRegistration(ctx context.Context, t target.Target, status v1alpha1.RancherImportStatus) {
	id, proven := status.RancherCluster, ""
	if status.Proven() {
		proven = id
	}
	_, _ = t.Read(ctx, target.Live, proven) // The recorder hears of each read that fails.
	if id == "" {
		return
	}
	if tokens, ok := read.List[rancherv3.ClusterRegistrationTokenList](ctx, b.management.Cache, client.InNamespace(id)).Found(); ok {
		for _, token := range tokens.Items[:min(len(tokens.Items), maxReferences)] {
			if name := token.Status.TokenSecretName; name != "" {
				read.Get[corev1.Secret](ctx, b.management.Live, id, name)
			}
		}
	}
}

func readChild(ctx context.Context, r *recorder, t target.Target, status v1alpha1.RancherImportStatus) (_ []draft, version string) {
	const what = "the child's pods, logs and Events"
	if why := whyUnread(status); why != "" {
		r.gap(what, why)
		return nil, ""
	}
	connected, err := t.Connect(ctx)
	child, ok := connected.(Child)
	if err == nil && !ok {
		err = errors.New("this connection has no logs")
	}
	if err != nil {
		r.gap(what, err.Error())
		return nil, ""
	}
	return (&childReader{recorder: r, child: child}).gather(ctx)
}

// whyUnread leaves a child alone that the pass left alone, as when it is paused, or could not reach.
// One that refuses some reads may allow others, and a first import that hangs is worth a look.
func whyUnread(status v1alpha1.RancherImportStatus) string {
	reached := meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ChildReachableCondition) && !finding.LocalCluster.In(status.Findings)
	firstImport := finding.AwaitingImport.In(status.Findings) || finding.ImportNotStarted.In(status.Findings)
	if reached || finding.ChildUnauthorized.In(status.Findings) || firstImport {
		return ""
	}
	for _, conditionType := range []string{v1alpha1.AgentHealthyCondition, v1alpha1.ReadyCondition} {
		if c := meta.FindStatusCondition(status.Conditions, conditionType); c != nil {
			return c.Reason + ": " + c.Message
		}
	}
	return "the pass gave no verdict"
}

// verdictDrafts are the verdict for programs and for people, and the history of repairs. content is the verdict's.
func verdictDrafts(verdict v1alpha1.RancherImport, content map[string]any) ([]draft, error) {
	var tree strings.Builder
	err := show.NewPrinter(&tree, "remora").Verdicts(show.Tree, []v1alpha1.RancherImport{verdict})
	repairs, _, _ := unstructured.NestedSlice(content, "status", "repairs")
	return []draft{
		{path: []string{"verdict.yaml"}, documents: []any{content}},
		{path: []string{"findings.txt"}, text: tree.String()},
		{path: []string{"repairs.yaml"}, documents: repairs},
	}, err
}
