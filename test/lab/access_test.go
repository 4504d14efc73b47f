package lab_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/lab/rancher"
)

// asRemora connects to a child through its kubeconfig Secret.
func asRemora(t *testing.T, s *labtest.Scenario, c *lab.Cluster) kubernetes.Interface {
	t.Helper()
	secret := c.KubeconfigSecret()
	s.Must(s.Client.Get(t.Context(), client.ObjectKeyFromObject(secret), secret))
	config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["value"])
	s.Must(err)
	return kubernetes.NewForConfigOrDie(config)
}

func TestAuditLogSeparatesUsersAndWrites(t *testing.T) {
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	c := s.AddCluster(lab.ClusterOptions{})
	maps := asRemora(t, s, c).CoreV1().ConfigMaps("default")
	create := func(name string, dryRun ...string) {
		_, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{DryRun: dryRun})
		s.Must(err)
	}

	create("before")
	mark := c.Child.Server.Mark()
	s.Must(c.Rancher.CreateObjects(ctx))
	create("dry", metav1.DryRunAll)
	g.Expect(maps.List(ctx, metav1.ListOptions{})).NotTo(BeNil())
	g.Expect(mark.Requests(lab.RemoraUser)).To(HaveLen(2))
	g.Expect(mark.Writes(lab.RemoraUser)).To(BeEmpty())

	create("after")
	g.Expect(mark.Writes(lab.RemoraUser)).To(HaveLen(1))
	g.Eventually(mark.Writes).WithArguments(lab.RemoraUser).Should(ConsistOf(HaveField("String()", "create configmaps default/after: 201")))
}

func TestTokensRotateAndRBACApplies(t *testing.T) {
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	c := s.AddCluster(lab.ClusterOptions{BearerToken: true})
	read := func(api kubernetes.Interface) error {
		_, err := api.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		return err
	}

	first := asRemora(t, s, c)
	old, err := c.RotateToken(ctx)
	s.Must(err)
	s.Must(c.Child.Server.RevokeToken(ctx, old))
	g.Expect(read(first)).To(MatchError(apierrors.IsUnauthorized, "unauthorized"))
	g.Expect(read(asRemora(t, s, c))).To(Succeed())

	s.Must(c.SetKubeconfig(ctx, kube.Kubeconfig(c.Child.Server.ServiceAccountConfig("default", "default"))))
	g.Expect(read(asRemora(t, s, c))).To(MatchError(apierrors.IsForbidden, "forbidden"))
}

func TestChildWorksAfterARestart(t *testing.T) {
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	c := s.Import(lab.ClusterOptions{})

	c.Child.Server.Stop()
	g.Expect(c.Child.Agent(ctx)).Error().To(HaveOccurred())
	s.Must(c.Child.Server.Start(ctx))
	s.Must(c.Child.DeleteAgentPods(ctx))
	s.Must(c.WaitHealthy(ctx))
}

// The namespace controller looks at a namespace five seconds after its deletion, when it may be wiped once more.
func TestAWipeDeletesNothingInASuccessor(t *testing.T) {
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	child := s.AddCluster(lab.ClusterOptions{}).Child
	inside := metav1.ObjectMeta{Namespace: "again", Name: "kept"}
	for end := time.Now().Add(8 * time.Second); time.Now().Before(end); {
		objects := []client.Object{
			&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: inside.Namespace}},
			&corev1.ConfigMap{ObjectMeta: inside}, &corev1.Secret{ObjectMeta: inside}, &corev1.ServiceAccount{ObjectMeta: inside},
		}
		for _, obj := range objects {
			// Admission has a cache of namespaces, which may still show the predecessor as terminating.
			g.Eventually(child.Client.Create).WithArguments(ctx, obj).Should(Succeed())
		}
		for _, obj := range objects {
			g.Consistently(child.Client.Get, "20ms", "10ms").WithArguments(ctx, client.ObjectKeyFromObject(obj), obj).Should(Succeed())
		}
		s.Must(child.Server.WipeNamespace(ctx, inside.Namespace))
	}
}

func TestResetClearsWhatBlocksANamespace(t *testing.T) {
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	c := s.Import(lab.ClusterOptions{})
	namespaces := c.Child.Server.Clientset.CoreV1().Namespaces()

	s.Must(c.Rancher.AddFinalizers(ctx))
	s.Must(c.Rancher.AddWebhooks(ctx))
	s.Must(namespaces.Delete(ctx, rancher.AgentNamespace, metav1.DeleteOptions{}))
	g.Eventually(c.Rancher.Connected).Should(BeFalse())
	g.Eventually(func() error {
		_, err := namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "new-"}}, metav1.CreateOptions{})
		return err
	}).Should(MatchError(ContainSubstring(`service "rancher-webhook" not found`)))

	s.Must(c.Child.Server.Reset(ctx))
	g.Expect(namespaces.List(ctx, metav1.ListOptions{})).To(HaveField("Items", HaveLen(4)))
	g.Expect(c.Child.Agent(ctx)).Error().To(MatchError(apierrors.IsNotFound, "not found"))
}

func TestResetEndsAnAdmissionPolicyAtOnce(t *testing.T) {
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	child := s.NewChild()
	policy, binding := lab.Refusal("namespaces", "")
	s.Must(child.Client.Create(ctx, policy))
	s.Must(child.Client.Create(ctx, binding))
	create := func() error {
		return child.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}, client.DryRunAll)
	}
	g.Eventually(create).Should(MatchError(ContainSubstring("denied request")))

	s.Must(child.Server.Reset(ctx))
	g.Expect(create()).To(Succeed())
}

func TestRemovalCleansTheChild(t *testing.T) {
	g, s, ctx := NewWithT(t), labtest.Shared(t), t.Context()
	c := s.Import(lab.ClusterOptions{})
	api := c.Child.Server.Clientset

	s.Must(c.RemoveFromRancher(ctx))
	g.Eventually(c.Rancher.Object).Should(BeZero())
	jobs, err := api.BatchV1().Jobs("default").List(ctx, metav1.ListOptions{})
	s.Must(err)
	g.Expect(jobs.Items).To(HaveLen(1))
	job := jobs.Items[0].Name

	s.Must(c.Rancher.FailCleanupJob(ctx, job))
	g.Eventually(api.BatchV1().Jobs("default").Get).WithArguments(ctx, job, metav1.GetOptions{}).
		Should(HaveField("Status.Conditions", ContainElement(HaveField("Type", BeEquivalentTo("Failed")))))
	s.Must(c.Rancher.FinishCleanup(ctx, job))
	g.Eventually(api.CoreV1().Namespaces().List).WithArguments(ctx, metav1.ListOptions{}).Should(HaveField("Items", HaveLen(4)))
}

func TestOlderClusterAPIAndRealCRDs(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	s := labtest.Own(t, lab.Options{V1Beta1Only: true, RealCRDs: labtest.Upstream(t, "crds"), Without: []lab.Part{lab.Rancher}})
	served := s.Management.Clientset.Discovery().ServerResourcesForGroupVersion
	g.Expect(served("cluster.x-k8s.io/v1beta2")).Error().To(HaveOccurred())
	g.Expect(served(rancher.V3.String())).Error().To(HaveOccurred())

	s.Must(s.Install(ctx, lab.Rancher))
	c := s.AddCluster(lab.ClusterOptions{NoChild: true, Link: lab.RancherProvisioned})
	cluster := c.Object()
	s.Must(s.Client.Get(ctx, c.Key(), cluster))
	g.Expect(cluster.Object["status"]).To(HaveKeyWithValue("controlPlaneReady", true))
	g.Expect(metav1.GetControllerOf(cluster)).To(HaveField("APIVersion", "provisioning.cattle.io/v1"))
}
