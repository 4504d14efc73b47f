package action

import (
	"slices"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/diagnose/agent"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/read"
)

var recreateImmutable = &Action{
	Name:    "RecreateImmutable",
	Does:    "Deletes the ClusterRoleBinding and creates it again as Rancher's manifest has it.",
	Repairs: []*finding.Entry{finding.ImmutableFieldConflict},
	OptIn:   true, Destructive: true, NeedsAgent: true,

	NeedsManifest: always,
	Plan: func(d *diagnose.Diagnosis, t Task) (changes []change.Change) {
		for _, slot := range d.Agent.Slots() {
			switch {
			case t.about(slot.Blank):
				changes = append(changes, change.Delete(slot.Live), change.Create(t.Manifest.Like(slot.Blank)))
			case slices.ContainsFunc(t.Repairs, func(r v1alpha1.Repair) bool { return createLeft(slot, r) }):
				changes = append(changes, change.Create(t.Manifest.Like(slot.Blank)))
			}
		}
		return changes
	},
	Progress: func(d *diagnose.Diagnosis, r v1alpha1.Repair) Progress {
		if slices.ContainsFunc(d.Agent.Slots(), func(slot agent.Slot) bool { return createLeft(slot, r) }) {
			return Unfinished
		}
		return endsWithWrite(d, r)
	},
}

// createLeft reports whether a repair has deleted the binding, which ended its finding, and not created it.
func createLeft(slot agent.Slot, r v1alpha1.Repair) bool {
	ref := read.Ref(slot.Blank)
	return slot.Absent && r.Unfinished() && r.Input == (finding.Finding{}).From(ref).Input && r.MayHaveWritten(wrote(v1alpha1.Delete, ref))
}
