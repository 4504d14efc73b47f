package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/rancher"
	"github.com/remora/remora/test/upstream"
)

// AutoImportLabel selects a Cluster, or every Cluster of a namespace, for import.
const AutoImportLabel = upstream.AutoImportLabel

// Selection says where AutoImportLabel goes.
type Selection int

// The places for the label.
const (
	LabelOnCluster Selection = iota
	LabelOnNamespace
	NotSelected
)

// ClusterOptions describe a cluster. The zero value is one as Turtles imports it today, with a real child.
type ClusterOptions struct {
	// Namespace, which is created if need be, and Name are random by default.
	Namespace, Name     string
	Labels, Annotations map[string]string
	Selection           Selection
	// ControlPlaneNotReady holds until SetControlPlaneReady.
	ControlPlaneNotReady bool
	// BearerToken gives Remora a token for a real child, in place of a client certificate. See RotateToken.
	BearerToken bool
	// Child defaults to Lab.NewChild. With NoChild there is neither a child nor a kubeconfig Secret.
	Child   *Child
	NoChild bool

	Link    Link
	Rancher rancher.ClusterOptions
}

// Cluster is a Cluster API cluster, its child and its Rancher cluster.
type Cluster struct {
	Namespace, Name string
	Child           *Child
	// Rancher is nil with NoLink, until Link.
	Rancher *rancher.Cluster
	// Token is the bearer token in the kubeconfig Secret, if it has one.
	Token string

	lab    *Lab
	uid    types.UID
	byHand bool
}

// Import makes a healthy cluster: AddCluster, Turtles' first import and Rancher's second phase.
func (l *Lab) Import(ctx context.Context, options ClusterOptions) (*Cluster, error) {
	if options.Link == NoLink || options.NoChild {
		return nil, errors.New("an import needs a link and a child: use AddCluster")
	}
	c, err := l.AddCluster(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := c.Rancher.CreateObjects(ctx); err != nil {
		return nil, fmt.Errorf("importing %s: %w", c.Key(), err)
	}
	return c, c.WaitHealthy(ctx)
}

// AddCluster creates a Cluster, its kubeconfig Secret and its Rancher cluster. The child has no agent yet.
func (l *Lab) AddCluster(ctx context.Context, options ClusterOptions) (*Cluster, error) {
	c := &Cluster{
		Namespace: cmp.Or(options.Namespace, "ns-"+rand.String(5)), Name: cmp.Or(options.Name, "cluster-"+rand.String(5)),
		Child: options.Child, lab: l,
	}
	if err := c.create(ctx, options); err != nil {
		return nil, fmt.Errorf("adding cluster %s: %w", c.Key(), err)
	}
	return c, nil
}

func (c *Cluster) create(ctx context.Context, options ClusterOptions) (err error) {
	if c.Child == nil && !options.NoChild {
		if c.Child, err = c.lab.NewChild(ctx); err != nil {
			return err
		}
	}
	if c.byHand = options.Link == ByHand; c.byHand {
		if err := c.Link(ctx, ByHand, options.Rancher); err != nil {
			return err
		}
		c.Namespace, c.Name = c.Rancher.ID, c.Rancher.ID
		return nil
	}
	if err := c.lab.EnsureNamespace(ctx, c.Namespace); err != nil {
		return err
	}
	labels := map[string]string{}
	switch options.Selection {
	case LabelOnCluster:
		labels[AutoImportLabel] = "true"
	case LabelOnNamespace:
		patch := fmt.Sprintf(`{"metadata":{"labels":{%q:"true"}}}`, AutoImportLabel)
		err = c.lab.Client.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}}, mergePatch(patch))
	case NotSelected:
	}
	if err != nil {
		return err
	}
	maps.Copy(labels, options.Labels)

	cluster := c.Object()
	cluster.SetLabels(labels)
	cluster.SetAnnotations(options.Annotations)
	cluster.Object["spec"] = map[string]any{"paused": false} // A spec must not be empty.
	if err := c.lab.Client.Create(ctx, cluster); err != nil {
		return err
	}
	c.uid = cluster.GetUID()
	if options.BearerToken {
		_, err = c.RotateToken(ctx)
	} else if c.Child != nil {
		err = c.SetKubeconfig(ctx, c.Child.Kubeconfig)
	}
	if err := errors.Join(err, c.SetControlPlaneReady(ctx, !options.ControlPlaneNotReady)); err != nil {
		return err
	}
	return c.Link(ctx, options.Link, options.Rancher)
}

// EnsureNamespace creates a management namespace unless it exists.
func (l *Lab) EnsureNamespace(ctx context.Context, name string) error {
	return client.IgnoreAlreadyExists(l.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// Key names the Cluster, and so its RancherImport.
func (c *Cluster) Key() client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: c.Name}
}

// Object returns an empty Cluster with the name and the lab's API version, to get, patch or delete.
func (c *Cluster) Object() *unstructured.Unstructured {
	if c.byHand {
		return access(c.Name)
	}
	kind := clusterv1.GroupVersion.WithKind("Cluster")
	if c.lab.options.V1Beta1Only {
		kind.Version = "v1beta1"
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(c.Namespace)
	object.SetName(c.Name)
	return object
}

// Patch applies a JSON merge patch to the Cluster, such as `{"spec":{"paused":true}}`.
func (c *Cluster) Patch(ctx context.Context, patch string) error {
	return c.lab.Client.Patch(ctx, c.Object(), mergePatch(patch))
}

// Annotate sets an annotation of the Cluster.
func (c *Cluster) Annotate(ctx context.Context, key, value string) error {
	return c.Patch(ctx, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value))
}

// SetControlPlaneReady writes the status as Cluster API would.
func (c *Cluster) SetControlPlaneReady(ctx context.Context, ready bool) error {
	status := map[bool]string{true: "True", false: "False"}[ready]
	condition := func(kind string) string {
		return fmt.Sprintf(`{"type":%q,"status":%q,"reason":"Lab","message":"Set by the lab","lastTransitionTime":%q}`,
			kind, status, time.Now().UTC().Format(time.RFC3339))
	}
	fields := fmt.Sprintf(`"initialization":{"infrastructureProvisioned":true,"controlPlaneInitialized":%t},"conditions":[%s,%s]`,
		ready, condition("ControlPlaneAvailable"), condition("ControlPlaneInitialized"))
	if c.lab.options.V1Beta1Only {
		fields = fmt.Sprintf(`"infrastructureReady":true,"controlPlaneReady":%t,"conditions":[%s,%s]`,
			ready, condition("ControlPlaneReady"), condition("ControlPlaneInitialized"))
	}
	return c.lab.Client.Status().Patch(ctx, c.Object(), mergePatch(`{"status":{"phase":"Provisioned",`+fields+`}}`))
}

// KubeconfigSecret returns an empty Secret with the name of the Cluster's kubeconfig, to get or delete.
func (c *Cluster) KubeconfigSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Name + "-kubeconfig"}}
}

// SetKubeconfig creates or replaces the kubeconfig Secret.
func (c *Cluster) SetKubeconfig(ctx context.Context, kubeconfig []byte) error {
	secret := c.KubeconfigSecret()
	_, err := controllerutil.CreateOrUpdate(ctx, c.lab.Client, secret, func() error {
		secret.Labels = map[string]string{clusterv1.ClusterNameLabel: c.Name}
		secret.Type, secret.Data = clusterv1.ClusterSecretType, map[string][]byte{"value": kubeconfig}
		return nil
	})
	return err
}

// RotateToken puts a new bearer token into the kubeconfig Secret.
// It returns the old one, which works until Child.Server.RevokeToken.
func (c *Cluster) RotateToken(ctx context.Context) (old string, err error) {
	if c.Child == nil || c.Child.Server == nil {
		return "", errors.New("the lab issues tokens only for a real child: use SetKubeconfig")
	}
	config := c.Child.Server.TokenConfig(RemoraUser, kube.Masters)
	old, c.Token = c.Token, config.BearerToken
	return old, c.SetKubeconfig(ctx, kube.Kubeconfig(config))
}

// Rebuild puts another child behind the same Cluster and Rancher cluster. The old one is left running.
func (c *Cluster) Rebuild(ctx context.Context, child *Child) error {
	c.Child, c.Token = child, ""
	if c.Rancher != nil {
		if err := c.Rancher.Attach(child.Config, child.Kubelet); err != nil {
			return err
		}
	}
	return c.SetKubeconfig(ctx, child.Kubeconfig)
}

// Delete removes the Cluster, its Secret and its Rancher cluster, and releases the child.
func (c *Cluster) Delete(ctx context.Context) error {
	errs := []error{
		client.IgnoreNotFound(c.Patch(ctx, `{"metadata":{"finalizers":null}}`)),
		client.IgnoreNotFound(c.lab.Client.Delete(ctx, c.Object())),
		client.IgnoreNotFound(c.lab.Client.Delete(ctx, c.KubeconfigSecret())),
	}
	if c.Rancher != nil {
		errs = append(errs, c.Rancher.Delete(ctx))
	}
	if c.Child != nil {
		c.Child.Release()
	}
	return errors.Join(errs...)
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}
