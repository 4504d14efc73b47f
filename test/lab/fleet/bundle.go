package fleet

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/lab/tools"
	"github.com/remora/remora/test/upstream"
)

// bundle is the agent's own, whose chart holds its workload.
type bundle struct {
	helm, chart, kubeconfig string
	// tried is the state of the BundleDeployment at the last try. The real agent's back-off is
	// longer than any test, so only a change to that state or a new pod brings another.
	tried string
	err   error
}

func (f *Fleet) bundleName() string { return upstream.FleetBundleName(f.Key.Name) }

func (f *Fleet) bundleNamespace() string {
	return "cluster-" + f.Key.Namespace + "-" + f.cluster.Rancher.ID
}

// Bundle returns an empty BundleDeployment with the name of the agent's own.
func (f *Fleet) Bundle() *unstructured.Unstructured {
	return object("BundleDeployment", f.bundleNamespace(), f.bundleName())
}

// CreateBundle creates the agent's own BundleDeployment, as Start does with Options.Helm.
func (f *Fleet) CreateBundle(ctx context.Context) error {
	deployment := f.Bundle()
	deployment.SetLabels(upstream.FleetBundleLabels(f.Key.Namespace, f.Key.Name))
	deployment.Object["spec"] = map[string]any{"deploymentID": "s-first"}
	return f.lab.Client.Create(ctx, deployment)
}

func (f *Fleet) createChart(ctx context.Context) (err error) {
	b, server := &f.bundle, f.cluster.Child.Server
	if b.helm, err = tools.Find(ctx, "helm", "kubernetes-helm"); err != nil {
		return err
	}
	if b.kubeconfig, err = server.KubeconfigFile(server.Config); err != nil {
		return err
	}
	workload, err := json.Marshal(f.Workload())
	b.chart = filepath.Join(server.Dir, "chart-"+rand.String(6))
	return errors.Join(err, os.CopyFS(b.chart, fstest.MapFS{
		"Chart.yaml":           {Data: []byte("apiVersion: v2\nname: fleet-agent\nversion: 0.0.0\n")},
		"templates/agent.yaml": {Data: workload},
	}))
}

func (f *Fleet) deployBundle(ctx context.Context) error {
	deployment := f.Bundle()
	if err := f.lab.Client.Get(ctx, client.ObjectKeyFromObject(deployment), deployment); err != nil {
		return err
	}
	state := fmt.Sprint(deployment.GetGeneration(), deployment.GetAnnotations())
	if state == f.bundle.tried {
		return nil
	}
	f.bundle.tried = state

	wanted, _, _ := unstructured.NestedString(deployment.Object, "spec", "deploymentID")
	applied, _, _ := unstructured.NestedString(deployment.Object, "status", "appliedDeploymentID")
	release, _, _ := unstructured.NestedString(deployment.Object, "status", "release")
	before, err := f.history(ctx)
	revision, _ := strconv.Atoi(release[strings.LastIndex(release, ":")+1:])
	if _, kept := before[revision]; err != nil || wanted == applied && (release == "" || kept) {
		return err
	}
	f.bundle.err = f.installOrUpgrade(ctx)
	history, err := f.history(ctx)
	status := map[string]any{"conditions": []map[string]string{{"type": "Deployed", "status": "False", "message": fmt.Sprint(f.bundle.err)}}}
	if err == nil && f.bundle.err == nil {
		status = map[string]any{
			"conditions": []map[string]string{{"type": "Deployed", "status": "True"}}, "appliedDeploymentID": wanted,
			"release": fmt.Sprintf("%s/%s:%d", f.Namespace, f.Release, slices.Max(slices.Collect(maps.Keys(history)))),
		}
	}
	patch, err := json.Marshal(status)
	return errors.Join(err, f.lab.Client.Status().Patch(ctx, deployment, merge(`{"status":%s}`, patch)))
}

// installOrUpgrade makes Fleet's choice between the two, and its one rollback.
func (f *Fleet) installOrUpgrade(ctx context.Context) error {
	history, err := f.history(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(slices.Collect(maps.Values(history)), "deployed") {
		return f.Helm(ctx, "install", f.Release, f.bundle.chart, "--replace", "--take-ownership")
	}
	upgrade := []string{"upgrade", f.Release, f.bundle.chart, "--history-max=2", "--take-ownership"}
	if err = f.Helm(ctx, upgrade...); err == nil || !strings.Contains(err.Error(), "another operation") {
		return err
	}
	if err := f.Helm(ctx, "rollback", f.Release); err != nil {
		return err
	}
	return f.Helm(ctx, upgrade...)
}

// Helm runs the real program in the agent's namespace.
func (f *Fleet) Helm(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, f.bundle.helm,
		slices.Concat(args, []string{"--namespace", f.Namespace, "--kubeconfig", f.bundle.kubeconfig})...)
	cmd.Env = []string{"HOME=" + f.cluster.Child.Server.Dir}
	_, err := tools.Output(cmd)
	return err
}

// HelmError is what Helm said to the agent's last try, or nil.
func (f *Fleet) HelmError() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.bundle.err
}

// History maps the numbers of a release's revisions to their status.
type History map[int]string

func (f *Fleet) revisions(ctx context.Context) ([]corev1.Secret, error) {
	var secrets corev1.SecretList
	err := f.cluster.Child.Client.List(ctx, &secrets, client.InNamespace(f.Namespace),
		client.MatchingLabels{"owner": "helm", "name": f.Release})
	return secrets.Items, err
}

func (f *Fleet) history(ctx context.Context) (History, error) {
	secrets, err := f.revisions(ctx)
	history := History{}
	for _, secret := range secrets {
		number, _ := strconv.Atoi(secret.Labels["version"])
		history[number] = secret.Labels["status"]
	}
	return history, err
}

// Interrupt leaves the release with that history, as an upgrade that was cut short does, and has
// the agent try a new version of its bundle once. Each revision is made from one that Helm wrote.
func (f *Fleet) Interrupt(ctx context.Context, history History) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	child := f.cluster.Child.Client
	old, err := f.revisions(ctx)
	if err != nil || len(old) == 0 {
		return errors.Join(err, errors.New("there is no revision to start from"))
	}
	for i := range old {
		err = errors.Join(err, child.Delete(ctx, &old[i]))
	}
	for number := range history {
		secret := upstream.HelmRevision(f.Namespace, f.Release, number, history[number])
		secret.Labels["modifiedAt"] = "1700000000"
		body, bodyErr := revise(old[0].Data["release"], number, history[number])
		secret.Data = map[string][]byte{"release": body}
		err = errors.Join(err, bodyErr, child.Create(ctx, secret))
	}
	return errors.Join(err, f.lab.Client.Patch(ctx, f.Bundle(), merge(`{"spec":{"deploymentID":"s-%s"}}`, rand.String(8))),
		f.deployBundle(ctx))
}

// revise changes a stored release, which is JSON, gzipped, in base64.
func revise(stored []byte, number int, status string) ([]byte, error) {
	zipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(stored)))
	if err != nil {
		return nil, err
	}
	var release map[string]any
	if err := json.NewDecoder(zipped).Decode(&release); err != nil {
		return nil, err
	}
	release["version"] = number
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	err = errors.Join(unstructured.SetNestedField(release, status, "info", "status"), json.NewEncoder(zip).Encode(release), zip.Close())
	return base64.StdEncoding.AppendEncode(nil, out.Bytes()), err
}
