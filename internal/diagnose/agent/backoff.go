package agent

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/timeutil"
)

// Crashing reports whether the agent is in a crash loop.
func (s *Snapshot) Crashing(now time.Time) bool { return s.workload(now).Crashing() }

// WaitingPod is the pod that only waits out a back-off, or nil.
func (s *Snapshot) WaitingPod(now time.Time) *corev1.Pod { return s.workload(now).WaitingPod() }

// sinceFailure leaves the pod alone where someone has stopped the agent.
func (s *Snapshot) sinceFailure(f finding.Finding, now time.Time) finding.Finding {
	w := s.workload(now)
	w.RightsGiven = s.rightsGiven()
	f = w.SinceFailure(f, s.Memory)
	f.ReportedOnly = f.ReportedOnly || s.Stopped() != ""
	return f
}

// rightsGiven is when the agent's role or binding was last written, by the child's clock. It is zero unless both are whole.
func (s *Snapshot) rightsGiven() (last time.Time) {
	role, hasRole := s.AdminRole.Found()
	binding, hasBinding := s.AdminBinding.Found()
	if !hasRole || !hasBinding {
		return last
	}
	for _, obj := range []client.Object{role, binding} {
		if fault, _ := s.permissionFault(Slot{Live: obj}); fault != nil {
			return time.Time{}
		}
		_, written := change.LastWrite(obj, func(change.Entry) bool { return true })
		last = timeutil.Latest(last, obj.GetCreationTimestamp().Time, written.Time)
	}
	return last
}
