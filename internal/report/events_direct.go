package report

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/reference"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/text"
)

// DirectRecorder creates each Event before it returns, for a command that may end at any time. The status
// holds the same facts, so an Event that cannot be created is no failure.
type DirectRecorder struct {
	Client client.Client
	// User is whose command it is.
	User string
}

// Eventf implements events.EventRecorder.
func (r DirectRecorder) Eventf(regarding, related runtime.Object, eventType, reason, action, note string, args ...any) {
	about, err := reference.GetReference(r.Client.Scheme(), regarding)
	if err != nil || about.UID == "" {
		return
	}
	event := &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: about.Namespace, GenerateName: about.Name + "-"},
		EventTime:  metav1.NowMicro(), ReportingController: "remora", ReportingInstance: text.Clean(r.User, 128),
		Regarding: *about, Type: eventType, Reason: reason, Action: action, Note: fmt.Sprintf(note, args...),
	}
	event.Related, _ = related.(*corev1.ObjectReference)
	_ = r.Client.Create(context.Background(), event)
}
