package agent

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
)

// workload is the agent as the diagnosis of pods takes it.
func (s *Snapshot) workload(now time.Time) workload.Snapshot {
	var env []corev1.EnvVar
	d, container, deployed := s.Agent()
	if deployed {
		env = container.Env
	}
	program := cause.Program{
		Namespace: rancher.Namespace, Name: rancher.AgentName, API: s.Rancher.Status.APIEndpoint, Secrets: s.KnownSecrets, Now: now,
		Servers:       []string{cmp.Or(rancher.EnvValue(env, rancher.EnvServer), s.Server.URL)},
		Customization: "the Rancher cluster's agent customization",
		Delivery:      " Remora delivers the change if the agent is cut off.",
		Trust:         cause.SendWholeChain + " " + s.Server.UsePublicCA() + " " + s.Server.ChangeCACerts(),
	}
	// The entry script asks CATTLE_SERVER, and the agent itself asks the URL in its Secret.
	if secret, ok := s.Credentials.Found(); ok {
		program.Servers = append(program.Servers, string(secret.Data["url"]))
	}
	checksum := rancher.EnvValue(env, rancher.EnvCAChecksum)
	if checksum != s.Server.CAChecksum() {
		program.Trust = "The agent's CATTLE_CA_CHECKSUM differs from the cacerts setting: see CAChecksumMismatch."
	}
	w := workload.Snapshot{
		Program: program, Container: rancher.AgentContainer, Signs: s.Signs, Pods: s.currentPods(), StuckAfter: s.StuckAfter, Skew: s.Skew,
	}
	w.Helpers = []string{rancher.AssetsContainer}
	if (s.Through.UID != "" || s.Through.Worked) && !s.LeadsElsewhere() && s.RolledOut() {
		w.Worked = now.Add(s.Skew + time.Minute) // The request was made after the pods were read.
	}
	if deployed && StrictTLS(container) && checksum == "" && !s.MayWork() {
		w.FromSpec = program.Because(cause.StrictTLSWithoutCA)
	}
	if deployed {
		w.Declared = podutil.Containers(d.Spec.Template.Spec)
		w.CurlImage = text.Short(container.Image)
	}
	w.FetchesCA, w.RancherHasCA = checksum != "", s.Server.CAChecksum() != ""
	return w.WithProxy(s.Environment)
}
