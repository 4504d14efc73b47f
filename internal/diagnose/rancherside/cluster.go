package rancherside

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/text"
)

// These checks are about what Rancher needs for this one cluster.

func (s *Snapshot) namespaceMissing() cause.Cause {
	namespace, found := s.Namespace.Found()
	const what = "namespace %s, which holds the cluster's tokens, nodes and projects, is %s"
	switch {
	case s.Namespace.Absent():
		return s.because(cause.ClusterNamespaceMissing, fmt.Sprintf(what, s.Rancher.Name, "missing"))
	case found && namespace.DeletionTimestamp != nil:
		return s.because(cause.ClusterNamespaceMissing, fmt.Sprintf(what, s.Rancher.Name, "being deleted"))
	}
	return cause.Cause{}
}

func (s *Snapshot) tokenSecretMissing() cause.Cause {
	if !s.TokenSecret.Absent() {
		return cause.Cause{}
	}
	return s.program().Because(cause.TokenSecretMissing, s.Rancher.Status.ServiceAccountTokenSecret)
}

// proxied knows that Rancher's client for a cluster obeys HTTPS_PROXY, and then asks the agent to connect to that proxy.
func (s *Snapshot) proxied() cause.Cause {
	// Rancher's Secrets and ConfigMaps are not read.
	route, _ := workload.Environment{}.Routes(s.Installation.Container())
	endpoint, err := url.Parse(s.Rancher.Status.APIEndpoint)
	if err != nil || !s.Rancher.Imported() || !route.Proxied(endpoint.Host) {
		return cause.Cause{}
	}
	why := s.because(cause.RancherGoesThroughProxy, "Rancher's pods have HTTPS_PROXY, and their NO_PROXY lacks "+
		text.Short(endpoint.Hostname())+", so their requests for the cluster's API server go to the proxy")
	why.Subject = text.Short(endpoint.Host)
	return why
}

// logged is the newest known error in Rancher's lines about this cluster.
func (s *Snapshot) logged() cause.Cause {
	for _, line := range slices.Backward(s.Installation.Log.About[s.Rancher.Name]) {
		why := s.program().Explain(line)
		// What has been read since goes before an older line.
		if why.Known() && (why.ID != cause.TokenSecretMissing || !s.TokenSecret.Exists()) {
			why.What = "the log says that " + why.What
			return why
		}
	}
	return cause.Cause{}
}
