package workload

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/redact"
)

// Signs is what is read about pods that are in trouble. Without one, a finding is less exact and says where to look.
type Signs struct {
	// Log is the end of the log of the container that crashes, or else of the one that runs.
	Log string
	// LogErr is why there is none.
	LogErr error
	// PreviousLog is that of the last run of a container that keeps being restarted.
	PreviousLog    string
	PreviousLogErr error
	// Events is the Warnings about the workload and its pods, oldest first.
	Events []corev1.Event
	// EventsErr is why Events may be incomplete.
	EventsErr error
	Return    RancherReturn
	// Given is what the pods were given, and what all of the above may therefore repeat.
	Given *redact.Secrets
	// Around is read after the other Signs, which say what can matter.
	Around Surroundings
}

// Needs says which Signs are worth a read. The zero value asks for none.
type Needs struct {
	// Namespace, Name and Pods are the agent's.
	Namespace, Name string
	Pods            []*corev1.Pod

	Given, Events    bool
	Log, PreviousLog *Run
}

// Run is the current or the previous run of a container.
type Run struct {
	Pod       *corev1.Pod
	Container string
	Previous  bool
}

// Needs asks nothing about sound pods, unless the agent is in doubt for another reason.
func (s Snapshot) Needs(inDoubt bool) Needs {
	restarted, restarting := s.first(s.restarting)
	_, troubled := s.first(func(c container) bool { return s.crashing(c) || c.State.Waiting != nil })
	needs := Needs{Namespace: s.Namespace, Name: s.Name, Pods: s.Pods}
	needs.Events = inDoubt || restarting || !s.running()
	needs.Given = needs.Events || troubled || s.Sidecar().Known()
	if crashed, ok := s.first(s.crashing); ok {
		needs.Log = &Run{Pod: crashed.pod, Container: crashed.Name, Previous: crashed.State.Running != nil}
	} else if running, ok := s.first(container.atWork); ok && inDoubt {
		needs.Log = &Run{Pod: running.pod, Container: running.Name}
	}
	if restarting {
		needs.PreviousLog = &Run{Pod: restarted.pod, Container: restarted.Name, Previous: true}
	}
	return needs
}
