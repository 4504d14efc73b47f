package lab_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/kubelet"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/lab/rancher"
)

// symptoms returns the status and log of each agent pod.
func symptoms(t *testing.T, c *lab.Cluster) func() (string, error) {
	t.Helper()
	return func() (text string, err error) {
		pods, err := c.Child.AgentPods(t.Context())
		for _, pod := range pods {
			log, _ := c.Child.Server.Clientset.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(t.Context())
			text += fmt.Sprintf("%s\n%s", pod.Status.String(), log)
		}
		return text, err
	}
}

func TestABadRolloutShowsItsCauseWhileTheOldPodStaysConnected(t *testing.T) {
	s := labtest.Shared(t)
	c := s.Import(lab.ClusterOptions{Link: lab.RancherProvisioned})
	healthy, err := c.Child.Agent(t.Context())
	s.Must(err)

	for name, tc := range map[string]struct {
		edit func(*appsv1.Deployment)
		want string
	}{
		"a wrong checksum ends the entrypoint": {lab.SetEnv("CATTLE_CA_CHECKSUM", "abc"), "does not match given --ca-checksum (abc)"},
		"strict TLS needs a CA":                {lab.SetEnv("CATTLE_CA_CHECKSUM", ""), "error finding root CA"},
		"partial features crash":               {lab.SetEnv("CATTLE_FEATURES", "multi-cluster-management-agent=true"), "jailer.sh"},
		"an invalid host does not resolve":     {lab.SetEnv("CATTLE_SERVER", "https://rancher.invalid"), "Could not resolve host"},
		"an invalid registry has no image": {
			func(d *appsv1.Deployment) { lab.AgentContainer(d).Image = "registry.invalid/agent" }, "ImagePullBackOff"},
		"no node fits the selector": {
			func(d *appsv1.Deployment) { d.Spec.Template.Spec.NodeSelector = map[string]string{"a": "b"} }, "node affinity/selector"},
		"a missing Secret is waited for": {
			func(d *appsv1.Deployment) { d.Spec.Template.Spec.Volumes[0].Secret.SecretName = "gone" }, "ContainerCreating"},
	} {
		t.Run(name, func(t *testing.T) {
			g, ctx := NewWithT(t), t.Context()
			g.Expect(c.Child.EditAgent(ctx, tc.edit)).To(Succeed())
			g.Eventually(symptoms(t, c)).Should(ContainSubstring(tc.want))
			g.Expect(c.Rancher.ConnectedPods()).To(HaveLen(1))
			g.Expect(c.Healthy(ctx)).NotTo(Succeed())

			g.Expect(c.Child.EditAgent(ctx, func(d *appsv1.Deployment) { d.Spec = *healthy.Spec.DeepCopy() })).To(Succeed())
			g.Expect(c.WaitHealthy(ctx)).To(Succeed())
		})
	}
}

func TestWhatDisconnectsARunningAgent(t *testing.T) {
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	c := s.Import(lab.ClusterOptions{})

	t.Log("A replaced ServiceAccount, until the pod is replaced too.")
	s.Must(c.Child.Server.Clientset.CoreV1().ServiceAccounts(rancher.AgentNamespace).Delete(ctx, "cattle", metav1.DeleteOptions{}))
	s.Must(c.Rancher.CreateObjects(ctx))
	g.Eventually(c.Rancher.Connected).Should(BeFalse())
	c.Child.Kubelet.Fail(rancher.AgentName, kubelet.CrashLoopBackOff("out of luck\n"))
	s.Must(c.Child.DeleteAgentPods(ctx))
	g.Eventually(symptoms(t, c)).Should(ContainSubstring("out of luck"))
	c.Child.Kubelet.Heal()
	s.Must(c.WaitHealthy(ctx))

	t.Log("One unknown feature.")
	s.Must(c.Child.EditAgent(ctx, lab.SetEnv("CATTLE_FEATURES", c.Rancher.DesiredFeatures()+",embedded-cluster-api=false")))
	g.Eventually(c.Rancher.Connected).Should(BeFalse())
	g.Expect(symptoms(t, c)()).To(ContainSubstring("failed to apply feature args"))
	s.Must(c.Child.EditAgent(ctx, lab.SetEnv("CATTLE_FEATURES", c.Rancher.DesiredFeatures())))
	s.Must(c.WaitHealthy(ctx))

	t.Log("An expired token, but only when it connects again.")
	c.Rancher.HoldDeploys(true)
	s.Must(c.Rancher.RotateToken(ctx, rancher.SystemToken))
	c.Rancher.DropConnections()
	g.Expect(c.Rancher.ConnectedPods()).To(HaveLen(1))
	s.Must(c.Rancher.EndGracePeriod(ctx, rancher.SystemToken))
	g.Expect(c.Rancher.ConnectedPods()).To(HaveLen(1))
	c.Rancher.DropConnections()
	g.Eventually(c.Rancher.Connected).Should(BeFalse())
}

func TestUpgradeRotationOutageAndRestore(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	s := labtest.Own(t, lab.Options{Rancher: rancher.Options{Version: "v2.12.12"}})
	c := s.Import(lab.ClusterOptions{})
	backup := s.Rancher.Backup()

	s.Must(s.Rancher.Upgrade(ctx, "v2.16-head"))
	g.Eventually(c.Rancher.Object).Should(HaveField("Status.AgentImage", "rancher/rancher-agent:v2.16-head"))
	s.Must(c.WaitHealthy(ctx))
	s.Must(c.Rancher.RotateToken(ctx, rancher.SystemToken))
	g.Eventually(c.Rancher.Deploys).Should(Equal(3))
	s.Must(c.WaitHealthy(ctx))
	s.Must(c.Rancher.SweepCredentials(ctx))
	g.Expect(c.Child.Server.Clientset.CoreV1().Secrets(rancher.AgentNamespace).List(ctx, metav1.ListOptions{})).
		To(HaveField("Items", HaveLen(1)))

	s.Rancher.StopIngress()
	g.Eventually(c.Rancher.Connected).Should(BeFalse())
	s.Must(s.Rancher.StartIngress())
	s.Must(c.WaitHealthy(ctx))

	s.Must(s.Rancher.Restore(ctx, backup))
	g.Eventually(c.Rancher.Connected).Should(BeFalse())
	g.Expect(s.Rancher.Setting("server-version")).To(Equal("v2.12.12"))
	g.Expect(c.Rancher.Deploys()).To(Equal(3))
}

func TestANewCALocksAgentsOutUntilTheirChecksumIsCorrected(t *testing.T) {
	g, s, ctx := NewWithT(t), labtest.Own(t, lab.Options{}), t.Context()
	c := s.Import(lab.ClusterOptions{Rancher: rancher.ClusterOptions{
		Manifest: rancher.ManifestOptions{PullSecrets: []string{"pull"}, InitContainer: true},
		Spec: rancher.ClusterSpec{Customization: &rancher.Customization{Scheduling: &rancher.Scheduling{
			PriorityClass: &rancher.PriorityClass{Value: 1000}, DisruptionBudget: &rancher.DisruptionBudget{MinAvailable: "1"},
		}}},
	}})

	s.Must(s.Rancher.RotateCA(ctx))
	g.Eventually(c.Rancher.Connected).Should(BeFalse())
	s.Must(c.Child.EditAgent(ctx, lab.SetEnv("CATTLE_CA_CHECKSUM", rancher.CAChecksum(s.Rancher.Setting("cacerts")))))
	s.Must(c.WaitHealthy(ctx))
	g.Expect(c.Rancher.Deploys()).To(Equal(1))
}
