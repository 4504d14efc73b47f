// Package workload says why an agent's pod does not run, does not last or does not connect. Rancher's agent
// and Fleet's share it. It gathers the signals of the pods, and package cause explains them.
package workload

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/internal/cause"
)

// Snapshot is an agent with its pods.
type Snapshot struct {
	cause.Program
	Signs
	// Container is the agent's main container.
	Container string
	// Helpers names further containers of the agent. Any other container is a sidecar, unless its name begins with the agent's.
	Helpers []string
	// Pods is those of the current spec that are not shutting down.
	Pods []*corev1.Pod
	// Rolling is true if Pods may include a pod of an earlier template.
	Rolling bool
	// Declared is the containers of the pods' template.
	Declared   []corev1.Container
	StuckAfter time.Duration
	// Skew is the child's clock minus ours.
	Skew time.Duration
	// LastSuccess is when the agent is known to have worked, by the child's clock. What it logged before then is history.
	LastSuccess time.Time
	// RightsGiven is when the agent last got its rights in the child, by the child's clock, if that is known.
	RightsGiven time.Time
	// Worked is when the current pods were last shown to work, by the child's clock. A run that began before then is no crash.
	Worked time.Time
	// FetchesCA is true if the start script downloads the cacerts setting, and RancherHasCA if that has a value.
	FetchesCA, RancherHasCA bool
	// FromSpec is a cause that the agent's spec proves. It explains a crash whose log is not known.
	FromSpec cause.Cause
}

// Lines is the agent's log since its latest success.
func (s Snapshot) Lines() cause.Signals { return cause.Lines(s.Log, s.Now).Current(s.LastSuccess) }

// Logged says what the log of a program that runs shows: the newest known error, the step at which it hangs, or else
// only evidence. Lines with one of the phrases go first.
func (s Snapshot) Logged(phrases ...string) cause.Cause {
	why, pod := s.Latest(s.Lines(), phrases...), s.suspect()
	if !why.Known() && pod != nil {
		proved := s.fromSpec(pod)
		proved.Passing = true // Its error may be yet to come.
		if found := cause.First(s.hung(), proved.Showing(why.Evidence...)); found.Known() {
			why = found
		}
	}
	return s.further(why, pod)
}

// age is how long ago the child's clock showed that time.
func (s Snapshot) age(t metav1.Time) time.Duration { return s.Now.Sub(t.Add(-s.Skew)) }
