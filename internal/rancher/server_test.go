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

func TestCAChecksumEndsInOneAddedNewline(t *testing.T) {
	g := NewWithT(t)
	const ofPEM = "70278335ab7cb0d139f9ebcaacbf93ea8ad5f614826f81f1454481f40abfac7a" // echo pem | sha256sum
	g.Expect(Server{}.CAChecksum()).To(BeEmpty())
	g.Expect(Server{CACerts: "pem"}.CAChecksum()).To(Equal(ofPEM))
	g.Expect(Server{CACerts: "pem\n"}.CAChecksum()).To(Equal(ofPEM))
}
