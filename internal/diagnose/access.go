package diagnose

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora/remora/internal/diagnose/agent"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/remote"
)

// Unread is a failure to read the child, which is a finding and no failure of the pass.
type Unread struct {
	Err error
	// Words is the error's text without the kubeconfig's token.
	Words string
}

func (s *Snapshot) unread() []finding.Finding {
	err, words := s.Unread.Err, s.Unread.Words
	var secret string
	if cluster := s.Registration.Cluster; cluster != nil {
		secret = "Secret " + cluster.Key().String() + remote.KubeconfigSuffix
	}
	switch {
	case errors.Is(err, remote.ErrKubeconfigMissing):
		return []finding.Finding{finding.KubeconfigMissing.On(secret, "%s, so the child cannot be read.", words)}
	case errors.Is(err, remote.ErrKubeconfigRejected):
		return []finding.Finding{finding.KubeconfigRejected.On(secret, "%s.", words)}
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		return []finding.Finding{finding.ChildUnauthorized.On("", "The child refuses the kubeconfig: %s.", words)}
	}
	f := finding.ChildUnreachable.On("", "The child cannot be read: %s.", words)
	if s.Registration.Link.Managed {
		return s.unreadThroughRancher(f)
	}
	return []finding.Finding{f}
}

// unreadThroughRancher knows that the kubeconfig of a cluster that Rancher provisioned leads through
// Rancher and the agent's tunnel, so that its silence says nothing of the control plane.
func (s *Snapshot) unreadThroughRancher(f finding.Finding) []finding.Finding {
	switch linked := s.Registration.Link.Cluster; {
	case s.Outage != nil:
		return []finding.Finding{f.WithRemedy(finding.RancherUnavailable.Remedy), agent.Unavailable(linked, s.Outage)}
	case !linked.Connected():
		return []finding.Finding{
			f.WithRemedy("Its kubeconfig leads through the agent's tunnel: see RancherDisconnected."),
			finding.RancherDisconnected.On("Rancher cluster "+linked.Name,
				"Rancher says that the cluster is not connected. Rancher provisioned it, so its kubeconfig leads through the agent's tunnel, and the agent cannot be looked at.").
				WithRemedy("On a control plane node, with the kubeconfig in /etc/rancher, look at the agent: kubectl -n cattle-system describe pod -l app=cattle-cluster-agent, and its log."),
		}
	case s.Outside:
		return []finding.Finding{finding.BehindRancher.On(s.Registration.Ref,
			"Rancher says that the cluster is connected. Its kubeconfig leads through Rancher, and does not work from here. %s", f.Message)}
	}
	return []finding.Finding{f.WithRemedy("Its kubeconfig leads through Rancher and the agent's tunnel. Check that Remora can reach Rancher's Service, at the setting internal-server-url.")}
}
