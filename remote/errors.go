package remote

import (
	"errors"

	"github.com/remora/remora/internal/fault"
)

// Why Connect gives no child. Each is wrapped in an *Error.
var (
	ErrKubeconfigMissing  = errors.New("the kubeconfig is missing")
	ErrKubeconfigRejected = errors.New("the kubeconfig is rejected")
	ErrUnreachable        = errors.New("the child is unreachable")
)

// ErrConnecting says that a child has yet to answer a probe. The pool notifies when it does, or when
// it is given up on.
var ErrConnecting = errors.New("still connecting to the child")

// Error is a fault of a child or of its kubeconfig, as against a failure to read the management
// cluster. Its text is safe to show.
type Error struct {
	// Kind is ErrKubeconfigMissing, ErrKubeconfigRejected or ErrUnreachable.
	Kind   error
	Detail string
	// Cause, if set, is why a child that may well be up was given up on.
	Cause fault.Cause
}

func (e *Error) Error() string { return e.Detail }

func (e *Error) Unwrap() []error { return []error{e.Kind, e.Cause} }
