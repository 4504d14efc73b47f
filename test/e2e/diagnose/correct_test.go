package diagnose_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/rancher"
)

func TestF05_ChangedCAIsCorrectedBeforeTheAgentIsCutOff(t *testing.T) {
	f := importedAlone(t, rancher.Options{})
	f.startHealthy()
	want := f.agent()

	// A cacerts that does not fit Rancher's certificate would lock the agent out.
	f.Must(f.Rancher.SetSetting(f.ctx, "cacerts", rancher.UnrelatedCA()))
	f.wait("the correction waits", func() bool { return f.status().Finding("CAChecksumMismatch").HeldBy == v1alpha1.HeldByOutage })
	f.expectNoWrite()

	// A bundle of two CAs, saved without its final newline.
	bundle := string(f.Rancher.CA()) + rancher.UnrelatedCA()
	f.Must(f.Rancher.SetSetting(f.ctx, "cacerts", strings.TrimSuffix(bundle, "\n")))
	f.expectRepair("CAChecksumMismatch", v1alpha1.CorrectAgent, patchAgent)
	lab.SetEnv("CATTLE_CA_CHECKSUM", fmt.Sprintf("%x", sha256.Sum256([]byte(bundle))))(want)
	f.Expect(f.agent().Spec).To(Equal(want.Spec))
}

func TestF05_ACAThatRemoraHasNotTriedWaitsUntilTheAgentIsCutOff(t *testing.T) {
	f := importedAlone(t, rancher.Options{})
	f.startHealthy("--rancher-url=" + f.Rancher.OtherURL())
	f.Must(f.Rancher.SetSetting(f.ctx, "cacerts", string(f.Rancher.CA())+rancher.UnrelatedCA()))
	f.Expect(f.waitFinding("CAChecksumMismatch", "left alone while it is connected").Severity).To(Equal(v1alpha1.SeverityWarning))
	f.expectNoWrite()

	f.restartAgent()
	f.expectRepair("CAChecksumMismatch", v1alpha1.CorrectAgent, patchAgent)
}

func TestF05_PublicCAMeansAnEmptyChecksum(t *testing.T) {
	f := importedAlone(t, rancher.Options{PublicCA: true})
	roots := filepath.Join(t.TempDir(), "roots.pem")
	f.Must(os.WriteFile(roots, f.Rancher.CA(), 0o600))
	want := f.agent()
	f.Expect(lab.Env(want, "CATTLE_CA_CHECKSUM")).To(BeEmpty())

	// The agent of the days when Rancher had a private CA.
	f.editAgent(scaleDown)
	f.waitDisconnected()
	f.editAgent(lab.SetEnv("CATTLE_CA_CHECKSUM", rancher.CAChecksum(rancher.UnrelatedCA())), lab.SetEnv("STRICT_VERIFY", "true"),
		func(d *appsv1.Deployment) { d.Spec.Replicas = want.Spec.Replicas })
	f.start("--rancher-ca-file=" + roots)
	f.expectRepair("CAChecksumMismatch", v1alpha1.CorrectAgent, patchAgent)
	f.Expect(f.agent().Spec).To(Equal(want.Spec))
}

func TestF06_ReplacedServiceAccountCostsOneRestart(t *testing.T) {
	f := imported(t)
	account := func() *corev1.ServiceAccount {
		return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: rancher.AgentNamespace, Name: "cattle"}}
	}
	deleteAccount := func() {
		time.Sleep(time.Second) // Creation times are in whole seconds, and the pod must be the older.
		f.Must(f.c.Child.Client.Delete(f.ctx, account()))
	}

	deleteAccount()
	f.Must(f.c.Child.Client.Create(f.ctx, account()))
	f.start()
	f.expectRepair("ServiceAccountReplaced", v1alpha1.CorrectAgent, patchAgent)

	// Remora's own restoring of the account has the same effect on the pod.
	deleteAccount()
	f.expectRepair("ObjectMissing", v1alpha1.RestoreObjects, "create serviceaccounts cattle", patchAgent)
}

func TestF11_TokenOfADeletedClusterIsReplaced(t *testing.T) {
	f := imported(t)
	manager := f.startHealthy("--import-grace=0s")
	f.Must(f.c.Rancher.Delete(f.ctx))
	f.WaitReady(f.c, "RemovedFromRancher")

	// Turtles imports it again, and leaves the objects that exist as they are.
	f.Must(f.c.Link(f.ctx, lab.OwnerLabels, rancher.ClusterOptions{}))
	f.expectRepair("CredentialsStale", v1alpha1.CorrectAgent, createCredentials, patchAgent)
	token := f.c.Rancher.Token(rancher.SystemToken)
	f.Expect(f.credentials().Data["token"]).To(BeEquivalentTo(token))
	f.Expect(manager.Log() + fmt.Sprint(f.status())).NotTo(ContainSubstring(token))
}

func TestCredentialNameIsCorrectedBeforeTheSweepDeletesTheSecret(t *testing.T) {
	f := imported(t)
	f.startHealthy()
	want := f.agent()
	f.editAgent(lab.SetEnv("CATTLE_CREDENTIAL_NAME", "cattle-credentials-0000000000"))
	f.expectRepair("CredentialsStale", v1alpha1.CorrectAgent, patchAgent)
	f.Expect(f.agent().Spec).To(Equal(want.Spec))
}

func TestPreviousTokenIsGoodUntilItsGracePeriodEnds(t *testing.T) {
	f := imported(t)
	f.startHealthy()
	f.c.Rancher.HoldDeploys(true)
	f.Must(f.c.Rancher.RotateToken(f.ctx, rancher.SystemToken))
	f.c.Rancher.DropConnections()
	f.expectNoWrite()
	f.Expect(f.status().Finding("CredentialsStale")).To(BeZero())

	f.Must(f.c.Rancher.EndGracePeriod(f.ctx, rancher.SystemToken))
	f.expectRepair("CredentialsStale", v1alpha1.CorrectAgent, createCredentials, patchAgent)
	f.Expect(f.credentials().Data["token"]).To(BeEquivalentTo(f.c.Rancher.Token(rancher.SystemToken)))
}

func TestSpellingAloneCausesNoWrite(t *testing.T) {
	f := importedAlone(t, rancher.Options{})
	url, ca := f.Rancher.OtherURL(), string(f.Rancher.CA())
	f.Must(f.Rancher.SetSetting(f.ctx, "server-url", url))
	f.Must(f.c.Rancher.Annotate(f.ctx, map[string]string{rancher.ForceDeployAnnotation: "true"}))
	f.wait("the agent has a host name for its server", func() bool { return lab.Env(f.agent(), "CATTLE_SERVER") == url })
	f.Must(f.c.WaitHealthy(f.ctx))
	// Nothing else holds a repair back: the cluster is disconnected, and repointing is allowed.
	f.c.Rancher.Freeze(true)
	f.sayDisconnected()
	f.start("--allow=RepointAgent")

	for _, setting := range [][2]string{
		{"server-url", url + "/"},
		{"server-url", strings.ToUpper(url)},
		{"server-url", " " + url + "\n"},
		{"cacerts", strings.TrimSuffix(ca, "\n")},
		{"cacerts", ca},
	} {
		f.Must(f.Rancher.SetSetting(f.ctx, setting[0], setting[1]))
		f.expectNoWrite()
		f.Expect(f.status().Condition(v1alpha1.ReadyCondition).Reason).To(Equal("AgentConnecting"), "with %q", setting)
	}
}

// sayDisconnected sets the status of a frozen Rancher cluster, whatever its agent does.
func (f *fixture) sayDisconnected() {
	f.t.Helper()
	f.Must(f.c.Rancher.EditStatus(f.ctx, func(status *rancher.ClusterStatus) {
		for i, c := range status.Conditions {
			if c.Type == "Connected" || c.Type == "Ready" {
				status.Conditions[i].Status = "False"
			}
		}
	}))
}
