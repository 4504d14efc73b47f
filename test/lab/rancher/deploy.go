package rancher

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

const tokenHashAnnotation = "io.cattle.agent.registration-token-hash"

var errNoChild = errors.New("the Rancher cluster has no child attached")

// secondPhase redeploys the agent if one of Rancher's triggers holds. A damaged child is not among them.
func (c *Cluster) secondPhase(ctx context.Context, server state, object *ClusterObject, agents []tunnel) error {
	if c.Token(SystemToken) == "" {
		return c.putToken(ctx, SystemToken, tokenValue{current: newToken()})
	}
	in := c.input(server.version, object, c.Token(SystemToken), true)
	want := in.Record()
	annotations := map[string]string{}
	if object.Annotations[ForceDeployAnnotation] == "true" {
		annotations[ForceDeployAnnotation] = "false"
	}
	if hash := tokenHash(in.Token); server.version.TokensInSecrets() && object.Annotations[tokenHashAnnotation] != hash {
		annotations[tokenHashAnnotation] = hash
	}
	// Rancher reads the child's image once after it starts.
	imageDiffers := c.boot != server.boot && !slices.ContainsFunc(agents, func(a tunnel) bool { return a.Image == want.AgentImage })
	if object.Status.Is("AgentDeployed") && len(annotations) == 0 && !imageDiffers &&
		want.Same(object.Status.Deployed) && slices.Equal(c.pullSecrets, in.PullSecrets) {
		c.boot = server.boot
		return nil
	}

	if err := c.deploy(ctx, in); err != nil {
		failed := object.Status.With(Condition{Type: "AgentDeployed", Status: "False", Reason: "Error", Message: err.Error()})
		if !slices.Equal(failed.Conditions, object.Status.Conditions) {
			return errors.Join(err, c.putStatus(ctx, failed))
		}
		return err
	}
	c.boot, c.pullSecrets = server.boot, in.PullSecrets
	c.deploys++
	if len(annotations) > 0 {
		if err := c.Annotate(ctx, annotations); err != nil {
			return err
		}
	}
	status := object.Status.With(Condition{Type: "AgentDeployed", Status: "True"})
	status.Deployed = want
	return c.putStatus(ctx, status)
}

func tokenHash(token string) string { return fmt.Sprintf("%.5x", sha256.Sum256([]byte(token))) }

func (c *Cluster) deploy(ctx context.Context, in input) error {
	if c.deployError != "" {
		return errors.New(c.deployError)
	}
	if err := c.child.each(ctx, in, apply); err != nil || c.deploys > 0 || c.rancher.startup == 0 {
		return err
	}
	// Rancher takes the first Kubernetes version that it sees for an upgrade (clusterstats/statsaggregator.go).
	restart := []byte(`{"spec":{"template":{"metadata":{"annotations":{"agent.cluster.cattle.io/upgraded-v1.22":"true"}}}}}`)
	_, err := c.child.core.AppsV1().Deployments(AgentNamespace).Patch(ctx, AgentName, types.MergePatchType, restart, metav1.PatchOptions{})
	return err
}

// CreateObjects does what Turtles does: it creates each object of the import manifest
// that the child lacks, with Turtles' token. The agent then has no features.
func (c *Cluster) CreateObjects(ctx context.Context) error {
	return c.importWith(ctx, func(ctx context.Context, resource dynamic.ResourceInterface, object *unstructured.Unstructured) error {
		_, err := resource.Create(ctx, object, metav1.CreateOptions{FieldManager: "turtles"})
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	})
}

// ApplyImportManifest is a person's kubectl apply of the import manifest. It takes the features off a healthy agent.
func (c *Cluster) ApplyImportManifest(ctx context.Context) error { return c.importWith(ctx, apply) }

func (c *Cluster) importWith(ctx context.Context, write writer) error {
	child, err := c.attached()
	if err != nil {
		return err
	}
	return child.each(ctx, c.importInput(c.Token(c.ID)), write)
}

func (c *Cluster) attached() (attached *child, err error) {
	if c.locked(func() { attached = c.child }); attached == nil {
		return nil, errNoChild
	}
	return attached, nil
}

type writer func(context.Context, dynamic.ResourceInterface, *unstructured.Unstructured) error

func (c *child) each(ctx context.Context, in input, write writer) error {
	if c.direct != nil {
		return c.putDirect(in)
	}
	manifest, err := in.render()
	if err != nil {
		return err
	}
	return writeAll(ctx, c.api, manifest, write)
}

// Apply is `kubectl apply` of an agent's manifest, from any Rancher.
func Apply(ctx context.Context, child *rest.Config, manifest []byte) error {
	api, err := dynamic.NewForConfig(child)
	if err != nil {
		return err
	}
	return writeAll(ctx, api, manifest, apply)
}

func writeAll(ctx context.Context, api dynamic.Interface, manifest []byte, write writer) error {
	objects, err := Parse(manifest)
	if err != nil {
		return err
	}
	for _, object := range objects {
		// The manifest gives one ClusterRoleBinding a namespace.
		if strings.HasPrefix(object.GetKind(), "Cluster") {
			object.SetNamespace("")
		}
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		if err := write(ctx, api.Resource(resource).Namespace(object.GetNamespace()), object); err != nil {
			return fmt.Errorf("writing %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// apply is kubectl's client-side apply: a three-way merge that keeps what it never set.
func apply(ctx context.Context, resource dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	const manager = "kubectl-client-side-apply"
	applied, err := json.Marshal(object)
	if err != nil {
		return err
	}
	if err := unstructured.SetNestedField(object.Object, string(applied), "metadata", "annotations",
		corev1.LastAppliedConfigAnnotation); err != nil {
		return err
	}
	live, err := resource.Get(ctx, object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = resource.Create(ctx, object, metav1.CreateOptions{FieldManager: manager})
		return err
	} else if err != nil {
		return err
	}
	patch, err := threeWayPatch(object, live)
	if err != nil || string(patch) == "{}" {
		return err
	}
	_, err = resource.Patch(ctx, object.GetName(), types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: manager})
	return err
}

func threeWayPatch(object, live *unstructured.Unstructured) ([]byte, error) {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	mergeKeys, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	modified, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	current, err := json.Marshal(live)
	if err != nil {
		return nil, err
	}
	original := cmp.Or(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation], "{}")
	return strategicpatch.CreateThreeWayMergePatch([]byte(original), modified, current, mergeKeys, true)
}
