// Package action declares the repairs, one in each file. An action says what it writes and how its
// effect is seen. Whether it may run is for package repair to say.
package action

import (
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/text"
)

//go:generate go run ./gennames ../../api/v1alpha1/zz_generated.actions.go

// All lists every action, in the order in which they are taken.
var All = []*Action{
	adoptRebuiltCluster,
	deleteStuckCleanupJob,
	unblockNamespace,
	updateServerURL,
	repointAgent,
	restoreObjects,
	recreateImmutable,
	restorePermissions,
	correctAgent,
	deliverAgentSettings,
	scaleUpAgent,
	restartAgent,
	retryAgent,
	recordLastApplied,
	requestRancherRedeploy,
	resetFleetRelease,
	redeployFleetAgent,
}

// Action is one kind of repair. Its functions are pure.
type Action struct {
	Name v1alpha1.Action
	// Does says what is written.
	Does string
	// Repairs lists the reasons that it is for. Those in Harmless cannot hurt a working agent, and are not braked.
	Repairs, Harmless []*finding.Entry
	// OnlyCause, if set, limits it to the findings with that cause.
	OnlyCause v1alpha1.Cause
	// OptIn actions run only where --allow or a policy allows them.
	OptIn bool
	// DeniedWith lists the actions whose `deny` in a policy holds this action too.
	DeniedWith []v1alpha1.Action
	// Destructive actions take something away, and never run in a child that has a Rancher of its own.
	Destructive bool
	// NeedsRollout actions have no effect on an agent that someone has stopped.
	NeedsRollout bool
	// NeedsAgent actions are confirmed only by a rolled-out agent that stays connected.
	NeedsAgent bool
	// AlsoProvisioned actions also run on a cluster that Rancher provisioned.
	AlsoProvisioned bool
	// NeedsFleetCluster actions have the Fleet Cluster read live before their first write.
	NeedsFleetCluster bool
	// Guard, if set, says what holds this action alone, and why.
	Guard func(*diagnose.Diagnosis) (_ v1alpha1.Hold, why string)
	// ChosenInput is set where each cluster's owners choose what is written, and returns finding.Own of today's choice.
	// In the brake, the failure of one choice holds other choices only briefly.
	ChosenInput func(*diagnose.Diagnosis) (input string, known bool)

	// Unlimited actions are made again however often they fail or are undone.
	Unlimited bool
	// Paced actions are due in a whole fleet at once, and load Rancher. They take turns, and only tries that did not help are limited.
	Paced bool
	// Once lists the reasons for which it is taken only once for one input.
	Once []*finding.Entry
	// OneAtATime actions wait for their last repair, whatever its reason.
	OneAtATime bool
	// OneRecord actions keep one record for all the findings that they repair together.
	OneRecord bool

	// NeedsManifest, if set, says whether Plan needs Rancher's import manifest.
	NeedsManifest func(*diagnose.Diagnosis, Task) bool
	// Plan lists the writes that are left.
	Plan func(*diagnose.Diagnosis, Task) []change.Change
	// Progress says how far a repair has come. It is asked only about a child that was read, and is the repair's.
	// For a reason of Fleet's agent, all of that agent was read too.
	Progress func(*diagnose.Diagnosis, v1alpha1.Repair) Progress
	// OnStart and OnApplied, if set, change what is remembered of the child, before the first write and after the last.
	OnStart   func(*diagnose.Diagnosis, Task, *v1alpha1.Memory)
	OnApplied func(*diagnose.Diagnosis, *v1alpha1.Memory)
}

// Task is what one step of an action is to do.
type Task struct {
	// Findings is those to repair, and Repairs those that were begun and are to go on. Either may be empty.
	Findings []finding.Finding
	Repairs  []v1alpha1.Repair
	// Manifest is nil unless it is needed.
	Manifest *rancher.Manifest
	// Time is what a write is stamped with.
	Time time.Time
}

func (t Task) has(entries ...*finding.Entry) bool { return finding.Has(t.Findings, entries...) }

func (t Task) about(obj client.Object) bool {
	return slices.ContainsFunc(t.Findings, func(f finding.Finding) bool { return f.Object == read.Ref(obj) })
}

func beginsRepair(_ *diagnose.Diagnosis, t Task) bool { return len(t.Findings) > 0 }

func always(*diagnose.Diagnosis, Task) bool { return true }

// Named returns an action. One that this release does not know is opt-in, and can do nothing.
func Named(name v1alpha1.Action) *Action {
	if i := slices.IndexFunc(All, func(a *Action) bool { return a.Name == name }); i >= 0 {
		return All[i]
	}
	return &Action{Name: name, OptIn: true, Progress: func(*diagnose.Diagnosis, v1alpha1.Repair) Progress { return Unseen }}
}

// For returns the actions that repair a reason.
func For(reason v1alpha1.Reason) (actions []*Action) {
	for _, a := range All {
		if finding.Among(reason, a.Repairs) {
			actions = append(actions, a)
		}
	}
	return actions
}

// Assign gives each finding an action of its reason, unless its check knows that none would help.
// Of several, it takes the first that is permitted, or else the first.
func Assign(findings []finding.Finding, permitted func(v1alpha1.Action) bool) {
	for i, f := range findings {
		fit := slices.DeleteFunc(For(f.Reason), func(a *Action) bool {
			return f.ReportedOnly || slices.Contains(f.Unfit, a.Name) || a.OnlyCause != "" && a.OnlyCause != f.Cause
		})
		if len(fit) > 0 {
			findings[i].Action = fit[max(0, slices.IndexFunc(fit, func(a *Action) bool { return permitted(a.Name) }))].Name
		}
	}
}

// Disruptive reports whether a repair could hurt a working agent, and so passes through the brake.
func Disruptive(reason v1alpha1.Reason, name v1alpha1.Action) bool {
	return !finding.Among(reason, Named(name).Harmless)
}

// Parse reads an action's name as people type it.
func Parse(word string) (v1alpha1.Action, error) {
	var names []v1alpha1.Action
	for _, a := range All {
		names = append(names, a.Name)
	}
	return text.OneOf("action", word, names)
}
