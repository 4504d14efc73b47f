package diagnose

import (
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/diagnose/agent"
	"github.com/remora/remora/internal/finding"
)

// controlPlaneGate tells a control plane that has gone down from one that is not up yet.
func (s *Snapshot) controlPlaneGate() finding.Finding {
	const down = "The cluster was up, and Cluster API no longer reports its control plane as available."
	ref, link := s.Registration.Ref, s.Registration.Link
	switch {
	// Rancher takes back the readiness of its own clusters while it changes them, or cannot reach them.
	case !s.wasUp(), link.Managed && (link.Cluster.Connected() || s.Outage != nil):
		return finding.ControlPlaneNotReady.On(ref, "The control plane is not available.")
	case link.Cluster.Connected():
		return finding.ControlPlaneDown.On(ref, down+" Rancher says that it is still connected, so part of it may work.").
			As(v1alpha1.SeverityWarning)
	case link.Managed:
		return finding.ControlPlaneDown.On(ref,
			down+" Rancher, which provisioned it, says that it is not connected, and may have lost no more than the agent.").
			WithRemedy("On a control plane node, with the kubeconfig in /etc/rancher, see whether the API server answers. " +
				"If it does, see whether the agent runs." + finding.DescribeCommand)
	}
	return finding.ControlPlaneDown.On(ref, down+" Rancher says that it is not connected either.")
}

// outageBehindGate reports the outage that explains why a control plane of Rancher's seems to be down.
func (s *Snapshot) outageBehindGate() []finding.Finding {
	if link := s.Registration.Link; s.Outage != nil && link.Managed && link.Cluster != nil {
		return []finding.Finding{agent.Unavailable(link.Cluster, s.Outage)}
	}
	return nil
}

// wasUp does not go by Rancher's record alone, which a new or moved Cluster may have inherited.
func (s *Snapshot) wasUp() bool {
	cluster, linked := s.Registration.Cluster, s.Registration.Link.Cluster
	return linked != nil && !firstImport(linked) &&
		(cluster.Initialized || s.Memory.ChildUID != "" || !linked.CreationTimestamp.Before(&cluster.CreationTimestamp))
}

// machinesBlock reports whether late Machines may be why the cluster is not up. Once it is, they
// must not hide a lost agent, nor raise its alarm.
func (s *Snapshot) machinesBlock() bool {
	ready, link := s.Registration.Cluster.ControlPlaneReady, s.Registration.Link
	switch {
	case link.Cluster == nil:
		return true
	case link.Cluster.Connected():
		return !ready && !link.Managed && s.Machines.ControlPlaneLate(s.Time)
	}
	return !ready || firstImport(link.Cluster)
}

// weighMachines makes Warnings of the Errors of a cluster that gets by without its late Machines.
func (s *Snapshot) weighMachines(verdict finding.Verdict) finding.Verdict {
	if s.machinesBlock() {
		return verdict
	}
	for i := range verdict.Findings {
		if f := &verdict.Findings[i]; f.IsError() {
			f.Severity, f.Contained = v1alpha1.SeverityWarning, true
		}
	}
	return verdict
}
