package lab_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/labtest"
	"github.com/remora/remora/test/lab/rancher"
)

func TestImportEndpoint(t *testing.T) {
	g, s := NewWithT(t), labtest.Own(t, lab.Options{})
	c := s.AddCluster(lab.ClusterOptions{NoChild: true}).Rancher
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.Rancher.CA())
	web := &http.Client{
		Transport:     &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	download := func(token string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.Rancher.URL()+"/v3/import/"+token+"_"+c.ID+".yaml", nil)
		s.Must(err)
		response, err := web.Do(request)
		if err != nil {
			return "failed"
		}
		defer response.Body.Close()
		body, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
		if err != nil {
			return "failed"
		}
		return response.Status + string(body)
	}
	manifest, err := c.ImportManifest()
	s.Must(err)
	good := "200 OK" + string(manifest)

	g.Expect(download(c.Token(c.ID))).To(Equal(good))
	g.Expect(good).NotTo(ContainSubstring("CATTLE_FEATURES"))
	g.Expect(download("wrong")).To(HavePrefix("400"))
	for _, fault := range rancher.Faults {
		s.Rancher.SetFault(fault)
		if web.Timeout = 0; fault == rancher.Slow {
			web.Timeout = 100 * time.Millisecond
		}
		g.Expect(download(c.Token(c.ID)) == good).To(BeFalse(), string(fault))
	}
	s.Rancher.SetFault(rancher.NoFault)
	g.Eventually(s.Rancher.Requests).Should(And(HaveField("Open", 0), HaveField("Downloads", BeNumerically(">", len(rancher.Faults)))))

	s.Must(s.Rancher.Upgrade(t.Context(), "v2.14.3"))
	g.Expect(download("unchecked")).To(HavePrefix("200"))
}

// The sample values are those that the upstream manifests were rendered with.
func TestManifestsEqualThoseOfRancher(t *testing.T) {
	manifests := labtest.Upstream(t, "manifests")
	s, ctx := labtest.Own(t, lab.Options{Rancher: rancher.Options{PublicCA: true}}), t.Context()
	s.Must(s.Rancher.SetSetting(ctx, "server-url", "https://rancher.example.com"))
	s.Must(s.Rancher.SetSetting(ctx, "install-uuid", "11111111-2222-3333-4444-555555555555"))
	c := s.AddCluster(lab.ClusterOptions{NoChild: true, Rancher: rancher.ClusterOptions{ID: "c-abc12"}}).Rancher
	s.Must(c.SetToken(ctx, c.ID, "exampletokenimport"))
	s.Must(c.SetToken(ctx, rancher.SystemToken, "exampletokensystem"))

	for _, version := range rancher.Versions {
		s.Must(s.Rancher.Upgrade(ctx, version))
		for phase, render := range map[string]func() ([]byte, error){"import": c.ImportManifest, "deployed": c.DeployedManifest} {
			t.Run(string(version)+" "+phase, func(t *testing.T) {
				g := NewWithT(t)
				theirs, err := os.ReadFile(manifests + "/" + string(version) + "-" + phase + ".yaml")
				g.Expect(err).NotTo(HaveOccurred())
				want, err := rancher.Parse(theirs)
				g.Expect(err).NotTo(HaveOccurred())
				ours, err := render()
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(rancher.Parse(ours)).To(BeComparableTo(want))
			})
		}
	}
}

func TestUpstreamManifestsImport(t *testing.T) {
	for name, files := range map[string][2]string{
		"released":     {"manifests/v2.15.0-import.yaml", "manifests/v2.15.0-deployed.yaml"},
		"not released": {"golden/test-provisioned-import-with-scheduling-customization-initial-registration.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			options := rancher.ManifestOptions{ImportFile: labtest.Upstream(t, files[0])}
			if files[1] != "" {
				options.DeployedFile = labtest.Upstream(t, files[1])
			}
			c := labtest.Shared(t).Import(lab.ClusterOptions{Rancher: rancher.ClusterOptions{Manifest: options}})
			NewWithT(t).Expect(c.Rancher.Deploys()).To(Equal(1))
		})
	}
}
