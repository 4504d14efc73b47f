// Package machines finds the machines that do not join their cluster, and says why. Package observe reads a
// Snapshot, and Check is a pure function of that Snapshot. Nothing here is ever repaired.
package machines

import (
	"slices"
	"time"

	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/timeutil"
)

// MaxExamined bounds the machines of one cluster whose Secrets are read.
const MaxExamined = 1000

// Snapshot is all that the checks know.
type Snapshot struct {
	Cluster    capi.Cluster
	Machines   []capi.Machine
	Server     rancher.Server
	StuckAfter time.Duration
	// Unreadable, if set, names a Machine that does not decode. Machines is then empty.
	Unreadable error

	// The rest is read only for machines that are overdue.

	// Plans has an entry for each of Rancher's machines that has been given a plan.
	Plans read.Result[map[string]Plan]
	// ExpiredTokens holds the names of the machines whose bootstrap token Rancher has invalidated.
	ExpiredTokens read.Result[map[string]bool]
	// StrictVerify is the value of STRICT_VERIFY among the cluster's agent variables, if it is there.
	StrictVerify string
	// UserDataDropped is true if a machine's node driver is set up in a way that is known to lose it.
	UserDataDropped bool
	// Nodes is unread if the child cannot be read.
	Nodes read.Result[[]Node]
}

// Plan is what a machine's plan Secret says of it. It has none of the plan, which holds credentials.
type Plan struct {
	Delivered                   time.Time
	CheckedIn, Failing, Applied bool
}

// Node is what tells whether a Node is a Machine's.
type Node struct {
	Name, ProviderID string
	Addresses        []string
	// Uninitialized is true while it has the taint that a cloud controller removes.
	Uninitialized bool
}

// state is how far a machine has got.
type state int

const (
	noInfrastructure state = iota
	awaitingPlan
	installerSilent
	agentSilent
	planFailing
	planUnfinished
	noNode
)

func ranchers(m capi.Machine) bool { return m.Bootstrap.Kind == "RKEBootstrap" }

// joining is false for a machine without a kubelet once its infrastructure is up: no more can be seen of it.
func joining(m capi.Machine) bool {
	return !m.Joined && !m.LeftAlone && (!m.Nodeless || !m.InfrastructureReady)
}

// state says how far a joining machine has got, and from when that counts as stuck.
func (s *Snapshot) state(m capi.Machine) (state, time.Time) {
	plans, _ := s.Plans.Found()
	plan, planned := plans[m.Name]
	due := timeutil.Latest(m.Created, m.InfrastructureReadyTime, plan.Delivered).Add(s.StuckAfter)
	switch {
	case !m.InfrastructureReady:
		return noInfrastructure, due
	case !ranchers(m) || plan.Applied:
		return noNode, due
	case !planned:
		return awaitingPlan, due
	case plan.Failing:
		return planFailing, due
	case plan.CheckedIn:
		return planUnfinished, due
	case m.InstallerRan:
		return agentSilent, due
	default:
		return installerSilent, due
	}
}

// stuck lists the machines that have been in a state for too long, the control plane first.
func (s *Snapshot) stuck(in state, now time.Time) []capi.Machine {
	var machines []capi.Machine
	for _, m := range s.Machines {
		if state, due := s.state(m); joining(m) && state == in && !now.Before(due) {
			machines = append(machines, m)
		}
	}
	slices.SortFunc(machines, byImportance)
	return machines
}

// AwaitingPlan lists Rancher's overdue machines that have no known plan.
func (s *Snapshot) AwaitingPlan(now time.Time) []capi.Machine { return s.stuck(awaitingPlan, now) }

// InstallerSilent lists the overdue machines that have a plan, and show no sign that the installer ran.
func (s *Snapshot) InstallerSilent(now time.Time) []capi.Machine {
	return s.stuck(installerSilent, now)
}

// NeedsNodes reports whether a look at the child's Nodes would make a finding more exact.
func (s *Snapshot) NeedsNodes(now time.Time) bool { return len(s.stuck(noNode, now)) > 0 }

// ControlPlaneLate reports whether a machine of the control plane is stuck.
func (s *Snapshot) ControlPlaneLate(now time.Time) bool {
	return slices.ContainsFunc(s.Machines, func(m capi.Machine) bool {
		_, due := s.state(m)
		return m.ControlPlane && joining(m) && !now.Before(due)
	})
}
