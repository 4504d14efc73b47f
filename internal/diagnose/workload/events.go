package workload

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/fault"
)

// Unread says why there is no log, as evidence.
func (s Signs) Unread() []string { return unread(s.LogErr) }

func unread(logErr error) []string {
	if logErr == nil {
		return nil
	}
	return []string{"Reading its log: " + fault.Describe(logErr)}
}

// LastSeen is when an Event last happened.
func LastSeen(e corev1.Event) metav1.Time {
	if e.Series != nil {
		return metav1.NewTime(e.Series.LastObservedTime.Time)
	}
	return cmp.Or(e.LastTimestamp, metav1.NewTime(e.EventTime.Time), e.CreationTimestamp)
}

// event is the latest Warning that matches and is no older than lastSuccess, or else an empty signal.
func (s Snapshot) event(lastSuccess time.Time, match func(corev1.Event) bool) cause.Signal {
	var signals cause.Signals
	for _, e := range s.Events {
		if match(e) {
			signals = append(signals, cause.Signal{Source: cause.Event, Time: LastSeen(e).Time, Text: e.Reason + ": " + e.Message})
		}
	}
	return signals.Current(lastSuccess).Last()
}

func (s Snapshot) explainEvent(e cause.Signal) cause.Cause {
	if e.Text == "" {
		return cause.Cause{}
	}
	return s.Explain(e).Showing("Event " + e.Text)
}

// aboutContainer includes an Event about the whole pod.
func aboutContainer(e corev1.Event, c container) bool {
	path := e.InvolvedObject.FieldPath
	return about(e, c.pod) && (path == "" || strings.HasSuffix(path, "{"+c.Name+"}"))
}

// about also tells a StatefulSet's pod from an earlier pod of its name.
func about(e corev1.Event, pod *corev1.Pod) bool {
	return e.InvolvedObject.Name == pod.Name && cmp.Or(e.InvolvedObject.UID, pod.UID) == pod.UID
}
