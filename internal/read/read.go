// Package read keeps "absent" apart from "could not be read", so that a check cannot take one
// for the other.
package read

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/fault"
	"github.com/remora/remora/internal/text"
)

// Error is a failed read. Its text is safe to show, and the same from one try to the next.
type Error struct {
	Subject string
	Err     error
}

func (e *Error) Error() string {
	return "reading " + text.Short(e.Subject) + ": " + fault.Describe(e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Result is a value that was found, is known to be absent, or is unknown.
// The zero Result was never read, and is unknown.
type Result[T any] struct {
	value  T
	found  bool
	absent bool
	err    error
}

// Found wraps a value that was read.
func Found[T any](value T) Result[T] { return Result[T]{value: value, found: true} }

// Absent says that the API server has no such object.
func Absent[T any]() Result[T] { return Result[T]{absent: true} }

// Failed says that the read proves nothing.
func Failed[T any](err error) Result[T] { return Result[T]{err: err} }

// Found returns the value, if there is one.
func (r Result[T]) Found() (T, bool) { return r.value, r.found }

// Exists reports whether the object is known to exist.
func (r Result[T]) Exists() bool { return r.found }

// Absent reports whether the object is known not to exist.
func (r Result[T]) Absent() bool { return r.absent }

// Err is why the read failed, if it was tried and did.
func (r Result[T]) Err() error { return r.err }

// Get reads one object.
func Get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Reader, namespace, name string) Result[P] {
	obj := P(new(T))
	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj)
	switch {
	case IsAbsent(err, name):
		return Absent[P]()
	case err == nil && (obj.GetName() != name || obj.GetNamespace() != namespace):
		err = errors.New("the answer is not that object")
		fallthrough
	case err != nil:
		return Failed[P](&Error{Subject: Name(obj, namespace, name), Err: err})
	}
	return Found(obj)
}

// List reads a list of objects.
func List[T any, P interface {
	*T
	client.ObjectList
}](ctx context.Context, c client.Reader, opts ...client.ListOption) Result[P] {
	list := P(new(T))
	if err := c.List(ctx, list, opts...); err != nil {
		return Failed[P](&Error{Subject: "a " + kindOf(list), Err: err})
	}
	return Found(list)
}

// IsAbsent reports whether err is an API server's word that the named object does not exist.
// client-go also makes a NotFound of any 404, such as that of a misrouted load balancer.
func IsAbsent(err error, name string) bool {
	var status apierrors.APIStatus
	if !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) || !errors.As(err, &status) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name == name
}
