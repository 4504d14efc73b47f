package agent

import (
	"time"

	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/rancher"
)

// These methods tell package observe when a deeper read can matter.

// NeedsScheduling is true where a write or a verdict may rest on ControlPlaneTaints and PriorityClass.
func (s *Snapshot) NeedsScheduling() bool {
	_, container, deployed := s.Agent()
	if !deployed {
		return s.Deployment.Absent()
	}
	return s.known().RedeployPending || rancher.EnvValue(container.Env, rancher.EnvFeatures) == "" && !s.features(container).Exists() ||
		!s.Rancher.Connected() && len(s.Rancher.Status.AppliedCustomization.AppendTolerations)+len(s.remembered(tolerationKey)) > 0
}

// NeedsAuthDaemonSet is true while a redeploy may be needed. Only Rancher's own deployment of the agent creates that DaemonSet.
func (s *Snapshot) NeedsAuthDaemonSet() bool {
	return s.known().RedeployPending && s.Deployment.Exists() && s.Rancher.Spec.LocalClusterAuthEndpoint.Enabled
}

// NeedsRecord is true once for each record. Only the record of an imported cluster comes from its agent.
func (s *Snapshot) NeedsRecord() bool {
	digest := rancher.CADigest(s.Rancher.Status.CACert)
	return digest != "" && digest != s.known().RecordedCA && s.Rancher.Connected() && s.Deployment.Exists() && s.Rancher.Imported()
}

// NeedsReplicaSets is true during a rollout, and while a repair waits to be confirmed.
func (s *Snapshot) NeedsReplicaSets(now time.Time) bool {
	d, deployed := s.Deployment.Found()
	return deployed && (!rolledOut(d) || s.Memory.Confirmable(now))
}

// NeedsRolloutCheck is true for a spec without pods that the Deployment's controller should have seen by now.
func (s *Snapshot) NeedsRolloutCheck(now time.Time) bool {
	const toBegin = 30 * time.Second
	d, deployed := s.Deployment.Found()
	return deployed && podutil.Unobserved(d) && len(s.currentPods()) == 0 && now.Sub(s.specWritten(d)) > toBegin
}

// NeedsSigns says what to read about the pods. Nothing is read while Rancher is down.
func (s *Snapshot) NeedsSigns(now time.Time) workload.Needs {
	if s.Outage != nil || len(s.currentPods()) == 0 {
		return workload.Needs{}
	}
	losses, replacements := s.flaps(now)
	w := s.workload(now)
	needs := w.Needs(s.unavailable() || losses != nil || replacements != nil)
	if needs.Log == nil && s.mayDrop(now) {
		needs.Log, needs.Given = w.Needs(true).Log, true
	}
	return needs
}

// NeedsSurroundings says what to read about all that the pods depend on. It needs the Signs.
func (s *Snapshot) NeedsSurroundings(now time.Time) workload.SurroundingsNeeds {
	d, deployed := s.Deployment.Found()
	if s.Outage != nil || !deployed {
		return workload.SurroundingsNeeds{}
	}
	w := s.workload(now)
	if !s.unavailable() && w.Needs(false).Log == nil {
		w.Log, w.LogErr = "", nil // That log was read only for mayDrop.
	}
	return w.NeedsSurroundings(d.Status.Conditions)
}

// NeedsServerAddresses is false for an agent with another URL: Remora looks up no name that a child gives it.
func (s *Snapshot) NeedsServerAddresses(now time.Time) bool {
	if s.Around.Corefiles == nil {
		return false
	}
	w := s.workload(now)
	return w.Servers[0] == s.Server.URL && w.ComparesServerAddress()
}

// NeedsPodToken is true for a pod that may have another token than its Secret. It needs the pods and the Secret.
func (s *Snapshot) NeedsPodToken() bool {
	return s.predatesSecret() && !rancher.IsCredentialsName(s.MountedSecret(), s.Server.URL, s.Token(), s.Rancher.Name)
}

// NeedsWaiting is true once cattle-system has been terminating for too long.
func (s *Snapshot) NeedsWaiting(now time.Time) bool {
	ns, _ := s.Namespace.Found()
	return s.terminating() && !now.Before(s.ourTime(*ns.DeletionTimestamp).Add(s.StuckAfter))
}

// NeedsMutating is true where the mutating webhook's configuration may have outlived its Service, or have a wrong CA.
func (s *Snapshot) NeedsMutating(now time.Time) bool {
	if s.WebhookService.Exists() {
		return s.Validating.Exists() && s.NeedsWebhookProbe()
	}
	return s.WebhookService.Absent() && (s.Validating.Exists() || !s.Deployment.Exists() || s.terminating() ||
		s.Memory.Confirmable(now) || s.Memory.Stood(finding.WebhookBlocking))
}

// NeedsWebhookProbe is false for an agent that is down. That agent comes first, and must not wait for a webhook that hangs.
func (s *Snapshot) NeedsWebhookProbe() bool {
	return s.Rancher.Connected() && !s.terminating() && s.Deployment.Exists()
}
