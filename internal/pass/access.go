package pass

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora/remora/internal/agent"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/remote"
)

// childError is a failure to read the child, which is a finding and not a failure of the pass.
type childError struct {
	error
	finding finding.Finding
}

func (e *childError) Unwrap() error { return e.error }

// accessError turns what is the child's fault into a childError. child is nil if connecting failed.
func (p *pass) accessError(err error, child *remote.Child) error {
	secret := "Secret " + p.Cluster.Key().String() + remote.KubeconfigSuffix
	var f finding.Finding
	switch {
	case errors.Is(err, remote.ErrKubeconfigMissing):
		f = finding.KubeconfigMissing.On(secret, "%v, so the child cannot be read.", err)
	case errors.Is(err, remote.ErrKubeconfigRejected):
		f = finding.KubeconfigRejected.On(secret, "%v.", err)
	case child == nil && !errors.Is(err, remote.ErrUnreachable):
		return err
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		f = finding.ChildUnauthorized.On("", "The child refuses the kubeconfig: %s.", child.Redact(err.Error()))
	case child != nil:
		f = finding.ChildUnreachable.On("", "The child cannot be read: %s.", child.Redact(err.Error()))
	default:
		f = finding.ChildUnreachable.On("", "The child cannot be read: %v.", err)
	}
	return &childError{error: err, finding: f}
}

// explainUnread knows that the kubeconfig of a cluster that Rancher provisioned leads through Rancher
// and the agent's tunnel, so that its silence says nothing of the control plane.
func (p *pass) explainUnread(ctx context.Context, v *view, f finding.Finding) []finding.Finding {
	if !v.link.Managed || !f.Is(finding.ChildUnreachable) {
		return []finding.Finding{f}
	}
	linked := v.link.Cluster
	f.Remedy = "Its kubeconfig leads through Rancher and the agent's tunnel. Check that Remora can reach Rancher's Service, at the setting internal-server-url."
	switch outage := p.rancherOutage(ctx, v); {
	case outage != nil:
		return []finding.Finding{f.WithRemedy(finding.RancherUnavailable.Remedy), agent.Unavailable(linked, outage)}
	case !linked.Connected():
		const remedy = "On a control plane node, with the kubeconfig in /etc/rancher, look at the agent: kubectl -n cattle-system describe pod -l app=cattle-cluster-agent, and its log."
		return []finding.Finding{f.WithRemedy("Its kubeconfig leads through the agent's tunnel: see RancherDisconnected."),
			finding.RancherDisconnected.On("Rancher cluster "+linked.Name,
				"Rancher says that the cluster is not connected. Rancher provisioned it, so its kubeconfig leads through the agent's tunnel, and the agent cannot be looked at.").WithRemedy(remedy)}
	case p.Outside:
		return []finding.Finding{finding.BehindRancher.On(p.Cluster.Ref(), "Rancher says that the cluster is connected. Its kubeconfig leads through Rancher, and does not work from here. %s", f.Message)}
	}
	return []finding.Finding{f}
}
