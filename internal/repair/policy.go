// Package repair decides whether a repair may run: by policy, by its own history and by the brake.
package repair

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/text"
)

// Flags is what applies to a Cluster that no policy matches, and --read-only, which beats them all.
type Flags struct {
	Mode     v1alpha1.Mode
	Allow    []v1alpha1.Action
	ReadOnly bool
}

// Policy is what applies to one Cluster.
type Policy struct {
	flags Flags
	// matched is the matching policies of the highest priority. Each must permit an action.
	matched []v1alpha1.RancherImportPolicy
}

// Choose finds the policy for a Cluster with these labels.
func Choose(flags Flags, policies []v1alpha1.RancherImportPolicy, namespaceLabels, clusterLabels labels.Set) Policy {
	chosen := Policy{flags: flags}
	for _, p := range policies {
		// A policy that cannot be read may be the one that protects this Cluster.
		if invalid(p) == nil && (!matches(p.Spec.NamespaceSelector, namespaceLabels) || !matches(p.Spec.ClusterSelector, clusterLabels)) {
			continue
		}
		switch {
		case len(chosen.matched) == 0 || p.Spec.Priority > chosen.matched[0].Spec.Priority:
			chosen.matched = []v1alpha1.RancherImportPolicy{p}
		case p.Spec.Priority == chosen.matched[0].Spec.Priority:
			chosen.matched = append(chosen.matched, p)
		}
	}
	slices.SortFunc(chosen.matched, func(a, b v1alpha1.RancherImportPolicy) int { return strings.Compare(a.Name, b.Name) })
	return chosen
}

// Refusal says which flag or policy line would let the action run, or nothing if it may.
func (p Policy) Refusal(action v1alpha1.Action) string {
	optIn := finding.ActionOf(action).OptIn
	var needs []string
	if p.flags.ReadOnly {
		needs = append(needs, "run Remora without --read-only")
	}
	if len(p.matched) == 0 {
		if p.flags.Mode == v1alpha1.ModeObserve {
			needs = append(needs, "pass --mode=Repair, or match the Cluster with a RancherImportPolicy that has `mode: Repair`")
		}
		if optIn && !slices.Contains(p.flags.Allow, action) {
			needs = append(needs, fmt.Sprintf("pass --allow=%s, or match the Cluster with a RancherImportPolicy that has `allow: [%[1]s]`", action))
		}
	}
	for _, policy := range p.matched {
		spec, name := policy.Spec, "RancherImportPolicy "+policy.Name
		if err := invalid(policy); err != nil {
			needs = append(needs, fmt.Sprintf("correct the selector of %s (%s)", name, text.Short(err.Error())))
			continue
		}
		if spec.Mode == v1alpha1.ModeObserve {
			needs = append(needs, "set `mode: Repair` in "+name)
		}
		if slices.Contains(spec.Deny, action) {
			needs = append(needs, fmt.Sprintf("take %s out of `deny` in %s", action, name))
		}
		if optIn && !slices.Contains(spec.Allow, action) {
			needs = append(needs, fmt.Sprintf("add `allow: [%s]` to %s", action, name))
		}
	}
	if len(needs) == 0 {
		return ""
	}
	return fmt.Sprintf("To let Remora do this (%s), %s.", action, strings.Join(needs, "; and "))
}

func invalid(p v1alpha1.RancherImportPolicy) error {
	if _, err := compile(p.Spec.NamespaceSelector); err != nil {
		return err
	}
	_, err := compile(p.Spec.ClusterSelector)
	return err
}

func matches(s *v1alpha1.Selector, set labels.Set) bool {
	selector, err := compile(s)
	return err == nil && selector.Matches(set)
}

func compile(s *v1alpha1.Selector) (labels.Selector, error) {
	var selector metav1.LabelSelector
	if s != nil {
		selector.MatchLabels = s.MatchLabels
		for _, r := range s.MatchExpressions {
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement(r))
		}
	}
	return metav1.LabelSelectorAsSelector(&selector)
}
