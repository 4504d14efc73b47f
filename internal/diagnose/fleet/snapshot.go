// Package fleet checks Fleet's agent in a child. Package observe reads a Snapshot, and Check is a pure function of that Snapshot.
package fleet

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/timeutil"
)

// Snapshot is all that the checks know.
type Snapshot struct {
	// Clusters is what rancher.FindFleetClusters returned, at least one. Only the first is checked.
	Clusters   []*rancherv3.FleetCluster
	Rancher    *rancherv3.Cluster
	Server     rancher.Server
	Memory     finding.Memory
	StuckAfter time.Duration

	// Skew is the child's clock minus ours. The child's times are kept as it gave them: see ours.
	Skew time.Duration

	// These are read on every pass.
	Workload read.Result[Workload]
	History  read.Result[History]

	// Bundle is read while the release is blocked, or its repair unconfirmed.
	Bundle read.Result[*rancherv3.BundleDeployment]

	// These are read only when the agent is missing or silent, Config also when it may be outdated, and its pods when they are in doubt.
	Config read.Result[Config]
	// Credentials is the Secret that a registration leaves behind. Only its presence matters.
	Credentials read.Result[*corev1.Secret]
	Bootstrap   read.Result[Bootstrap]
	Pods        read.Result[*corev1.PodList]
	workload.Signs
	// Registrations holds those of this Fleet Cluster, and is absent if their CRD is.
	Registrations read.Result[*rancherv3.ClusterRegistrationList]
}

// Workload is the agent's Deployment or, in Fleet 0.10 and 0.11, its StatefulSet.
type Workload struct {
	Ref      string
	Created  time.Time
	Replicas int32
	// Image is that of the agent's own container.
	Image string
	// CheckIn is the time between check-ins, or 0 if the pod does not say.
	CheckIn time.Duration
	// Conditions are those of a Deployment.
	Conditions []appsv1.DeploymentCondition
	// Containers is all of them, since a refusal of the pod may quote any.
	Containers []corev1.Container
	// Unready is true if it has fewer ready pods than it is to have.
	Unready bool
	// Rolling is true if it may still have a pod of an earlier template.
	Rolling bool
}

// Config is what a redeploy would give the agent.
type Config struct {
	Endpoint
	// Source names the object that the URL comes from.
	Source string
	// Routed is true if Fleet has a kubeconfig for the child.
	Routed bool
}

// Bootstrap is the Secret that an agent registers with.
type Bootstrap struct {
	Endpoint
	// Token is only kept out of evidence.
	Token   string
	Created time.Time
}

// Cluster is the Fleet Cluster that is checked.
func (s *Snapshot) Cluster() *rancherv3.FleetCluster { return s.Clusters[0] }

// Err is the first read that failed, or nil.
func (s *Snapshot) Err() error {
	return cmp.Or(s.Workload.Err(), s.History.Err(), s.Bundle.Err(), s.Config.Err(),
		s.Credentials.Err(), s.Bootstrap.Err(), s.Pods.Err(), s.Registrations.Err())
}

// Namespace is the agent's namespace. The name is fit for a path or a command, since nothing is read for an invalid name.
func (s *Snapshot) Namespace() string {
	c := s.Cluster()
	return cmp.Or(c.Spec.AgentNamespace, c.Status.Agent.Namespace, DefaultNamespace)
}

// rivals lists the other Fleet Clusters whose agent is, or is to be, where the checked one's is.
// Fleet keeps agents in different namespaces apart.
func (s *Snapshot) rivals() []*rancherv3.FleetCluster {
	places := func(c *rancherv3.FleetCluster) sets.Set[string] {
		return sets.New(cmp.Or(c.Spec.AgentNamespace, DefaultNamespace), c.Status.Agent.Namespace).Delete("")
	}
	return slices.DeleteFunc(slices.Clone(s.Clusters[1:]), func(c *rancherv3.FleetCluster) bool {
		return places(c).Intersection(places(s.Cluster())).Len() == 0
	})
}

// ours puts a time of the child on our clock, which is taken to be the management cluster's too.
func (s *Snapshot) ours(t time.Time) time.Time { return t.Add(-s.Skew) }

// releaseStuckAt is when a history that stays blocked becomes a fault.
func (s *Snapshot) releaseStuckAt(h History) time.Time { return s.ours(h.since()).Add(s.StuckAfter) }

// Release is the agent's Helm release.
func (s *Snapshot) Release() string { return releaseName(s.Cluster().Name) }

// lastSeen is on the child's clock.
func (s *Snapshot) lastSeen() time.Time { return s.Cluster().Status.Agent.LastSeen.Time }

// redeployPending reports whether Fleet has yet to carry out a deploy that it was asked for, or that new settings need.
func (s *Snapshot) redeployPending() bool {
	c := s.Cluster()
	asked := !ptr.Equal(c.Status.AgentDeployedGeneration, &c.Spec.RedeployAgentGeneration)
	return c.Spec.KubeConfigSecret != "" && (asked || c.Status.AgentConfigChanged)
}

// awaitsFirstCheckIn reports whether Fleet has deployed an agent that has yet to check in. Each deploy clears the last
// check-in and begins by deleting the workload, so the lack of a check-in does not show how long that agent has been missing.
func (s *Snapshot) awaitsFirstCheckIn() bool {
	return s.Cluster().Status.AgentDeployedGeneration != nil && s.lastSeen().IsZero()
}

// CheckedInSinceDeploy reports whether the agent that Fleet last deployed has been heard from.
func (s *Snapshot) CheckedInSinceDeploy(now time.Time) bool {
	w, _ := s.Workload.Found()
	return !s.redeployPending() && s.checkingIn(now) && !s.lastSeen().Before(w.Created)
}

// OtherOwner says who has paused the agent or looks after it, or nothing.
func (s *Snapshot) OtherOwner() string {
	c := s.Cluster()
	switch {
	case s.Namespace() == localNamespace:
		return "Namespace " + localNamespace + " is a Rancher's own"
	case c.Spec.Paused:
		return "The Fleet Cluster is paused"
	case c.Labels[rancher.FleetManagementLabel] != "":
		return "The label " + rancher.FleetManagementLabel + " says that something other than Fleet manages this agent"
	case rancher.MadeFleetCluster(c) && rancher.ExternallyManaged(s.Rancher):
		return "The Rancher cluster is annotated " + rancher.ExternallyManagedAnnotation +
			", and an agent of Rancher's Fleet Cluster could be a rival to another"
	}
	return ""
}

const defaultCheckIn = 15 * time.Minute

// silentAt is when the lack of a check-in becomes a fault. One lost check-in is none: the agent
// does not retry it.
func (s *Snapshot) silentAt() time.Time {
	if s.lastSeen().IsZero() {
		return s.Cluster().CreationTimestamp.Add(s.StuckAfter)
	}
	w, _ := s.Workload.Found()
	interval := cmp.Or(w.CheckIn, defaultCheckIn)
	return s.ours(s.lastSeen()).Add(interval).Add(max(interval, s.StuckAfter))
}

// firstCheckInDue is when the newest pod should have checked in. awaited is false if there has been a check-in since it was created.
func (s *Snapshot) firstCheckInDue(pods workload.Snapshot) (due time.Time, awaited bool) {
	// A new pod waits for the old pod's Lease, and checks in 15 seconds later.
	const toCheckIn = 2 * time.Minute
	if s.lastSeen().IsZero() || !pods.Started() || !pods.Pods[0].CreationTimestamp.After(s.lastSeen()) {
		return due, false
	}
	return s.ours(pods.Pods[0].CreationTimestamp.Time).Add(toCheckIn), true
}

// checkingIn reports whether the agent exists and has checked in on time.
func (s *Snapshot) checkingIn(now time.Time) bool {
	return s.Workload.Exists() && !s.lastSeen().IsZero() && now.Before(s.silentAt())
}

// deploys is when the agent has had a new workload since it last checked in on time.
func (s *Snapshot) deploys(now time.Time) finding.Times {
	times := finding.TimesOf(s.Memory.Memory, v1alpha1.FleetAgentReplaced)
	w, exists := s.Workload.Found()
	switch {
	case s.checkingIn(now):
		return nil
	case exists:
		return times.With(w.Created)
	}
	return times
}

// Learn adds to a memory what the next pass must know.
func (s *Snapshot) Learn(m *v1alpha1.Memory, now time.Time) {
	s.deploys(now).Store(m, v1alpha1.FleetAgentReplaced)
}

// overdueAt is silentAt, but gives a new workload its time. One that merely replaces another that
// did not check in gets none of its own, unless a repair has asked for it.
func (s *Snapshot) overdueAt(w Workload, now time.Time) time.Time {
	began := s.ours(w.Created)
	for _, created := range slices.Backward(s.deploys(now)) {
		began = s.ours(created.Time)
		if s.Memory.RepairingAt(began) {
			break
		}
	}
	return timeutil.Latest(s.silentAt(), began.Add(s.StuckAfter))
}
