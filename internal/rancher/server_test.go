package rancher

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestSameURL(t *testing.T) {
	for other, want := range map[string]bool{
		"https://rancher.example.com/":       true,
		"HTTPS://Rancher.Example.COM:443\n":  true,
		"https://rancher.example.com.":       true,
		"https://rancher.example.com:8443":   false,
		"http://rancher.example.com":         false,
		"https://rancher.example.com/prefix": false,
		"https://rancher.example.com.evil":   false,
		"":                                   false,
	} {
		NewWithT(t).Expect(SameURL("https://rancher.example.com", other)).To(Equal(want), other)
	}
}

func TestMissingSettings(t *testing.T) {
	const versions = "imported-cluster-version-management"
	without := func(version, absent string) []string {
		values := map[string]string{
			"server-url": "https://rancher.example.com", "install-uuid": "u", "server-version": version,
			"cacerts": "", "agent-image": "", "agent-tls-mode": "", versions: "",
		}
		delete(values, absent)
		return missing(values)
	}
	g := NewWithT(t)
	for _, name := range []string{"server-url", "install-uuid", "cacerts", "server-version", "agent-image", "agent-tls-mode", versions} {
		g.Expect(without("v2.11.0", name)).To(ConsistOf(name))
	}
	g.Expect(without("v2.10.5", versions)).To(BeEmpty(), "that release has no such setting")
	g.Expect(missing(map[string]string{"server-url": "", "install-uuid": ""})).To(ContainElements("server-url", "install-uuid"))
}

func TestCAChecksumEndsInOneAddedNewline(t *testing.T) {
	g := NewWithT(t)
	const ofPEM = "70278335ab7cb0d139f9ebcaacbf93ea8ad5f614826f81f1454481f40abfac7a" // echo pem | sha256sum
	g.Expect(Server{}.CAChecksum()).To(BeEmpty())
	g.Expect(Server{CACerts: "pem"}.CAChecksum()).To(Equal(ofPEM))
	g.Expect(Server{CACerts: "pem\n"}.CAChecksum()).To(Equal(ofPEM))
}
