package repair

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/action"
)

func TestOnlyTheResultsOfARestoreCanWait(t *testing.T) {
	for _, a := range action.All {
		NewWithT(t).Expect(Step{Action: a}.ResultsCanWait()).To(Equal(a.Name == v1alpha1.RestoreObjects), string(a.Name))
	}
}
