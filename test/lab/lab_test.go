package lab_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/lab/rancher"
)

func TestMain(m *testing.M) {
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultConsistentlyDuration(500 * time.Millisecond)
	labtest.Main(m)
}

func TestImportConnectsAfterOneDeploy(t *testing.T) {
	g, s := NewWithT(t), labtest.Shared(t)
	c := s.Import(lab.ClusterOptions{})

	agent, err := c.Child.Agent(t.Context())
	s.Must(err)
	g.Expect(lab.Env(agent, "CATTLE_FEATURES")).To(Equal("fleet=false,managed-system-upgrade-controller=false," +
		"multi-cluster-management=false,multi-cluster-management-agent=true,provisioningprebootstrap=false," +
		"provisioningv2=false,rke2=false,turtles=false,ui-sql-cache=true"))
	g.Expect([]string{c.Rancher.Token(rancher.DefaultToken), c.Rancher.Token(c.Rancher.ID)}).
		NotTo(ContainElement(c.Rancher.Token(rancher.SystemToken)))
	g.Consistently(c.Rancher.Deploys).Should(Equal(1))
}

func TestRecreatedAgentStaysDisconnectedUntilADeployIsForced(t *testing.T) {
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	c := s.Import(lab.ClusterOptions{Link: lab.ProvisioningLink, Selection: lab.LabelOnNamespace})

	s.Must(c.Rancher.AddFinalizers(ctx))
	s.Must(c.Child.Server.WipeNamespace(ctx, rancher.AgentNamespace))
	c.StartRival(ctx, 50*time.Millisecond)
	g.Eventually(c.Child.Agent).WithContext(ctx).Should(HaveField("Status.AvailableReplicas", int32(1)))
	g.Consistently(c.Rancher.Connected).Should(BeFalse())
	g.Expect(c.Rancher.AgentDeployed()).To(BeTrue())

	aliases := []corev1.HostAlias{{IP: "192.0.2.1", Hostnames: []string{"rancher.example.com"}}}
	s.Must(c.Child.EditAgent(ctx, func(d *appsv1.Deployment) { d.Spec.Template.Spec.HostAliases = aliases }))
	s.Must(c.Rancher.Annotate(ctx, map[string]string{rancher.ForceDeployAnnotation: "true"}))
	s.Must(c.WaitHealthy(ctx))
	g.Expect(c.Rancher.Deploys()).To(Equal(2))
	g.Expect(c.Rancher.Object().Annotations).To(HaveKeyWithValue(rancher.ForceDeployAnnotation, "false"))
	g.Expect(c.Child.Agent(ctx)).To(HaveField("Spec.Template.Spec.HostAliases", aliases))

	s.Must(c.Rancher.ApplyImportManifest(ctx))
	g.Eventually(c.Rancher.Connected).Should(BeFalse())
}
