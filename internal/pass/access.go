package pass

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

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
