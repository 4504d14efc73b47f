package agent

import (
	"time"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/text"
)

const agentRef = "Deployment " + rancher.Namespace + "/" + rancher.AgentName

// HostsRancher finds a Rancher server in the child.
func HostsRancher(s *Snapshot) []finding.Finding {
	// A terminating namespace loses the Service long before it loses that Rancher's other objects.
	if s.RancherService.Exists() || s.terminating() && finding.HostsRancher.In(s.Previous.Findings) {
		return one(finding.HostsRancher.On("Service cattle-system/rancher", "The child runs a Rancher of its own, so nothing in it is deleted or unblocked."))
	}
	return nil
}

func childIdentityChanged(s *Snapshot, _ time.Time) []finding.Finding {
	known, current := s.Previous.ChildUID, s.ChildUID()
	// An agent that runs here with this cluster's token was put here by someone with the right to.
	if known == "" || known == current || s.hasOurToken() && s.Rancher.Connected() && s.RolledOut() {
		return nil
	}
	return one(finding.ChildIdentityChanged.On("Namespace kube-system",
		"The UID of kube-system is %s, and was %s: this is another cluster than the one that was imported as %s.",
		text.Short(current), known, s.Rancher.Name).From(current))
}

// Unproven reports whether a child that is seen for the first time may be the wrong one: it has
// no trace of an agent, not even the RBAC that outlives cattle-system, and yet some agent is
// connected as this cluster.
func (s *Snapshot) Unproven() bool {
	return s.Previous.ChildUID == "" && s.Rancher.Connected() && !s.Deployment.Exists() && !s.hasOurToken() &&
		!s.AdminRole.Exists() && !s.AdminBinding.Exists()
}

func (s *Snapshot) hasOurToken() bool {
	owner, _ := s.TokenOwner.Found()
	return owner == s.Rancher.Name
}

// agentElsewhere finds an agent, or what a deleted one left behind, that does not point here.
func agentElsewhere(s *Snapshot, _ time.Time) []finding.Finding {
	f, found := s.elsewhere()
	if !found {
		return nil
	}
	f = f.From(s.Rancher.Name).Sharing(s.Server.URL, s.Server.InstallUUID)
	switch {
	case s.terminating():
		f = f.ReportOnly("Namespace cattle-system is being deleted, so nothing can be done until it is gone.")
	case s.Rancher.Connected() && f.Is(finding.ServerURLMismatch):
		f = f.As(v1alpha1.SeverityWarning).ReportOnly("The cluster is connected, so the agent is left alone. Once the new URL works from the child, annotate the Rancher cluster io.cattle.agent.force.deploy=true.")
	case s.Rancher.Connected():
		f = f.ReportOnly("Rancher says that the cluster is connected, so another child may be using this identity. Check that the kubeconfig leads to the right cluster.")
	}
	return one(s.blame(f, rancher.EnvServer))
}

func (s *Snapshot) elsewhere() (finding.Finding, bool) {
	object, uuid, strayURL := agentRef, "", ""
	if secret, ok := s.Credentials.Found(); ok {
		if !s.Deployment.Exists() {
			object = read.Ref(secret)
		}
		strayURL = s.stray(string(secret.Data["url"]))
	}
	if _, container, ok := s.agent(); ok {
		uuid = rancher.EnvValue(container.Env, rancher.EnvInstallUUID)
		if server, known := literal(container.Env, rancher.EnvServer); known && !s.overridden(rancher.EnvServer) && s.stray(server) != "" {
			strayURL = server
		}
	}
	sameInstall := uuid != "" && uuid == s.Server.InstallUUID
	otherInstall := uuid != "" && s.Server.InstallUUID != "" && !sameInstall
	owner, _ := s.TokenOwner.Found()

	switch {
	case s.Previous.Foreign && s.Deployment.Absent() && strayURL == "" && owner == "":
		return finding.ForeignAgent.On(object, "The agent is gone, and it belonged to another Rancher or another cluster, whose owners may be about to put it back."), true
	case owner != "" && !s.hasOurToken():
		return finding.ForeignAgent.On(object, "The agent has a token of Rancher cluster %s, not of %s.", text.Short(owner), s.Rancher.Name), true
	case strayURL != "" && (sameInstall || !s.Deployment.Exists() && s.hasOurToken()):
		if !s.Deployment.Exists() {
			return finding.Finding{}, false // Ours, and gone: it is restored with today's URL.
		}
		return finding.ServerURLMismatch.On(object, "The agent uses %s, and server-url is %s.", text.URL(strayURL), text.URL(s.Server.URL)), true
	case strayURL != "":
		return finding.ForeignAgent.On(object, "The agent belongs to the Rancher at %s, not to this one at %s.", text.URL(strayURL), text.URL(s.Server.URL)), true
	case otherInstall && !s.hasOurToken():
		return finding.ForeignAgent.On(object, "The agent uses this URL, but was deployed by another Rancher installation (%s), and has no token of this one.", text.Short(uuid)), true
	}
	return finding.Finding{}, false
}

// stray returns a URL that is set and is not server-url. Without server-url nothing can be judged.
func (s *Snapshot) stray(address string) string {
	if s.Server.URL == "" || rancher.SameURL(address, s.Server.URL) {
		return ""
	}
	return address
}

func (s *Snapshot) deploymentUID() string {
	if d, ok := s.Deployment.Found(); ok {
		return string(d.UID)
	}
	return ""
}
