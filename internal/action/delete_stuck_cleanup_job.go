package action

import (
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/finding"
)

var deleteStuckCleanupJob = &Action{
	Name:    "DeleteStuckCleanupJob",
	Does:    "Deletes Rancher's cleanup Job and its pods.",
	Repairs: []*finding.Entry{finding.CleanupJobStuck},
	OptIn:   true, Destructive: true,

	Plan: func(d *diagnose.Diagnosis, _ Task) (changes []change.Change) {
		_, stuck := d.Agent.Cleanups(d.Time)
		for _, job := range stuck {
			changes = append(changes, change.Delete(job))
		}
		return changes
	},
	Progress: setsInMotion,
}
