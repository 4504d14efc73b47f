package diagnose

import (
	"cmp"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora/remora/internal/diagnose/agent"
	"github.com/remora/remora/internal/fault"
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
	secret, cause := s.Registration.Kubeconfig, fault.CauseOf(err)
	switch {
	case errors.Is(err, remote.ErrKubeconfigMissing):
		return []finding.Finding{finding.KubeconfigMissing.On(secret, "%s, so the child cannot be read.", words)}
	case errors.Is(err, remote.ErrKubeconfigRejected):
		return []finding.Finding{finding.KubeconfigRejected.On(secret, "%s.", words)}
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		return []finding.Finding{s.unauthorized()}
	case cause == fault.OverLimit:
		return []finding.Finding{finding.LimitExceeded.On("", "The child answers, with more than Remora reads: %s.", words)}
	}
	f := finding.ChildUnreachable.On("", "The child cannot be read: %s.", words)
	if s.Registration.Link.Managed && cause != fault.OpenFiles && cause != fault.Plugin {
		return s.unreadThroughRancher(f, cause)
	}
	return []finding.Finding{f.WithRemedy(cmp.Or(remedies[cause], f.Remedy))}
}

// remedies are for the causes that a look at the child's control plane would not find.
var remedies = map[fault.Cause]string{
	fault.OpenFiles: "The child is not at fault. Raise the limit of open files where Remora runs (ulimit -n), lower --concurrency, or share the clusters among more managers.",
	fault.Plugin:    "The child was not asked. Run kubectl with this kubeconfig to see the plugin's own error; then install the plugin, or log in again.",
	fault.Proxy:     "Remora goes to the child through a proxy: the kubeconfig's proxy-url, or else its own HTTPS_PROXY. Check that proxy, its credentials and that it can reach the child, or add the child's host to NO_PROXY.",
	fault.DNS:       "Check the host name in the kubeconfig's server, and DNS where Remora runs. A private name may need a forwarder or a VPN.",

	fault.UntrustedCertificate: "A server answers, and the kubeconfig's CA did not sign its certificate. Renew the kubeconfig if the child was rebuilt or has a new CA. Otherwise see whether its address now leads to another server, or a proxy inspects TLS.",
	fault.MisnamedCertificate:  "A server answers, with a certificate for other names. Add the kubeconfig's host to the API server's certificate, or correct server or tls-server-name in the kubeconfig.",
	fault.OutdatedCertificate:  "A server answers, with a certificate that is not valid today. Check the clock where Remora runs. If it is right, renew the API server's certificate.",
	fault.ClientCertificate:    "A server answers, and refuses the kubeconfig's client certificate, or wants one. Renew the kubeconfig.",
}

// unauthorized says what an API server does not: its 401 for an expired certificate is like any other.
func (s *Snapshot) unauthorized() finding.Finding {
	if life := s.ClientCertificate; life != nil && life.Expired(s.Time) {
		return finding.ChildUnauthorized.On("", "The child refuses the kubeconfig, whose client certificate %s.", life.End(s.Time)).
			WithRemedy(finding.KubeconfigExpiring.Remedy)
	}
	return finding.ChildUnauthorized.On("", "The child refuses the kubeconfig: %s.", s.Unread.Words)
}

// unreadThroughRancher knows that the kubeconfig of a cluster that Rancher provisioned leads through
// Rancher and the agent's tunnel, so that its silence says nothing of the control plane.
func (s *Snapshot) unreadThroughRancher(f finding.Finding, cause fault.Cause) []finding.Finding {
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
	case cause != "":
		return []finding.Finding{f.WithRemedy("Its kubeconfig leads to Rancher, so this is about Rancher's address. " + remedies[cause])}
	}
	return []finding.Finding{f.WithRemedy("Its kubeconfig leads through Rancher and the agent's tunnel. Check that Remora can reach Rancher's Service, at the setting internal-server-url.")}
}
