package read

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/fault"
)

// unreadableKey is not a valid name, so no stored object has this annotation.
const unreadableKey = "remora: unreadable"

// MarkUnreadable notes, on an object in memory, that a part of it did not decode and was left out.
func MarkUnreadable(obj metav1.Object, why error) {
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[unreadableKey] = why.Error()
	obj.SetAnnotations(annotations)
}

// Unreadable returns a fault.Unreadable for a marked object, and nil for a whole one.
func Unreadable(obj metav1.Object) error {
	if why, marked := obj.GetAnnotations()[unreadableKey]; marked {
		return fault.Unreadable(why)
	}
	return nil
}

// AsUnreadable returns the fault.Unreadable that err wraps, or nil.
func AsUnreadable(err error) error {
	if why, ok := errors.AsType[fault.Unreadable](err); ok {
		return why
	}
	return nil
}

// Partly reads marked objects too, for which a reader of the management cluster otherwise fails.
// The caller must ask Unreadable of each one of which it uses more than the metadata.
func Partly(c client.Reader) client.Reader { return partly{c} }

type partly struct{ reader client.Reader }

func (p partly) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return ignoreUnreadable(p.reader.Get(ctx, key, obj, opts...))
}

func (p partly) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return ignoreUnreadable(p.reader.List(ctx, list, opts...))
}

func ignoreUnreadable(err error) error {
	if AsUnreadable(err) != nil {
		return nil
	}
	return err
}
