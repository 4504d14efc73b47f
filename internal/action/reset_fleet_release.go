package action

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/finding"
)

// retryAnnotation wakes the agent: it looks at a BundleDeployment whenever an annotation changes.
const retryAnnotation = "remora.addons.cluster.x-k8s.io/retry"

var resetFleetRelease = &Action{
	Name:    "ResetFleetRelease",
	Does:    "Deletes the Helm Secrets that block the Fleet agent's own release, and has the agent try again. Nothing is uninstalled.",
	Repairs: []*finding.Entry{finding.FleetReleaseStuck},
	OptIn:   true, Destructive: true,
	AlsoProvisioned: true, NeedsFleetCluster: true, Guard: guardFleet,

	Plan: func(d *diagnose.Diagnosis, t Task) (changes []change.Change) {
		// Oldest first, so that a reset that is cut short leaves the same finding.
		if t.has(finding.FleetReleaseStuck) {
			for _, revision := range d.Fleet.Blocking() {
				changes = append(changes, change.Delete(revision.PartialObjectMetadata))
			}
		}
		if bundle, ok := d.Fleet.Bundle.Found(); ok {
			changes = append(changes, change.InManagement(change.Edit(bundle, func(b *rancherv3.BundleDeployment) {
				metav1.SetMetaDataAnnotation(&b.ObjectMeta, retryAnnotation, t.Time.UTC().Format(time.RFC3339Nano))
			}))...)
		}
		return changes
	},
	// The finding goes with the last Secret, whether or not the agent is woken, and whether or not that works.
	Progress: func(d *diagnose.Diagnosis, r v1alpha1.Repair) Progress {
		progress := setsInMotion(d, r)
		switch {
		case progress != Done && progress != Awaited || d.Fleet.ReleaseRecovered():
			return progress
		case r.Unfinished() && d.Fleet.Bundle.Exists() && r.MayHaveWritten(wrote(v1alpha1.Delete, "Secret ")) &&
			!r.Made(wrote(v1alpha1.Patch, "BundleDeployment ")):
			return Unfinished
		}
		return Awaited
	},
}
