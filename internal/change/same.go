package change

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Same reports whether two changes do the same to the same object, whatever else in it has changed.
func Same(a, b Change) bool {
	switch {
	case a.Management != b.Management || a.String() != b.String():
		return false
	case a.Before == nil:
		return equality.Semantic.DeepEqual(a.After, b.After)
	case a.Before.GetUID() != b.Before.GetUID():
		return false
	case a.After == nil:
		return true
	}
	editsA, errA := a.edits()
	editsB, errB := b.edits()
	return errA == nil && errB == nil && slices.Equal(editsA, editsB)
}

// edits lists the values that a patch sets and, in a child, those that it replaces.
func (c Change) edits() ([]string, error) {
	if c.Management {
		data, err := client.MergeFrom(c.Before).Data(c.After)
		return []string{string(data)}, err
	}
	forward, err := operations(c.Before, c.After)
	back, backErr := operations(c.After, c.Before)
	var edits []string
	for _, operation := range append(forward, back...) {
		edits = append(edits, operation.Json())
	}
	slices.Sort(edits)
	return edits, errors.Join(err, backErr)
}
