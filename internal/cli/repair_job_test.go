package cli

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/api/v1alpha1"
)

func TestOnlyARepairThatCanStillShowAnEffectIsWaitedFor(t *testing.T) {
	for name, tc := range map[string]struct {
		outcome v1alpha1.Outcome
		heldBy  v1alpha1.Hold
		want    bool
	}{
		"written":            {v1alpha1.OutcomeApplied, v1alpha1.HeldByHistory, true},
		"cut short":          {v1alpha1.OutcomeStarted, "", true},
		"cut short and held": {v1alpha1.OutcomeStarted, v1alpha1.HeldByAnnotation, false},
		"failed":             {v1alpha1.OutcomeFailed, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			j := job{subject: &subject{status: v1alpha1.RancherImportStatus{
				Findings: []v1alpha1.Finding{{Reason: "CredentialsStale", HeldBy: tc.heldBy}},
				Repairs:  []v1alpha1.Repair{{Reason: "CredentialsStale", Outcome: tc.outcome}},
			}}}
			NewWithT(t).Expect(j.verifying()).To(Equal(tc.want))
		})
	}
}
