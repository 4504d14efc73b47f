package cli

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestVerbosityIsTakenAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		"check -v web":        "check --v=1 web",
		"-v check":            "--v=1 check",
		"manager -v 4 --v 2":  "manager --v=4 --v=2",
		"manager -v4 -v=3":    "manager --v=4 -v=3",
		"check -- -v":         "check -- -v",
		"-v":                  "-v",
		"__complete check -v": "__complete check -v",
	} {
		NewWithT(t).Expect(spellVerbosity(strings.Fields(typed))).To(Equal(strings.Fields(want)), typed)
	}
}
