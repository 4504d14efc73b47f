package change

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/fault"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/text"
)

// Error is a refused write. Its text is safe to show.
type Error struct {
	Change Change
	Err    error
}

// Error hides what a Secret holds, since an admission webhook may quote the object that it refuses.
func (e *Error) Error() string {
	var values []string
	for _, obj := range []client.Object{e.Change.Before, e.Change.After} {
		if secret, ok := obj.(*corev1.Secret); ok {
			for key, value := range secret.Data {
				if key != "url" && key != "namespace" {
					values = append(values, string(value))
				}
			}
		}
	}
	return text.Short(e.Change.String()) + ": " + text.Hide(fault.Describe(e.Err), values...)
}

func (e *Error) Unwrap() error { return e.Err }

// Raced reports whether a write failed because someone else wrote first.
func Raced(err error) bool {
	var failed *Error
	switch {
	case !errors.As(err, &failed):
		return false
	case failed.Change.Before == nil:
		return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || read.IsAbsent(err, failed.Change.After.GetNamespace())
	default:
		return apierrors.IsConflict(err) || read.IsAbsent(err, failed.Change.Before.GetName())
	}
}

var webhookFault = regexp.MustCompile(`failed calling webhook|admission webhook`)

// Refused reports whether an API server turned a write down, which proves that it was not made. Of its
// own faults only a failed webhook proves that: storage may report one for a write that it kept.
func Refused(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && !Raced(err) && !apierrors.IsUnexpectedServerError(err) &&
		(status.Status().Code < http.StatusInternalServerError || webhookFault.MatchString(status.Status().Message))
}

// ApplyAll makes the changes in order, up to the first that fails and is not optional, and returns
// those it made and the first error.
// An object that someone else created first is no failure: the next read judges it.
func ApplyAll(ctx context.Context, changes []Change, child, management client.Writer) ([]Change, error) {
	var made []Change
	var first error
	for stop := false; len(changes) > 0 && !stop; {
		n := 1
		for n < len(changes) && changes[n].Alongside {
			n++
		}
		errs, writes := make([]error, n), make([]func(), n)
		for i, c := range changes[:n] {
			w := child
			if c.Management {
				w = management
			}
			writes[i] = func() { errs[i] = c.Apply(ctx, w) }
		}
		read.Together(writes...)

		for i, err := range errs {
			if err == nil {
				made = append(made, changes[i])
			} else if !apierrors.IsAlreadyExists(err) {
				first, stop = cmp.Or(first, err), stop || !changes[i].Optional
			}
		}
		changes = changes[n:]
	}
	return made, first
}
