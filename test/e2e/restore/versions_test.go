package restore

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/lab/rancher"
)

// Releases up to 2.12 keep their tokens inline, and later ones in Secrets.
func TestEveryRancherVersion(t *testing.T) {
	t.Parallel()
	var upstream string
	t.Run("with Rancher's own manifests in place of the stand-in's", func(t *testing.T) { upstream = labtest.Upstream(t, "manifests") })

	for _, version := range rancher.Versions {
		t.Run(string(version), func(t *testing.T) {
			var options lab.ClusterOptions
			if upstream != "" {
				file := filepath.Join(upstream, string(version))
				options.Rancher.Manifest = rancher.ManifestOptions{ImportFile: file + "-import.yaml", DeployedFile: file + "-deployed.yaml"}
			}
			s := labtest.Own(t, lab.Options{Rancher: rancher.Options{Version: version}})
			x := about(t, s, s.AddCluster(options))
			x.stallFirstImport()
			x.start("--import-grace=0s")
			var written string

			x.step("a featureless agent connects after one patch", func(x *subject) {
				x.Eventually(x.Rancher.Connected).Should(BeTrue())
				x.Expect(x.writes()).To(ConsistOf(patchAgent))
				written = lab.Env(x.agent(), features)
				x.mark()
			})
			x.step("the agent that Rancher deploys has the same features and gets no write", func(x *subject) {
				x.Rancher.HoldDeploys(false)
				x.Expect(x.repairs().AgentVersion).To(HavePrefix(strings.TrimSuffix(string(version), "-head")))
				x.Expect(lab.Env(x.agent(), features)).To(Equal(written))
			})
			x.step("invalid features are corrected", func(x *subject) {
				x.edit(lab.SetEnv(features, written+",no-such-feature=true"))
				x.repairs(patchAgent)
				x.Expect(lab.Env(x.agent(), features)).To(Equal(written))
			})
			x.step("a deleted namespace is restored with the system token", func(x *subject) {
				x.atOnce(x.wipe)
				x.repairs(restoreNamespace...)
				x.Expect(lab.Env(x.agent(), features)).To(Equal(written))
				x.Expect(string(x.credentials().Data["token"])).To(Equal(x.Rancher.Token(rancher.SystemToken)))
			})
		})
	}
}

func TestRanchersGoldenManifestsAreRestored(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(labtest.Upstream(t, "golden"), "*.yaml"))
	x := watched(t)
	x.Expect(files, err).NotTo(BeEmpty())
	x.Rancher.HoldDeploys(true)

	for _, file := range files {
		x.step(filepath.Base(file), func(x *subject) {
			x.Rancher.SetManifestOptions(rancher.ManifestOptions{ImportFile: file})
			x.mark()
			x.atOnce(x.wipe)
			if strings.Contains(file, "pre-bootstrap") {
				// Its Deployment is not the agent. Only clusters that Rancher provisions get it.
				x.finds("ManifestUnavailable", says("does not belong in an import manifest"))
				x.Expect(x.childWrites()).To(BeEmpty())
				return
			}
			x.expectManifestRestored()
		})
	}
}

func TestPullSecretsADisruptionBudgetAndAnInitContainerAreRestored(t *testing.T) {
	s := shared(t)
	x := about(t, s, s.Import(lab.ClusterOptions{Rancher: rancher.ClusterOptions{
		Manifest: rancher.ManifestOptions{PullSecrets: []string{"registry-a", "registry-b"}, InitContainer: true},
		Spec: rancher.ClusterSpec{Customization: &rancher.Customization{
			Scheduling: &rancher.Scheduling{DisruptionBudget: &rancher.DisruptionBudget{MinAvailable: "1"}},
		}},
	}}))
	x.wipe()
	x.start()

	writes := x.expectManifestRestored()
	x.Expect(writes).To(ContainElements("create secrets/registry-a", "create secrets/registry-b", HavePrefix("create poddisruptionbudgets/")))
	x.Expect(x.agent().Spec.Template.Spec).To(And(HaveField("InitContainers", HaveLen(1)), HaveField("ImagePullSecrets", HaveLen(2))))
	x.repairs(writes...)
}

// expectManifestRestored waits for one create of the namespace and of each object that the import manifest puts in it.
func (x *subject) expectManifestRestored() (writes []string) {
	x.t.Helper()
	manifest, err := x.Rancher.ImportManifest()
	x.must(err)
	objects, err := rancher.Parse(manifest)
	x.must(err)
	for _, obj := range objects {
		if resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind()); !strings.HasPrefix(obj.GetKind(), "Cluster") {
			writes = append(writes, describe(kube.Request{Verb: "create", Resource: resource.Resource, Name: obj.GetName()}))
		}
	}
	x.Eventually(x.Child.Agent).WithArguments(x.ctx).ShouldNot(BeNil())
	x.pass()
	x.Expect(x.childWrites()).To(ConsistOf(writes))
	x.Expect(lab.Env(x.agent(), features)).To(Equal(generic215))
	return writes
}
