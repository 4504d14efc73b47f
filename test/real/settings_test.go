package realtest

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
)

// No resolver knows this proxy's host, so nothing is sent anywhere.
const (
	proxyPassword = "wr0ng-t1cket"
	deadProxy     = "http://agent:" + proxyPassword + "@proxy.invalid:3128"
)

// mistypeProxy has Rancher cut its own agent off, and then gives the Rancher cluster its variables back.
func (p *play) mistypeProxy() {
	cluster := p.rancherCluster()
	right := cluster.Spec.AgentEnvVars
	wrong := slices.DeleteFunc(slices.Clone(right), func(v corev1.EnvVar) bool { return strings.HasSuffix(strings.ToUpper(v.Name), "_PROXY") })
	wrong = append(wrong, corev1.EnvVar{Name: "HTTPS_PROXY", Value: deadProxy})
	correct := func() { p.setAgentEnvVars(cluster.DeepCopy(), right) }
	p.t.Cleanup(correct)

	p.record.note("suite: sets a wrong HTTPS_PROXY on the Rancher cluster")
	p.setAgentEnvVars(cluster.DeepCopy(), wrong)
	p.wait("Rancher to deploy the proxy", func() error { return unless(lab.Env(p.agent(), "HTTPS_PROXY") == deadProxy, "the agent lacks it") })
	p.wait("the old agent to be gone", func() error { return lab.DropOldAgent(p.ctx, p.child) })
	p.wait("Remora to blame the proxy for the disconnect", func() error {
		status := p.status()
		disconnected := slices.ContainsFunc(status.Conditions, func(c metav1.Condition) bool {
			return c.Type == v1alpha1.RancherConnectedCondition && c.Status == metav1.ConditionFalse
		})
		return unless(disconnected && slices.ContainsFunc(status.Findings, func(f v1alpha1.Finding) bool {
			return f.Reason == "AgentNotRunning" && strings.Contains(strings.ToLower(f.Message), "proxy")
		}), "it has "+describe(status))
	})
	p.expectNoPassword()

	p.record.note("suite: corrects the variable on the Rancher cluster")
	correct()
	p.waitFinding("AgentSettingsPending")
	p.expectNoPassword()
	p.wait("Rancher to record the correction", func() error {
		return unless(!slices.Contains(p.rancherCluster().Status.AppliedAgentEnvVars, wrong[len(wrong)-1]), "it has the wrong proxy")
	})
}

func (p *play) setAgentEnvVars(cluster *rancherv3.Cluster, vars []corev1.EnvVar) {
	list, err := json.Marshal(vars)
	p.must(err)
	p.must(p.management.Patch(context.WithoutCancel(p.ctx), cluster, merge(`{"spec":{"agentEnvVars":%s}}`, list)))
}

func (p *play) expectNoPassword() {
	status, err := json.Marshal(p.status())
	p.must(err)
	if strings.Contains(string(status)+p.record.timeline(), proxyPassword) {
		p.t.Error("the RancherImport shows the proxy's password")
	}
}
