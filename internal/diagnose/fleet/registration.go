package fleet

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
)

// tokenLife is how long the token in a bootstrap Secret lasts at most.
const tokenLife = 12 * time.Hour

// cause is why an agent does not reach Fleet. Without a remedy of its own, a redeploy is offered.
type cause struct{ what, remedy string }

// certain is a cause that is known, and that no redeploy touches.
func certain(why workload.Cause) cause {
	if !why.Known() {
		return cause{}
	}
	return cause{why.What, why.Remedy + " A redeploy would change nothing."}
}

func (c cause) report(f finding.Finding, logged workload.Cause, signs workload.Signs) finding.Finding {
	if f = f.Showing(signs.Unread()...).Showing(logged.Evidence...); c.remedy != "" {
		f = f.ReportOnly(c.remedy)
	}
	f.Nearby = logged.Nearby
	return f
}

func registrationFailing(s *Snapshot, w Workload, now time.Time) finding.Finding {
	pods := s.workload(now)
	logged, last := pods.Logged(), pods.Last(registering...)
	why := s.registrationCause(logged, last, now)
	f := finding.FleetRegistrationFailing.On(w.Ref, "The Fleet agent cannot register, so no bundle is deployed: %s.", why.what)
	if logged.Failure.Status == http.StatusNotFound {
		f.Message += " It logs `the server could not find the requested resource (post clusterregistrations.meta.k8s.io)`." +
			" There is no such CRD to look for: client-go prints that group for any 404 that is not a Kubernetes Status."
	}
	if last != "" && !logged.Known() {
		logged.Evidence = append(slices.DeleteFunc(slices.Clone(logged.Evidence), func(line string) bool { return line == last }), last)
	}
	return why.report(f, logged, s.Signs)
}

// registrationCause takes the log's latest known error, and its latest line about a registration.
func (s *Snapshot) registrationCause(logged workload.Cause, last string, now time.Time) cause {
	config, _ := s.Config.Found()
	bootstrap, _ := s.Bootstrap.Found()
	address, layer := text.URL(bootstrap.URL), logged.Failure.Layer
	switch {
	case s.Registrations.Absent():
		return cause{"the management cluster lacks the CRD clusterregistrations.fleet.cattle.io", "Reinstall the fleet-crd chart in the management cluster."}
	case config.URL == "":
		return cause{"Fleet has no apiServerURL to give it", "Set Rancher's server-url, from which Rancher fills " + config.Source + "."}
	case logged.Failure.Peer == workload.OwnAPI:
		return certain(logged)
	case s.Bootstrap.Absent() && s.Credentials.Exists() && slices.Contains([]workload.Layer{workload.DNS, workload.TCP, workload.Proxy}, layer):
		// An agent that starts without a network blames its credentials, and tries them again each minute.
		return certain(logged)
	case s.Bootstrap.Absent():
		return cause{what: "it has no working credentials, and Secret " + bootstrapName + ", with which it would get new ones, is gone"}
	case !rancher.SameURL(bootstrap.URL, config.URL):
		return cause{what: fmt.Sprintf("Secret %s is stale: its apiServerURL is %s, and %s has %s", bootstrapName, address, config.Source, text.URL(config.URL))}
	case !sameCA(bootstrap.CA, config.CA):
		return cause{what: fmt.Sprintf("Secret %s is stale: its apiServerCA for %s is not the CA that Fleet is configured with", bootstrapName, address)}
	case rejected(logged):
		return cause{what: fmt.Sprintf("%s rejects the token in Secret %s (Unauthorized)", address, bootstrapName)}
	case roleGone.MatchString(last):
		return cause{what: "it waits for credentials that it may not read, since the Role of its import token is gone"}
	case !logged.Known() && s.ungranted(bootstrap):
		return cause{"its ClusterRegistration has arrived, and Fleet has not granted it",
			"Read the log of container fleet-agentmanagement of Deployment cattle-fleet-system/fleet-controller in the management cluster. If that shows nothing, try a redeploy. " + finding.FleetRegistrationFailing.Remedy}
	case logged.Known() && (!rancher.SameURL(config.URL, s.Server.URL) || hasPath(config.URL)):
		return cause{fmt.Sprintf("the first suspect is its apiServerURL %s, from %s, which is not the bare address in Rancher's server-url (%s); %s",
			address, config.Source, text.URL(s.Server.URL), logged.What),
			"Unless that address is deliberate, correct apiServerURL there. If it is, make it pass /apis/fleet.cattle.io on to the management cluster."}
	case logged.Known():
		return certain(logged)
	case now.Sub(s.ours(bootstrap.Created)) >= tokenLife:
		return cause{what: fmt.Sprintf("the token in Secret %s is past its 12 hours", bootstrapName)}
	}
	// It has no working credentials that a redeploy could cost it.
	return cause{what: fmt.Sprintf("its apiServerURL %s and its CA are what Fleet is configured with, and no known error could be read from its log, so it is not known whether a redeploy helps", address)}
}

func (s *Snapshot) ungranted(bootstrap Bootstrap) bool {
	list, ok := s.Registrations.Found()
	id := s.Cluster().Spec.ClientID
	if !ok || id == "" {
		return false
	}
	own := slices.DeleteFunc(slices.Clone(list.Items), func(r rancherv3.ClusterRegistration) bool {
		return r.Spec.ClientID != id || r.CreationTimestamp.Time.Before(s.ours(bootstrap.Created))
	})
	return len(own) > 0 && !slices.ContainsFunc(own, func(r rancherv3.ClusterRegistration) bool { return r.Status.Granted })
}

func hasPath(address string) bool {
	u, err := url.Parse(strings.TrimSpace(address))
	return err == nil && strings.Trim(u.Path, "/") != ""
}
