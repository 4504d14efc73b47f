package agent

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/rancher"
)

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
	if !deployed || !listed || !s.hasOurToken() || s.AuthDaemonSet.Err() != nil {
		return nil, false
	}
	pod := &d.Spec.Template.Spec
	untolerated := func(taint corev1.Taint) bool { return podutil.Toleration(pod, taint) == nil }
	for _, difference := range []struct {
		found bool
		what  string
	}{
		{s.known().Repointed, "this Rancher's image and settings"},
		{s.Rancher.Spec.Customization.Scheduling.PriorityClass != nil && pod.PriorityClassName == "", "its priority class"},
		{slices.ContainsFunc(taints, untolerated), "tolerations for the control plane's taints"},
		{s.AuthDaemonSet.Absent(), "the authorized cluster endpoint"},
		{s.ImageOverride() != "" && s.ImageOverride() != container.Image && !s.imageEdited(), "the cluster's image override"},
	} {
		if difference.found {
			what = append(what, difference.what)
		}
	}
	return what, true
}

func (s *Snapshot) redeployNeedless() bool {
	if !s.Deployment.Exists() || !s.hasOurToken() {
		return false
	}
	what, known := s.lacks()
	return s.redeployed() || s.RancherBusy() || known && len(what) == 0
}

func redeployPending(s *Snapshot, _ time.Time) []finding.Finding {
	what, known := s.lacks()
	if !s.known().RedeployPending || !known || s.redeployNeedless() || !s.Rancher.Connected() {
		return nil
	}
	f := finding.RedeployPending.On(Ref, "The agent comes from the import manifest, and lacks what only Rancher can give it: %s.",
		strings.Join(what, ", ")).
		From(s.deploymentUID()).Sharing(s.Server.Version)
	if edit := s.overwrittenEdit(); edit != "" {
		f = f.ReportOnly(keepsEdit(edit))
	} else if !s.RolledOut() {
		f = f.ReportOnly("Rancher is asked to redeploy the agent once it runs.")
	}
	return one(f)
}

func keepsEdit(edit string) string {
	return "Someone has changed the agent's " + edit + " in the Deployment, and a redeploy would undo that change, " +
		"so Remora asks for none. " +
		"Make the same change in the Rancher cluster. Then annotate the Rancher cluster io.cattle.agent.force.deploy=true."
}

func agentVersionSkew(s *Snapshot, now time.Time) []finding.Finding {
	if s.ImageOverride() != "" || s.known().RedeployPending || len(s.Server.Missing) > 0 ||
		s.Server.Doubts("agent-image", "server-version") {
		return nil
	}
	// An administrator can hold every agent back with the agent-image setting.
	have, server := s.Version(), rancher.ParseVersion(s.Server.Version)
	if !have.Before(server) || !have.Before(cmp.Or(rancher.ImageVersion(s.Server.AgentImage), server)) {
		return nil
	}
	f := finding.AgentVersionSkew.On(Ref, "The agent is %s, and Rancher is %s.", have, server).
		From(s.deploymentUID()).Sharing(server.String())
	due := s.Memory.Since(f, now).Add(s.StuckAfter)
	switch {
	case s.pinned() || s.Server.AgentImage != "" && strings.HasSuffix(s.Rancher.Status.AgentImage, s.Server.AgentImage):
		f = f.ReportOnly("Rancher has already deployed a newer agent, so someone has chosen this image, and it is left alone. " +
			"If that is no longer needed, annotate the Rancher cluster io.cattle.agent.force.deploy=true.")
	case now.Before(due):
		f = f.As(v1alpha1.SeverityInfo).ReportOnly("Rancher upgrades its agents by itself. " +
			"It is only asked to if this lasts for --stuck-after.").Until(due)
	case s.overwrittenEdit() != "":
		f = f.ReportOnly(keepsEdit(s.overwrittenEdit()))
	case s.RancherBusy() || !s.RolledOut():
		f = f.ReportOnly("Rancher is deploying the agent, or trying to, so it is not asked again.")
	}
	return one(f)
}

// ImageOverride is the agent's image where the Rancher cluster has one of its own.
func (s *Snapshot) ImageOverride() string {
	spec := &s.Rancher.Spec
	// Up to 2.10, Rancher copies its setting agent-image there for each cluster that came through a
	// provisioning Cluster (pkg/controllers/provisioningv2/cluster/controller.go).
	if rancher.ParseVersion(s.Server.Version).Before(rancher.Version{Minor: 11}) && strings.HasPrefix(s.Rancher.Name, "c-m-") {
		return rancher.ChosenImage(spec.AgentImageOverride, "")
	}
	return rancher.ChosenImage(spec.AgentImageOverride, spec.DesiredAgentImage)
}
