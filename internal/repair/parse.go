package repair

import (
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/text"
)

// ParseMode reads a mode as people type it.
func ParseMode(word string) (v1alpha1.Mode, error) {
	return text.OneOf("mode", word, []v1alpha1.Mode{v1alpha1.ModeRepair, v1alpha1.ModeObserve})
}

// ParseAction reads an action as people type it.
func ParseAction(word string) (v1alpha1.Action, error) {
	var actions []v1alpha1.Action
	for _, e := range finding.Actions {
		actions = append(actions, e.Action)
	}
	return text.OneOf("action", word, actions)
}
