package rancher

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"k8s.io/client-go/rest"
)

// RouteFromOutside makes the kubeconfig of a cluster that Rancher provisioned work from outside the
// management cluster. It names Rancher's Service, and Rancher serves the same path at its own URL.
func (w *Web) RouteFromOutside(server Server, config *rest.Config) {
	internal, path, proxied := strings.Cut(config.Host, "/k8s/clusters/")
	base, err := origin(cmp.Or(w.address, server.URL))
	if !proxied || err != nil || !SameURL(internal, server.InternalURL) {
		return
	}
	config.Host, config.ServerName = base+"/k8s/clusters/"+path, ""
	config.CAData = bytes.TrimSpace(fmt.Appendf(nil, "%s\n%s", w.trustFor(server).caCerts, w.extraCA))
}
