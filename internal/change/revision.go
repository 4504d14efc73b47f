package change

import (
	"path"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/text"
)

// Describe is the record of the changes. now is on the child's clock.
func Describe(changes []Change, scheme *runtime.Scheme, now time.Time) []v1alpha1.Write {
	writes := make([]v1alpha1.Write, len(changes))
	for i, c := range changes {
		obj := c.Object()
		gvk, _ := apiutil.GVKForObject(obj, scheme)
		writes[i] = v1alpha1.Write{
			Verb: c.Verb(), Object: text.Clean(gvk.Kind+" "+path.Join(obj.GetNamespace(), obj.GetName()), 400),
			APIVersion: text.Short(gvk.GroupVersion().String()), Management: c.Management, Before: c.revision(now),
		}
	}
	return writes
}

// revision notes the object as it was before the change. Only a Deployment's spec is ever patched,
// and its status keeps changing. now is on the clock of the object's cluster.
func (c Change) revision(now time.Time) v1alpha1.Revision {
	if c.Before == nil {
		// Not every object is read before it is created, so an earlier repair may have left it there.
		return v1alpha1.Revision{LastWritten: metav1.NewTime(now.Truncate(time.Second).Add(-time.Second))}
	}
	revision := v1alpha1.Revision{UID: text.Short(string(c.Before.GetUID())), LastWritten: LastWritten(c.Before)}
	if _, ok := c.Before.(*appsv1.Deployment); ok && c.Before.GetGeneration() > 0 {
		revision.Generation = c.Before.GetGeneration()
	} else {
		revision.ResourceVersion = text.Short(c.Before.GetResourceVersion())
	}
	return revision
}

// InferState says what an object, as it is now, shows of a write whose answer was lost. NotMade means
// not so far: a request can still be on its way.
func InferState(w v1alpha1.Write, now metav1.Object) v1alpha1.WriteState {
	was, written := w.Before, LastWritten(now)
	switch same := was.UID == string(now.GetUID()); {
	case same && (was.ResourceVersion == now.GetResourceVersion() || was.Generation > 0 && was.Generation == now.GetGeneration()):
		return v1alpha1.WriteNotMade
	case (w.Verb == v1alpha1.Create && !was.LastWritten.IsZero() || w.Verb == v1alpha1.Patch && same) && written.After(was.LastWritten.Time):
		return v1alpha1.WriteMade
	}
	return v1alpha1.WriteUnknown
}
