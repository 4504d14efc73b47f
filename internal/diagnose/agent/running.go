package agent

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/rancher"
)

// outsideTheAgent are the causes that show no fault of the agent itself, and that it can work in spite of.
var outsideTheAgent = []v1alpha1.Cause{cause.SidecarFails, cause.RolloutNotBegun, cause.RolloutPaused}

func agentNotRunning(s *Snapshot, now time.Time) []finding.Finding {
	d, ok := s.Deployment.Found()
	if !ok || !s.podsKnown() || ptr.Deref(d.Spec.Replicas, 1) == 0 || d.DeletionTimestamp != nil {
		return nil
	}
	w := s.workload(now)
	rollout := d.Status.Conditions
	if podutil.Unobserved(d) {
		rollout = nil // These conditions are those of an earlier spec.
	}
	why := cause.First(incomplete(w.Program, rancher.Container(&d.Spec.Template.Spec)), w.NotRunning(rollout))
	if !why.Known() && !slices.ContainsFunc(w.Pods, podutil.Ready) {
		why = s.stalled(w.Program, d, rollout)
	}
	if why.Known() {
		f := why.Support(finding.AgentNotRunning.On(Ref, "The agent has no ready pod of its current spec: %s.", why.What))
		if slices.Contains(outsideTheAgent, why.ID) && s.Serves(now) {
			f = f.As(v1alpha1.SeverityWarning)
		}
		return one(s.sinceFailure(f, now))
	}
	if why, over := w.Restarting(); why.Known() {
		return one(why.Support(finding.AgentRestarting.On(Ref, "The agent is ready now, but does not last: %s.", why.What)).Until(over))
	}
	return nil
}

// incomplete finds a spec that no agent can work with. What else was edited out is anyone's guess.
func incomplete(agent cause.Program, container *corev1.Container) cause.Cause {
	lacks := func(what string) cause.Cause {
		why := agent.Because(cause.SpecIncomplete)
		why.What = what
		return why
	}
	if container == nil {
		return lacks("the Deployment has no container named cluster-register")
	}
	server, known := rancher.Literal(container.Env, rancher.EnvServer)
	switch {
	case known && server == "" && len(container.EnvFrom) == 0:
		return lacks("container cluster-register has no CATTLE_SERVER")
	case !slices.ContainsFunc(container.VolumeMounts,
		func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.MountPath, rancher.CredentialsPath) }):
		return lacks("container cluster-register mounts nothing at " + rancher.CredentialsPath)
	}
	return cause.Cause{}
}

// stalled finds a rollout that does not go on, with nothing better to blame.
func (s *Snapshot) stalled(agent cause.Program, d *appsv1.Deployment, rollout []appsv1.DeploymentCondition) cause.Cause {
	switch {
	case s.StaysUnobserved:
		return agent.Because(cause.RolloutNotBegun)
	case d.Spec.Paused:
		return agent.Because(cause.RolloutPaused)
	case slices.ContainsFunc(rollout, func(c appsv1.DeploymentCondition) bool { return c.Reason == "ProgressDeadlineExceeded" }):
		return cause.Cause{What: "its rollout has passed its deadline"}
	}
	return cause.Cause{}
}
