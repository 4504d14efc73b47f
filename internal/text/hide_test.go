package text

import (
	"encoding/base64"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/remora/remora/test/fixture"
)

func TestNoPartOfASecretIsLeftWhereverItIsCut(t *testing.T) {
	fixture.Property(t, 500, func(t *rapid.T) {
		g, secret := NewWithT(t), rapid.StringMatching(`[a-z0-9]{24,60}`).Draw(t, "secret")
		quoted := rapid.StringMatching(`[A-Z]{0,5}`).Draw(t, "before") + secret + "END"
		if rapid.Bool().Draw(t, "encoded") {
			quoted = base64.StdEncoding.EncodeToString([]byte(quoted))
		}
		shown := Hide("denied: "+quoted[:rapid.IntRange(0, len(quoted)).Draw(t, "cut")], secret)
		g.Expect(shown).To(HavePrefix("denied: "))
		g.Expect(len(strings.ReplaceAll(shown, hidden, ""))).To(BeNumerically("<", len("denied: ")+20), shown)
	})
}

func TestHideLeavesOtherWords(t *testing.T) {
	NewWithT(t).Expect(Hide("no room for s3cr3tt0ken99 in short", "s3cr3tt0ken99", "short", "")).To(Equal("no room for [hidden] in short"))
}
