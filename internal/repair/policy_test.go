package repair

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
)

func TestRefusal(t *testing.T) {
	type spec = v1alpha1.RancherImportPolicySpec
	var (
		scaleUp, restore = v1alpha1.ScaleUpAgent, v1alpha1.RestoreObjects
		allowed          = []v1alpha1.Action{scaleUp}
		observe          = Flags{Mode: v1alpha1.ModeObserve}
		labelled         = func(key string) *v1alpha1.Selector {
			return &v1alpha1.Selector{MatchLabels: map[string]string{key: "yes"}}
		}
	)
	for name, tc := range map[string]struct {
		flags    Flags
		policies []spec
		action   v1alpha1.Action
		want     string
	}{
		"the main job is on by default":      {action: restore},
		"an opt-in action names its flag":    {action: scaleUp, want: "--allow=ScaleUpAgent"},
		"the flag allows it":                 {flags: Flags{Allow: allowed}, action: scaleUp},
		"Observe stops all":                  {flags: observe, action: restore, want: "--mode=Repair"},
		"a canary's policy beats Observe":    {flags: observe, policies: []spec{{ClusterSelector: labelled("canary")}}, action: restore},
		"only where it matches":              {flags: observe, policies: []spec{{NamespaceSelector: labelled("canary")}}, action: restore, want: "--mode=Repair"},
		"a policy replaces --allow":          {flags: Flags{Allow: allowed}, policies: []spec{{}}, action: scaleUp, want: "add `allow: [ScaleUpAgent]` to RancherImportPolicy a"},
		"--read-only beats every policy":     {flags: Flags{ReadOnly: true}, policies: []spec{{Allow: allowed}}, action: scaleUp, want: "without --read-only"},
		"deny stops a default action":        {policies: []spec{{Deny: []v1alpha1.Action{restore}}}, action: restore, want: "out of `deny`"},
		"the highest priority applies":       {policies: []spec{{Mode: v1alpha1.ModeObserve, Priority: -1}, {Allow: allowed}}, action: scaleUp},
		"the more cautious wins a tie":       {policies: []spec{{}, {Mode: v1alpha1.ModeObserve}}, action: restore, want: "RancherImportPolicy b"},
		"each of a tie must allow":           {policies: []spec{{Allow: allowed}, {}}, action: scaleUp, want: "RancherImportPolicy b"},
		"an unreadable selector grants none": {policies: []spec{{ClusterSelector: labelled("not a key")}}, action: restore, want: "correct the selector"},
	} {
		t.Run(name, func(t *testing.T) {
			var policies []v1alpha1.RancherImportPolicy
			for i, s := range tc.policies {
				policies = append(policies, v1alpha1.RancherImportPolicy{ObjectMeta: metav1.ObjectMeta{Name: string(rune('a' + i))}, Spec: s})
			}
			if refusal := Choose(tc.flags, policies, nil, map[string]string{"canary": "yes"}).Refusal(tc.action); tc.want == "" {
				NewWithT(t).Expect(refusal).To(BeEmpty())
			} else {
				NewWithT(t).Expect(refusal).To(ContainSubstring(tc.want))
			}
		})
	}
}
