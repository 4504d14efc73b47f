package cause_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/internal/cause"
)

func TestGoAndCurlReadNoProxyDifferently(t *testing.T) {
	for _, c := range []struct {
		noProxy, host        string
		goDirect, curlDirect bool
	}{
		{"", "rancher.example.com", false, false},
		{"*", "rancher.example.com", true, true},
		{".svc,*", "rancher.example.com", true, false},
		{".svc, Example.COM", "rancher.example.com", true, true},
		{".example.com", "rancher.example.com", true, true},
		{"ample.com", "rancher.example.com", false, false},
		{"*.example.com", "rancher.example.com", true, false},
		{".rancher.example.com", "rancher.example.com", false, true},
		{"rancher.example.com.", "rancher.example.com", false, true},
		{"rancher.example.com:443", "rancher.example.com", true, false},
		{"192.0.2.0/24", "192.0.2.7", true, true},
		{"2001:db8::7", "[2001:db8::7]", true, true},
	} {
		t.Run(c.noProxy, func(t *testing.T) {
			g, route := NewWithT(t), cause.Route{Proxy: "http://proxy.example.com:3128", NoProxy: c.noProxy}
			g.Expect(route.Direct(c.host)).To(Equal(c.goDirect), "Go")
			g.Expect(route.AsCurl().Direct(c.host)).To(Equal(c.curlDirect), "curl")
			g.Expect(route.AsCurl().Proxied(c.host)).To(Equal(!c.curlDirect), "curl")
		})
	}
}
