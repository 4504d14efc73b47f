package fleet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/redact"
	"github.com/remora/remora/internal/text"
)

// registering has words of each line that Fleet logs when a registration starts, is under way, or fails.
var registering = []string{"Failed to register agent", "falling back to reregistering", "Waiting for secret"}

// workload is the agent as the diagnosis of pods takes it.
func (s *Snapshot) workload(now time.Time) workload.Snapshot {
	w, _ := s.Workload.Found()
	config, _ := s.Config.Found()
	bootstrap, _ := s.Bootstrap.Found()
	current := podutil.Staying(s.Pods)
	slices.SortStableFunc(current, func(a, b *corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	program := cause.Program{
		Namespace: s.Namespace(), Name: AgentName, API: s.Rancher.Status.APIEndpoint, Secrets: s.KnownSecrets, Now: now,
		// A registered agent keeps the address that it was deployed with.
		Servers:      []string{cmp.Or(bootstrap.URL, config.URL, s.Server.URL), s.Cluster().Status.APIServerURL, s.Server.URL},
		ServerHasAPI: true,
		// The agent checks in although it fails to deploy a bundle.
		Aside:         []string{"Reconciler error", "deploying bundle", "complete list of server APIs"},
		Customization: "the Rancher cluster's Fleet agent customization",
		Trust:         cause.SendWholeChain + " " + s.Server.UsePublicCA() + " " + s.Server.ChangeCACerts(),
	}
	program.CurlImage = text.Short(s.Rancher.Status.AgentImage)
	pods := workload.Snapshot{Program: program, Container: AgentName, Signs: s.Signs, Pods: current, StuckAfter: s.StuckAfter, Skew: s.Skew}
	pods.Worked = s.lastSeen()
	pods.Declared, pods.Rolling = w.Containers, w.Rolling
	// An agent may check in between two crashes, so a check-in ends the errors only of an agent that has been silent since.
	if !now.Before(s.silentAt()) {
		pods.LastSuccess = s.lastSeen()
	}
	return pods.WithProxy(nil)
}

// unregistered includes an agent whose credentials were refused at its start, and that is still trying to get new ones.
func (s *Snapshot) unregistered() bool {
	lines := cause.Lines(s.Log, s.lastSeen()).Current(s.lastSeen())
	tail := lines[max(0, len(lines)-20):] // A stack trace follows each failure.
	return s.Credentials.Absent() || s.Credentials.Exists() && len(tail.With(registering...)) > 0
}

// KnownSecrets is all that the agent has.
func (s *Snapshot) KnownSecrets() *redact.Secrets {
	w, _ := s.Workload.Found()
	bootstrap, _ := s.Bootstrap.Found()
	credentials, _ := s.Credentials.Found()
	secrets := &redact.Secrets{}
	secrets.Credential(bootstrap.Token)
	secrets.Secret(credentials)
	secrets.Containers(w.Containers...)
	s.Teach(secrets)
	return secrets
}
