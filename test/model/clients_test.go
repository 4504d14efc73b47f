package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/target"
	"github.com/remora/remora/remote"
	"github.com/remora/remora/test/upstream"
)

var cachedKinds = func() map[reflect.Type]management.Kind {
	kinds := map[reflect.Type]management.Kind{}
	for _, kind := range append(management.Kinds(capi.V1Beta2), management.Records) {
		kinds[reflect.TypeOf(kind.Object)] = kind
	}
	return kinds
}()

// managementClients has a cache that lags, and that trims and indexes as the real cache does.
func (p *process) managementClients() target.Management {
	return target.Management{
		Cache: p.w.client(p.cache, nil, cachedKinds), Live: p.w.client(p.w.management, nil, nil),
		SecretVersion: func(key client.ObjectKey) (string, bool) {
			return get[corev1.Secret](p.cache, key.Namespace, key.Name).ResourceVersion, true
		},
	}
}

// failedRead fails every eighth read of a pass, for as long as that spell lasts. A cache has no reads that fail.
func (w *world) failedRead(ctx context.Context, cached bool, what ...any) error {
	this, inPass := ctx.Value(passKey{}).(*pass)
	if inPass && !cached && w.readsFail.Load() > 0 && w.jitter(8, this.name, what, time.Now().UnixNano()) == 0 {
		return apierrors.NewServiceUnavailable("try again")
	}
	return ctx.Err()
}

// client reads at once. Its writes take time, and go through send.
func (w *world) client(s *store, ch *child, kinds map[reflect.Type]management.Kind) client.Client {
	trim := func(obj client.Object) {
		if trim := kinds[reflect.TypeOf(obj)].Trim; trim != nil {
			trim(obj)
		}
	}
	send := func(ctx context.Context, verb v1alpha1.Verb, obj client.Object, dryRun bool, write func() error) error {
		return w.send(ctx, &request{pass: passOf(ctx), to: s, child: ch, verb: verb, object: obj, dryRun: dryRun}, write)
	}
	return interceptor.NewClient(s.fake, interceptor.Funcs{
		Get: func(ctx context.Context, _ client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			if _, ok := obj.(*coordinationv1.Lease); ok {
				w.mu.Lock()
				w.renewLease()
				w.mu.Unlock()
			}
			if err := w.failedRead(ctx, kinds != nil, key, kindOf(obj)); err != nil {
				return err
			}
			if err := s.read(key, obj); err != nil {
				return err
			}
			trim(obj)
			return nil
		},
		List: func(ctx context.Context, _ client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			o := (&client.ListOptions{}).ApplyOptions(opts)
			var items []runtime.Object
			for _, obj := range s.all(o.Namespace, list) {
				if trim(obj); selected(o, obj, kinds[reflect.TypeOf(obj)].Indexes) {
					items = append(items, obj)
				}
			}
			return cmp.Or(w.failedRead(ctx, kinds != nil, kindOf(list)), meta.SetList(list, items))
		},
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			dryRun := (&client.CreateOptions{}).ApplyOptions(opts).DryRun != nil
			return send(ctx, v1alpha1.Create, obj, dryRun, func() error { return c.Create(ctx, obj, opts...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			dryRun := (&client.PatchOptions{}).ApplyOptions(opts).DryRun != nil
			return send(ctx, v1alpha1.Patch, obj, dryRun, func() error {
				existed, err := s.has(obj), c.Patch(ctx, obj, patch, opts...)
				if existed && !s.has(obj) {
					return nil // The fake answers NotFound to the patch that removes the last finalizer.
				}
				return err
			})
		},
		Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
			dryRun := (&client.DeleteOptions{}).ApplyOptions(opts).DryRun != nil
			return send(ctx, v1alpha1.Delete, obj, dryRun, func() error { return c.Delete(ctx, obj, opts...) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, obj client.Object, _ ...client.SubResourceUpdateOption) error {
			// One trip through JSON loses what the API loses. The fake's own status update makes four.
			data, err := json.Marshal(obj)
			reflect.ValueOf(obj).Elem().SetZero()
			utilruntime.Must(errors.Join(err, json.Unmarshal(data, obj)))
			return send(ctx, "update", obj, false, func() error { return c.Update(ctx, obj) })
		},
	})
}

// selected passes over a field without an index, since the world has no failed pods and only Opaque Secrets.
func selected(o *client.ListOptions, obj client.Object, indexes map[string]client.IndexerFunc) bool {
	if o.FieldSelector != nil {
		for _, field := range o.FieldSelector.Requirements() {
			if index := indexes[field.Field]; index != nil && !slices.Contains(index(obj), field.Value) {
				return false
			}
		}
	}
	return o.LabelSelector == nil || o.LabelSelector.Matches(labels.Set(obj.GetLabels()))
}

// connection is a target.Child.
type connection struct {
	client.Client
	pass    *pass
	child   *child
	version string
}

// Connect implements target.Children.
func (p *process) Connect(ctx context.Context, key client.ObjectKey, _ remote.Source) (target.Child, error) {
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	this := passOf(ctx)
	ch := this.cluster.leadsTo()
	this.look = this.cluster.look()
	return connection{
		p.w.client(ch.store, ch, nil), this, ch, get[corev1.Secret](p.w.management, tenant, key.Name+"-kubeconfig").ResourceVersion,
	}, nil
}

func (*process) Drop(client.ObjectKey) {}

func (c connection) Watch(objects ...client.Object) error {
	p, watched := c.pass.process, watch{child: c.child}
	for _, obj := range objects {
		watched.objects = append(watched.objects, ref(obj))
	}
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	p.watches[c.pass.cluster] = watched
	return nil
}

func (connection) NamespacedKinds() ([]schema.GroupVersionKind, error) {
	return []schema.GroupVersionKind{kindOf(&corev1.ConfigMap{})}, nil
}

func (connection) Log(_ context.Context, pod *corev1.Pod, _ string, _ bool) (string, error) {
	if slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Waiting != nil }) {
		return upstream.OutageLog(serverURL), nil
	}
	return "", nil
}

func (connection) Probe(context.Context, string, string, string) error { return nil }
func (connection) SeenGone(client.Object) bool                         { return false }
func (c connection) Prove(caPEM []byte) bool                           { return string(caPEM) == c.child.ca }
func (connection) Skew() time.Duration                                 { return 0 }
func (connection) Failed(err error) error                              { return err }
func (connection) Secret() string                                      { return "" }
func (c connection) KubeconfigVersion() string                         { return c.version }

// web is an observe.Web.
type web struct{ w *world }

var errRancherDown = errors.New("the server answers 503")

var parsedManifest = memo(func(token string) *rancher.Manifest {
	text, err := importManifest(token).Text()
	utilruntime.Must(err)
	m, err := rancher.ParseManifest(text, rancher.Server{URL: serverURL}, token)
	utilruntime.Must(err)
	return m
})

func (web web) Manifest(ctx context.Context, _ rancher.Server, _, token string, _ time.Duration) (*rancher.Manifest, error) {
	w, this := web.w, passOf(ctx)
	time.Sleep(w.jitter(time.Second, this.name))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.downloads++
	valid := this.cluster.accepts(token)
	if e := w.downloading; e != nil {
		w.downloading = nil
		this.cluster.suffer(*e)
	}
	if w.rancherDown > 0 || !valid {
		return nil, errRancherDown
	}
	return parsedManifest(token), nil
}

func (web) LikeAnAgent() bool { return true }

func (web) Addresses(context.Context, rancher.Server) []netip.Addr { return nil }

func (web web) PingSince(context.Context, rancher.Server, time.Time) error {
	web.w.mu.Lock()
	defer web.w.mu.Unlock()
	if web.w.pings++; web.w.rancherDown > 0 {
		return errRancherDown
	}
	return nil
}
