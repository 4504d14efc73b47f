package bundle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/remora/remora/internal/fault"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/redact"
	"github.com/remora/remora/internal/trace"
	"github.com/remora/remora/remote"
)

// The limits on what is kept of one cluster.
const (
	maxOfKind      = 250
	maxObjectBytes = 8 << 20
	maxGaps        = 100
)

const fleetAgent = "fleet-agent"

// recorder keeps what may be shown of the reads that it observes, and learns what may not.
type recorder struct {
	mu      sync.Mutex
	secrets *redact.Secrets
	// objects is by the side and kind that name their file, and then by their key.
	objects map[[2]string]map[string]map[string]any
	bytes   int
	reads   sets.Set[string]
	gaps    sets.Set[string]
	// referred is the child's Secrets and ConfigMaps that its workloads take variables or files from.
	referred sets.Set[reference]
	// fleetNamespace is where the pass looked for Fleet's agent, if it did.
	fleetNamespace string
}

// reference names a Secret or a ConfigMap.
type reference struct {
	client.ObjectKey
	secret bool
}

func newRecorder() *recorder {
	return &recorder{
		secrets: &redact.Secrets{}, objects: map[[2]string]map[string]map[string]any{},
		reads: sets.New[string](), gaps: sets.New[string](), referred: sets.New[reference](),
	}
}

// gap notes what is not in the bundle, and why.
func (r *recorder) gap(what, why string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addGap(what, why)
}

func (r *recorder) addGap(what, why string) {
	if len(r.gaps) >= maxGaps {
		what, why = "more", fmt.Sprintf("only %d are listed", maxGaps)
	}
	r.gaps.Insert(what + ": " + strings.Join(strings.Fields(why), " "))
}

func (r *recorder) observe(read trace.Read) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reads.Insert(fmt.Sprintf("%-10s  %s: %s", read.From, read.What, read.Outcome()))
	if read.From == trace.Child && read.Key.Name == fleetAgent {
		r.fleetNamespace = read.Key.Namespace
	}
	switch {
	case read.Absent():
	case read.Err != nil && read.From == trace.Rancher:
		r.addGap("Rancher's "+read.What, read.Outcome())
	case read.Err != nil:
		_, secret := read.Answer.(*corev1.Secret)
		if _, configMap := read.Answer.(*corev1.ConfigMap); secret || configMap && r.referred.Has(reference{ObjectKey: read.Key}) {
			r.secrets.Unknown("the values of " + read.What)
		}
		r.addGap(fmt.Sprintf("%s (%s)", read.What, read.From), fault.Describe(read.Err))
	case read.Answer != nil:
		r.keepAll(read)
	}
}

func (r *recorder) keepAll(read trace.Read) {
	scheme := management.Scheme
	if read.From == trace.Child {
		scheme = remote.Scheme
	}
	gvk, err := apiutil.GVKForObject(read.Answer, scheme)
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	// What else the management cluster is asked for is shared by all clusters, or is other clusters' too.
	if _, known := allowed[gvk.GroupKind().String()]; !known && read.From != trace.Child {
		return
	}
	if gvk.Kind == "Event" { // They have files of their own.
		return
	}
	if err == nil && meta.IsListType(read.Answer) {
		err = meta.EachListItem(read.Answer, func(item runtime.Object) error { return r.keep(read.From, gvk, item, true) })
	} else if err == nil {
		err = r.keep(read.From, gvk, read.Answer, false)
	}
	if err != nil {
		r.addGap(read.What, "it cannot be written as YAML")
	}
}

func (r *recorder) keep(from trace.Source, gvk schema.GroupVersionKind, item runtime.Object, listed bool) error {
	obj, ok := item.(client.Object)
	if !ok {
		return fmt.Errorf("%T is no object", item)
	}
	content, err := contentOf(obj)
	if err != nil {
		r.secrets.Unknown("an object that cannot be searched")
		return err
	}
	r.learn(from, obj, content, listed)
	side, kind := string(trace.Management), gvk.GroupKind().String()
	if from == trace.Child {
		side = string(trace.Child)
		r.noteReferences(obj.GetNamespace(), content)
	}

	content = shown(content, allowed[kind])
	content["apiVersion"], content["kind"] = gvk.ToAPIVersionAndKind()
	size := sizeOf(content)
	where, key := [2]string{side, kind}, client.ObjectKeyFromObject(obj).String()
	_, had := r.objects[where][key]
	_, partial := obj.(*metav1.PartialObjectMetadata)
	switch {
	case had && partial:
	case !had && len(r.objects[where]) >= maxOfKind:
		r.addGap(fmt.Sprintf("more of %s (%s)", kind, side), fmt.Sprintf("a bundle has at most %d of a kind for a cluster", maxOfKind))
	case r.bytes+size > maxObjectBytes:
		r.addGap(fmt.Sprintf("more of %s (%s)", kind, side),
			fmt.Sprintf("a bundle has at most %d MiB of objects for a cluster", maxObjectBytes>>20))
	default:
		if r.objects[where] == nil {
			r.objects[where] = map[string]map[string]any{}
		}
		r.objects[where][key] = content
		r.bytes += size
	}
	return nil
}

// contentOf leaves out the sets of managedFields. They have only names, are never shown, and are slow to convert.
func contentOf(obj client.Object) (map[string]any, error) {
	obj, _ = obj.DeepCopyObject().(client.Object)
	managed := obj.GetManagedFields()
	for i := range managed {
		managed[i].FieldsV1 = nil
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
}

// sizeOf is about the length of a value as JSON.
func sizeOf(value any) int {
	size := len(`"",`)
	switch value := value.(type) {
	case string:
		size += len(value)
	case []any:
		for _, item := range value {
			size += sizeOf(item)
		}
	case map[string]any:
		for name, field := range value {
			size += len(name) + len(`"":`) + sizeOf(field)
		}
	}
	return size
}

// learn takes all of what is an agent's, and of other Secrets and ConfigMaps only the credentials.
func (r *recorder) learn(from trace.Source, obj client.Object, content map[string]any, listed bool) {
	switch obj := obj.(type) {
	case *corev1.Secret:
		if listed {
			r.secrets.Credentials(obj)
			return
		}
		r.secrets.Secret(obj)
	case *corev1.ConfigMap:
		r.secrets.ConfigMap(obj)
		if from == trace.Child && r.referred.Has(reference{ObjectKey: client.ObjectKeyFromObject(obj)}) {
			for key, value := range obj.Data {
				r.secrets.Variable(key, value)
			}
		}
	}
	r.secrets.Content(content)
}

func (r *recorder) noteReferences(namespace string, content map[string]any) {
	redact.EachMap("", content["spec"], func(parent string, m map[string]any) {
		name, _ := m["name"].(string)
		secretName, _ := m["secretName"].(string)
		ref := reference{ObjectKey: client.ObjectKey{Namespace: namespace, Name: cmp.Or(secretName, name)}}
		ref.secret = secretName != "" || slices.Contains([]string{"secretKeyRef", "secretRef", "secret", "imagePullSecrets"}, parent)
		// Every pod mounts the cluster's CA.
		configMap := slices.Contains([]string{"configMapKeyRef", "configMapRef", "configMap"}, parent) && name != "kube-root-ca.crt"
		if ref.Name != "" && (ref.secret || configMap) {
			r.referred.Insert(ref)
		}
	})
}

// references returns fleetNamespace and, in order, referred.
func (r *recorder) references() (string, []reference) {
	r.mu.Lock()
	defer r.mu.Unlock()
	byName := func(a, b reference) int { return cmp.Compare(a.String(), b.String()) }
	return r.fleetNamespace, slices.SortedFunc(maps.Keys(r.referred), byName)
}

// withholdPodMessages takes out a container's last words, and those of the runtime that started the container.
func (r *recorder) withholdPodMessages() {
	for _, pod := range r.objects[[2]string{string(trace.Child), "Pod"}] {
		redact.EachMap("", pod["status"], func(_ string, m map[string]any) {
			if message, ok := m["message"].(string); ok {
				m["message"] = r.secrets.Quote(message)
			}
		})
	}
}

func (r *recorder) notRead() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return lines(sets.List(r.gaps))
}

// files redacts what was recorded, with the drafts that were gathered beside it.
func (r *recorder) files(more ...draft) ([]file, error) {
	drafts := append([]draft{{path: []string{"not-read.txt"}, text: r.notRead()}}, more...)
	r.mu.Lock()
	defer r.mu.Unlock()
	drafts = append(drafts, draft{path: []string{"reads.txt"}, text: lines(sets.List(r.reads))})
	for _, where := range slices.SortedFunc(maps.Keys(r.objects), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		d := draft{path: []string{where[0], strings.ToLower(where[1]) + ".yaml"}}
		for _, key := range slices.Sorted(maps.Keys(r.objects[where])) {
			d.documents = append(d.documents, r.objects[where][key])
		}
		drafts = append(drafts, d)
	}
	return redacted(r.secrets, drafts...)
}

func lines(all []string) string {
	if len(all) == 0 {
		return ""
	}
	return strings.Join(all, "\n") + "\n"
}
