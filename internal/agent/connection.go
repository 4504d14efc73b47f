package agent

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
)

func (s *Snapshot) rancherRef() string { return "Rancher cluster " + s.Rancher.Name }

func rancherUnavailable(s *Snapshot, _ time.Time) []finding.Finding {
	if s.Outage == nil {
		return nil
	}
	return one(Unavailable(s.Rancher, s.Outage))
}

// Unavailable reports an outage of Rancher as one cluster meets it.
func Unavailable(cluster *rancherv3.Cluster, why error) finding.Finding {
	if cluster.Connected() {
		return finding.RancherUnavailable.On("", "Rancher does not answer, and none of its pods is known to run, so nobody would take Connected back: %v.", why)
	}
	return finding.RancherUnavailable.On("", "The cluster is not connected, and Rancher does not answer Remora either: %v.", why)
}

// connecting finds an agent that has not had the time to connect. Rancher records AgentDeployed
// before the new pod exists, and samples Connected only every 15 seconds.
func (s *Snapshot) connecting(now time.Time) (finding.Finding, bool) {
	f := finding.AgentConnecting.On(agentRef, "The agent is starting, and Rancher has yet to say that it is connected.")
	// Pods that keep being replaced are each new.
	end := f.FirstSeen(s.Previous.Findings, now).Add(max(s.StuckAfter, s.ConnectGrace))
	if s.RolledOut() {
		var started time.Time
		for _, pod := range s.currentPods() {
			at := pod.CreationTimestamp
			if status := agentStatus(pod); status.RestartCount == 0 && status.State.Running != nil {
				at = status.State.Running.StartedAt // The image may have taken long to pull.
			}
			started = slices.MaxFunc([]time.Time{started, s.ourTime(at)}, time.Time.Compare)
		}
		end = slices.MinFunc([]time.Time{end, started.Add(s.ConnectGrace)}, time.Time.Compare)
	}
	return f.Until(end), now.Before(end) && !finding.RancherDisconnected.In(s.Previous.Findings)
}

func rancherDisconnected(s *Snapshot, now time.Time) []finding.Finding {
	_, container, ok := s.agent()
	if !ok || s.Rancher.Connected() {
		return nil
	}
	known := s.logged(container)
	if f, connecting := s.connecting(now); connecting && known.what == "" {
		return one(f)
	}
	verified := "objects, URL, CA checksum and features"
	if s.hasOurToken() {
		verified = "objects, URL, token, CA checksum and features"
	}
	f := finding.RancherDisconnected.On(s.rancherRef(), "Rancher says that the cluster is not connected. Rancher answers, and the agent's %s are right", verified)
	switch {
	case !s.RolledOut():
		f.Message += "; its rollout is in progress."
		f.Remedy = "Wait for the agent's pod to start."
	case known.what != "":
		f.Message += "; its pod is ready, and its log says that " + known.what + "."
		f.Remedy = known.remedy
	default:
		f.Message += "; its pod is ready."
	}
	return one(f)
}

func rancherDeployFailing(s *Snapshot, _ time.Time) []finding.Finding {
	deployed := s.Rancher.AgentDeployed()
	if deployed.Status != metav1.ConditionFalse {
		return nil
	}
	return one(finding.RancherDeployFailing.On(s.rancherRef(), "Rancher's own deployment of the agent fails: %s.",
		text.Clean(cmp.Or(deployed.Message, deployed.Reason, "it gives no reason"), 400)))
}

// Redeployed reports whether the agent that runs is one that Rancher applied: only its Secret
// names the cluster.
func (s *Snapshot) Redeployed() bool {
	secret, ok := s.Credentials.Found()
	return ok && s.Deployment.Exists() && string(secret.Data["namespace"]) == s.Rancher.Name
}

// RancherBusy reports whether Rancher has been asked to deploy the agent, or is trying to anyway.
func (s *Snapshot) RancherBusy() bool {
	return s.Rancher.Annotations[rancher.ForceDeployAnnotation] == "true" || s.Rancher.AgentDeployed().Status != metav1.ConditionTrue
}

func redeployPending(s *Snapshot, _ time.Time) []finding.Finding {
	if !s.Previous.RedeployPending || !s.Rancher.Connected() || !s.Deployment.Exists() || s.Redeployed() || s.RancherBusy() {
		return nil
	}
	f := finding.RedeployPending.On(agentRef, "The agent was restored from the import manifest, and Rancher has yet to deploy its own.").
		From(s.deploymentUID()).Sharing(s.Server.Version)
	if !s.RolledOut() {
		f = f.ReportOnly("Rancher is asked to once the agent runs.")
	}
	return one(f)
}

func agentVersionSkew(s *Snapshot, now time.Time) []finding.Finding {
	_, container, ok := s.agent()
	if !ok || imageOverride(s) != "" || s.Previous.RedeployPending {
		return nil
	}
	// An administrator can hold every agent back with the agent-image setting.
	have, server := s.agentIn(container).Version, rancher.ParseVersion(s.Server.Version)
	if !have.Before(server) || !have.Before(cmp.Or(rancher.ImageVersion(s.Server.AgentImage), server)) {
		return nil
	}
	f := finding.AgentVersionSkew.On(agentRef, "The agent is %s, and Rancher is %s.", have, server).From(s.deploymentUID()).Sharing(server.String())
	deployed := s.Rancher.Status.AgentImage
	switch due := f.FirstSeen(s.Previous.Findings, now).Add(s.StuckAfter); {
	case have.Before(rancher.ImageVersion(deployed)) || s.Server.AgentImage != "" && strings.HasSuffix(deployed, s.Server.AgentImage):
		f = f.ReportOnly("Rancher has already deployed a newer agent, so someone has pinned this image, and it is left alone. If that is no longer needed, annotate the Rancher cluster io.cattle.agent.force.deploy=true.")
	case now.Before(due):
		f = f.As(v1alpha1.SeverityInfo).ReportOnly("Rancher upgrades its agents by itself. It is only asked to if this lasts for --stuck-after.").Until(due)
	case s.RancherBusy() || !s.RolledOut():
		f = f.ReportOnly("Rancher is deploying the agent, or trying to, so it is not asked again.")
	}
	return one(f)
}

func imageOverride(s *Snapshot) string {
	return chosenImage(s.Rancher.Spec.AgentImageOverride, s.Rancher.Spec.DesiredAgentImage)
}

// chosenImage follows GetDesiredAgentImage and GetDesiredAssetsImage in pkg/systemtemplate/import.go.
func chosenImage(override, desired string) string {
	if image := cmp.Or(override, desired); image != "fixed" {
		return image
	}
	return ""
}
