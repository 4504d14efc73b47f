package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
)

// controlPlaneLabels mark, with the value "true", the nodes whose taints Rancher has its agent tolerate.
// See getControlPlaneTaints in pkg/controllers/management/clusterdeploy/clusterdeploy.go.
var controlPlaneLabels = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/controlplane"}

// observeRedeploy reads what only Rancher's own deployment of the agent takes into account.
func (s *Snapshot) observeRedeploy(ctx context.Context, c client.Reader) {
	if !s.known().RedeployPending || !s.Deployment.Exists() {
		return
	}
	if s.Rancher.Spec.LocalClusterAuthEndpoint.Enabled {
		s.AuthDaemonSet = read.Get[appsv1.DaemonSet](ctx, c, rancher.Namespace, "kube-api-auth")
	}
	var taints []corev1.Taint
	for _, label := range controlPlaneLabels {
		result := read.List[corev1.NodeList](ctx, c, client.MatchingLabels{label: "true"}, maxListed)
		nodes, ok := result.Found()
		if !ok {
			s.ControlPlaneTaints = read.Failed[[]corev1.Taint](result.Err())
			return
		}
		for i := range nodes.Items {
			taints = append(taints, nodes.Items[i].Spec.Taints...)
		}
	}
	s.ControlPlaneTaints = read.Found(slices.DeleteFunc(taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io") }))
}

// redeployed reports whether the agent is one that Rancher applied: only its Secret names the cluster.
func (s *Snapshot) redeployed() bool {
	secret, ok := s.Credentials.Found()
	return ok && s.Deployment.Exists() && s.hasOurToken() && string(secret.Data["namespace"]) == s.Rancher.Name
}

// RancherBusy reports whether Rancher has been asked to deploy the agent, or is trying to anyway.
func (s *Snapshot) RancherBusy() bool {
	return s.Rancher.Annotations[rancher.ForceDeployAnnotation] == "true" || s.Rancher.AgentDeployed().Status != metav1.ConditionTrue
}

// lacks lists what Rancher's own agent would have that matters, and this one has not. A redeploy
// costs a second outage, so mere form is no reason for one. known is false while that cannot be told.
func (s *Snapshot) lacks() (what []string, known bool) {
	d, container, deployed := s.Agent()
	taints, listed := s.ControlPlaneTaints.Found()
	token, hasToken := s.CurrentToken.Found()
	if !deployed || !listed || !hasToken || !s.hasOurToken() || s.AuthDaemonSet.Err() != nil {
		return nil, false
	}
	pod := d.Spec.Template.Spec
	untolerated := func(taint corev1.Taint) bool {
		return !slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
	}
	for _, difference := range []struct {
		found bool
		what  string
	}{
		{s.known().Repointed, "this Rancher's image and settings"},
		{s.Token() != token, "the token whose rotation Rancher follows"},
		{s.Rancher.Spec.Customization.Scheduling.PriorityClass != nil && pod.PriorityClassName == "", "its priority class"},
		{slices.ContainsFunc(taints, untolerated), "tolerations for the control plane's taints"},
		{s.AuthDaemonSet.Absent(), "the authorized cluster endpoint"},
		{s.ImageOverride() != "" && s.ImageOverride() != container.Image, "the cluster's image override"},
	} {
		if difference.found {
			what = append(what, difference.what)
		}
	}
	return what, true
}

// redeployNeedless leaves a pinned image alone too, which a redeploy would overwrite.
func (s *Snapshot) redeployNeedless() bool {
	if !s.Deployment.Exists() || !s.hasOurToken() {
		return false
	}
	what, known := s.lacks()
	return s.redeployed() || s.RancherBusy() || known && len(what) == 0 || s.pinned() && !s.known().Repointed
}

func redeployPending(s *Snapshot, _ time.Time) []finding.Finding {
	what, known := s.lacks()
	if !s.known().RedeployPending || !known || s.redeployNeedless() || !s.Rancher.Connected() {
		return nil
	}
	f := finding.RedeployPending.On(Ref, "The agent comes from the import manifest, and lacks what only Rancher can give it: %s.", strings.Join(what, ", ")).
		From(s.deploymentUID()).Sharing(s.Server.Version)
	if !s.RolledOut() {
		f = f.ReportOnly("Rancher is asked to redeploy the agent once it runs.")
	}
	return one(f)
}

// pinned reports whether the agent is older than the one that Rancher last deployed.
func (s *Snapshot) pinned() bool {
	return s.Version().Before(rancher.ImageVersion(s.Rancher.Status.AgentImage))
}

func agentVersionSkew(s *Snapshot, now time.Time) []finding.Finding {
	if s.ImageOverride() != "" || s.known().RedeployPending || len(s.Server.Missing) > 0 {
		return nil
	}
	// An administrator can hold every agent back with the agent-image setting.
	have, server := s.Version(), rancher.ParseVersion(s.Server.Version)
	if !have.Before(server) || !have.Before(cmp.Or(rancher.ImageVersion(s.Server.AgentImage), server)) {
		return nil
	}
	f := finding.AgentVersionSkew.On(Ref, "The agent is %s, and Rancher is %s.", have, server).From(s.deploymentUID()).Sharing(server.String())
	switch due := s.Memory.Since(f, now).Add(s.StuckAfter); {
	case s.pinned() || s.Server.AgentImage != "" && strings.HasSuffix(s.Rancher.Status.AgentImage, s.Server.AgentImage):
		f = f.ReportOnly("Rancher has already deployed a newer agent, so someone has pinned this image, and it is left alone. If that is no longer needed, annotate the Rancher cluster io.cattle.agent.force.deploy=true.")
	case now.Before(due):
		f = f.As(v1alpha1.SeverityInfo).ReportOnly("Rancher upgrades its agents by itself. It is only asked to if this lasts for --stuck-after.").Until(due)
	case s.RancherBusy() || !s.RolledOut():
		f = f.ReportOnly("Rancher is deploying the agent, or trying to, so it is not asked again.")
	}
	return one(f)
}

// ImageOverride is the agent's image where the Rancher cluster has one of its own.
func (s *Snapshot) ImageOverride() string {
	return rancher.ChosenImage(s.Rancher.Spec.AgentImageOverride, s.Rancher.Spec.DesiredAgentImage)
}
