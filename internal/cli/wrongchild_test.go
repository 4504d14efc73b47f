package cli

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/pass"
)

func TestAConnectedClustersIdentityIsNotGivenToAnotherChild(t *testing.T) {
	for name, tc := range map[string]struct {
		reason    v1alpha1.Reason
		connected metav1.ConditionStatus
		owned     bool
		refused   bool
	}{
		"a child with no namespace is not the connected one": {"NamespaceMissing", metav1.ConditionTrue, false, true},
		"nor is one that is losing it":                       {"NamespaceTerminating", metav1.ConditionTrue, false, true},
		"nor one with no agent":                              {"AgentMissing", metav1.ConditionTrue, false, true},
		"nor one with a dead token":                          {"CredentialsStale", metav1.ConditionTrue, false, true},
		"a disconnected cluster may have lost its agent":     {"AgentMissing", metav1.ConditionFalse, false, false},
		"a connected one may have lost its Secret":           {"ObjectMissing", metav1.ConditionTrue, false, false},
		"a Cluster's own kubeconfig is not in doubt":         {"AgentMissing", metav1.ConditionTrue, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := &subject{status: v1alpha1.RancherImportStatus{
				Findings:   []v1alpha1.Finding{{Reason: tc.reason}},
				Conditions: []metav1.Condition{{Type: v1alpha1.RancherConnectedCondition, Status: tc.connected}},
			}}
			if !tc.owned {
				s.unowned = &pass.Unowned{RancherCluster: "c-m4x7q"}
			}
			NewWithT(t).Expect(s.wrongChild() != nil).To(Equal(tc.refused))
		})
	}
}
