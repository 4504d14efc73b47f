package fleet

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
)

// tokenLife is how long the token in a bootstrap Secret lasts at most.
const tokenLife = 12 * time.Hour

// cause is why an agent does not reach Fleet. Without a remedy of its own, a redeploy helps.
type cause struct{ what, remedy string }

func (c cause) report(f finding.Finding) finding.Finding {
	if c.remedy == "" {
		return f
	}
	return f.ReportOnly(c.remedy + " A redeploy would change nothing.")
}

func registrationFailing(s *Snapshot, w Workload, now time.Time) finding.Finding {
	why := s.registrationCause(now)
	f := finding.FleetRegistrationFailing.On(w.Ref, "The Fleet agent cannot register, so no bundle is deployed: %s.", why.what)
	if s.logged() == notFound {
		f.Message += " It logs `the server could not find the requested resource (post clusterregistrations.meta.k8s.io)`." +
			" There is no such CRD to look for: client-go prints that group for any 404 that is not a Kubernetes Status."
	}
	return why.report(f)
}

func (s *Snapshot) registrationCause(now time.Time) cause {
	config, _ := s.Config.Found()
	bootstrap, _ := s.Bootstrap.Found()
	address := text.URL(bootstrap.URL)
	switch network := s.networkCause(address); {
	case s.Registrations.Absent():
		return cause{"the management cluster lacks the CRD clusterregistrations.fleet.cattle.io", "Reinstall the fleet-crd chart in the management cluster."}
	case config.URL == "":
		return cause{"Fleet has no apiServerURL to give it", "Set Rancher's server-url, from which Rancher fills " + config.Source + "."}
	case s.Bootstrap.Absent() && s.Credentials.Exists() && (s.logged() == unreachable || s.logged() == unresolved):
		// An agent that starts without a network blames its credentials, and tries them again each minute.
		return s.networkCause(text.URL(config.URL))
	case s.Bootstrap.Absent():
		return cause{what: "it has no working credentials, and Secret " + bootstrapName + ", with which it would get new ones, is gone"}
	case !rancher.SameURL(bootstrap.URL, config.URL):
		return cause{what: fmt.Sprintf("Secret %s is stale: its apiServerURL is %s, and %s has %s", bootstrapName, address, config.Source, text.URL(config.URL))}
	case !slices.Equal(strings.Fields(bootstrap.CA), strings.Fields(config.CA)):
		return cause{what: fmt.Sprintf("Secret %s is stale: its apiServerCA for %s is not the CA that Fleet is configured with", bootstrapName, address)}
	case s.logged() == unauthorized:
		return cause{what: fmt.Sprintf("%s rejects the token in Secret %s (Unauthorized)", address, bootstrapName)}
	case s.ungranted(bootstrap):
		return cause{"its ClusterRegistration has arrived, and Fleet has not granted it",
			"Read the log of container fleet-agentmanagement of Deployment cattle-fleet-system/fleet-controller in the management cluster."}
	case !rancher.SameURL(config.URL, s.Server.URL) || hasPath(config.URL):
		return cause{fmt.Sprintf("the first suspect is its apiServerURL %s, from %s, which is not the bare address in Rancher's server-url (%s)%s",
			address, config.Source, text.URL(s.Server.URL), also(network.what)),
			"Unless that address is deliberate, correct apiServerURL there. If it is, make it pass /apis/fleet.cattle.io on to the management cluster."}
	case network.what != "":
		return network
	case now.Sub(s.ours(bootstrap.Created)) >= tokenLife:
		return cause{what: fmt.Sprintf("the token in Secret %s is past its 12 hours", bootstrapName)}
	}
	return cause{fmt.Sprintf("its apiServerURL %s and its CA are what Fleet is configured with, and no known error could be read from its log", address),
		"Look for `Failed to register agent` in its log: " + s.logCommand() + "."}
}

// networkCause is what the log shows of the way to Fleet. No redeploy changes that.
func (s *Snapshot) networkCause(address string) cause {
	switch s.logged() {
	case notFound:
		return cause{fmt.Sprintf("its apiServerURL %s answers 404", address),
			"From a pod in the child, check what that host resolves to, and that no ingress or proxy answers /apis/fleet.cattle.io in Rancher's place."}
	case untrusted:
		return cause{fmt.Sprintf("the CA that it was given does not vouch for the certificate of %s (x509)", address),
			"Put the CA of Rancher's certificate in key cacerts.pem of Secret cattle-system/tls-ca, with the chart value privateCA=true, and restart Rancher: its read-only setting cacerts follows. " +
				"For a public CA, set agent-tls-mode to system-store. Also look for a proxy that intercepts TLS."}
	case unresolved:
		return cause{fmt.Sprintf("DNS in the child cannot resolve the host of %s", address), "Fix DNS in the child."}
	case unreachable:
		return cause{fmt.Sprintf("it cannot reach %s from the child", address),
			"Check firewalls, network policies and the agent's proxy variables. The Fleet agent does not use Rancher's tunnel."}
	}
	return cause{}
}

func (s *Snapshot) ungranted(bootstrap Bootstrap) bool {
	list, ok := s.Registrations.Found()
	id := s.Cluster().Spec.ClientID
	if !ok || id == "" || s.logged() != noKnownError {
		return false
	}
	own := slices.DeleteFunc(slices.Clone(list.Items), func(r rancherv3.ClusterRegistration) bool {
		return r.Spec.ClientID != id || r.CreationTimestamp.Time.Before(s.ours(bootstrap.Created))
	})
	return len(own) > 0 && !slices.ContainsFunc(own, func(r rancherv3.ClusterRegistration) bool { return r.Status.Granted })
}

func (s *Snapshot) logCommand() string {
	return fmt.Sprintf("kubectl -n %s logs -l app=%s --all-containers", s.namespace(), agentName)
}

func hasPath(address string) bool {
	u, err := url.Parse(strings.TrimSpace(address))
	return err == nil && strings.Trim(u.Path, "/") != ""
}

func also(what string) string {
	if what == "" {
		return ""
	}
	return "; " + what
}
