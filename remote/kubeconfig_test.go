package remote

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters:
- name: c
  cluster:
    server: https://child.example.com:6443
users:
- name: u
  user:
    token: s3cr3t-token
`

func edited(old, replacement string) string { return strings.Replace(kubeconfig, old, replacement, 1) }

var refusedKubeconfigs = map[string]struct{ data, want string }{
	"a credential plugin":      {kubeconfig + "    exec: {command: sh, apiVersion: client.authentication.k8s.io/v1}\n", "uses exec"},
	"one on an unused user":    {kubeconfig + "- {name: x, user: {exec: {command: sh}}}\n", "uses exec"},
	"an auth provider":         {kubeconfig + "    auth-provider: {name: oidc}\n", "uses auth-provider"},
	"a token file":             {kubeconfig + "    tokenFile: token\n", "tokenFile"},
	"a certificate file":       {kubeconfig + "    client-certificate: tls.crt\n", "client-certificate"},
	"a key file":               {kubeconfig + "    client-key: tls.key\n", "client-key"},
	"a CA file":                {edited("    server:", "    certificate-authority: ca.crt\n    server:"), "certificate-authority"},
	"plain HTTP":               {edited("https:", "http:"), "https://host"},
	"a password in the URL":    {edited("https://", "https://u:s3cr3t-token@"), "https://host"},
	"a token with a line":      {edited("s3cr3t-token", `"s3cr3t-token\nX: y"`), "line break"},
	"a context that is not":    {edited("current-context: c", "current-context: d"), "current-context"},
	"text that does not parse": {"s3cr3t-token: [", "does not parse"},
	"a huge one":               {kubeconfig + strings.Repeat("#", maxKubeconfigBytes), "limit of 256 KiB"},
}

func TestKubeconfigIsRefused(t *testing.T) {
	for name, tc := range refusedKubeconfigs {
		t.Run(name, func(t *testing.T) {
			_, err := parseKubeconfig([]byte(tc.data))
			NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(tc.want), Not(ContainSubstring("s3cr3t")))))
		})
	}
}

func TestKubeconfigIsAcceptedHoweverItIsSaved(t *testing.T) {
	for name, data := range map[string]string{
		"clean":                       kubeconfig,
		"with CRLF":                   strings.ReplaceAll(kubeconfig, "\n", "\r\n"),
		"with a BOM":                  "\ufeff" + kubeconfig,
		"with a document marker":      "---\n" + kubeconfig,
		"with a trailing slash":       edited("6443", "6443/"),
		"with an upper-case scheme":   edited("https", "HTTPS"),
		"with a newline in the token": edited("s3cr3t-token", `"s3cr3t-token\n"`),
		"with its only context unset": edited("current-context: c\n", ""),
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			config, err := parseKubeconfig([]byte(data))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(config.Host).To(Equal("https://child.example.com:6443"))
			g.Expect(config.BearerToken).To(Equal("s3cr3t-token"))
		})
	}
}

func FuzzKubeconfig(f *testing.F) {
	f.Add([]byte(kubeconfig))
	for _, tc := range refusedKubeconfigs {
		f.Add([]byte(tc.data[:min(len(tc.data), 1000)]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		g := NewWithT(t)
		config, err := parseKubeconfig(data)
		if err != nil {
			g.Expect(err.Error()).NotTo(ContainSubstring("s3cr3t"))
			return
		}
		g.Expect(config.ExecProvider).To(BeNil())
		g.Expect(config.AuthProvider).To(BeNil())
		g.Expect(config.BearerTokenFile + config.CAFile + config.CertFile + config.KeyFile).To(BeEmpty())
		g.Expect(config.Host).To(HavePrefix("https://"))
	})
}
