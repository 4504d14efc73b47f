package cli

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
)

func TestGeneratedDocsAreCurrent(t *testing.T) {
	pages, err := Docs("../../docs")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for path, want := range pages {
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is out of date: run `make generate`", path)
		}
	}
	NewWithT(t).Expect(pages["../../docs/configuration.md"]).To(ContainSubstring("| `--verify-interval` | `10m0s` |"))
}
