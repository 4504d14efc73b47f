package report

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/api/v1alpha1"
)

func TestNewFindings(t *testing.T) {
	saying := func(messages ...string) []v1alpha1.Finding {
		findings := []v1alpha1.Finding{}
		for _, message := range messages {
			findings = append(findings, v1alpha1.Finding{Reason: "RepairHeld", Message: message})
		}
		return findings
	}
	for name, tc := range map[string]struct{ before, after, want []v1alpha1.Finding }{
		"two at once are both new":     {saying(), saying("a", "b"), saying("a", "b")},
		"a second one like it is new":  {saying("b"), saying("a", "b"), saying("a")},
		"other words alone are not":    {saying("a"), saying("b"), saying()},
		"nor is one that stays behind": {saying("a", "b"), saying("b"), saying()},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(newFindings(tc.before, tc.after)).To(Equal(tc.want)) })
	}
}
