package agent

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/timeutil"
)

const (
	revisionAnnotation        = "deployment.kubernetes.io/revision"
	revisionHistoryAnnotation = "deployment.kubernetes.io/revision-history"
)

// rolledOut reports whether only pods of the current spec are left, and one of them is available.
func rolledOut(d *appsv1.Deployment) bool {
	return !podutil.Rolling(d) && ptr.Deref(d.Spec.Replicas, 1) > 0 && d.Status.AvailableReplicas > 0
}

// RolledOut also waits for old pods that are shutting down, since one may still hold the tunnel.
func (s *Snapshot) RolledOut() bool {
	d, ok := s.Deployment.Found()
	if !ok || !rolledOut(d) || s.Pods.Err() != nil {
		return false
	}
	return !slices.ContainsFunc(podutil.All(s.Pods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil && podutil.Ready(pod) })
}

// RollingSince reports whether pods are coming or going, which no watch of ours covers, and
// when that last made progress.
func (s *Snapshot) RollingSince() (time.Time, bool) {
	d, ok := s.Deployment.Found()
	if !ok || ptr.Deref(d.Spec.Replicas, 1) == 0 || s.RolledOut() {
		return time.Time{}, false
	}
	since := s.specWritten(d)
	for _, c := range d.Status.Conditions {
		since = timeutil.Latest(since, s.ourTime(c.LastUpdateTime))
	}
	return since, true
}

// podsKnown is true without the ReplicaSets where the Deployment says that all its pods are current.
func (s *Snapshot) podsKnown() bool {
	d, deployed := s.Deployment.Found()
	return deployed && s.Pods.Exists() && (s.ReplicaSets.Exists() || rolledOut(d))
}

// currentPods leaves out the pods that are shutting down or belong to an earlier spec.
func (s *Snapshot) currentPods() []*corev1.Pod {
	if !s.podsKnown() {
		return nil
	}
	d, _ := s.Deployment.Found()
	sets, listed := s.ReplicaSets.Found()
	outdated := func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOf(pod)
		return listed && owner != nil && !slices.ContainsFunc(sets.Items, func(set appsv1.ReplicaSet) bool {
			return set.UID == owner.UID && metav1.IsControlledBy(&set, d) &&
				set.Annotations[revisionAnnotation] == d.Annotations[revisionAnnotation] && hasTemplate(&set, d)
		})
	}
	return slices.DeleteFunc(podutil.Staying(s.Pods), outdated)
}

// hasTemplate compares as the Deployment's controller does. The revision changes only when that controller begins a rollout.
func hasTemplate(set *appsv1.ReplicaSet, d *appsv1.Deployment) bool {
	got, want := set.Spec.Template.DeepCopy(), d.Spec.Template.DeepCopy()
	delete(got.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	delete(want.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return equality.Semantic.DeepEqual(got, want)
}

// specWritten is when, by our clock, the Deployment was last written other than by its controller.
func (s *Snapshot) specWritten(d *appsv1.Deployment) time.Time {
	_, at := change.LastWrite(d, func(e change.Entry) bool { return e.Subresource != "status" })
	return timeutil.Latest(s.ourTime(d.CreationTimestamp), s.ourTime(at))
}

func agentStatus(pod *corev1.Pod) corev1.ContainerStatus {
	return podutil.Status(pod, rancher.AgentContainer)
}

// startedAt is when, by our clock, the newest of the current pods started for the first time.
func (s *Snapshot) startedAt() (started time.Time) {
	for _, pod := range s.currentPods() {
		at := pod.CreationTimestamp
		if status := agentStatus(pod); status.RestartCount == 0 && status.State.Running != nil {
			at = status.State.Running.StartedAt // The image may have taken long to pull.
		}
		started = timeutil.Latest(started, s.ourTime(at))
	}
	return started
}

// runningSince is when, by our clock, a container of the current pods last started.
func (s *Snapshot) runningSince() time.Time {
	since := s.startedAt()
	for _, pod := range s.currentPods() {
		if running := agentStatus(pod).State.Running; running != nil {
			since = timeutil.Latest(since, s.ourTime(running.StartedAt))
		}
	}
	return since
}

// PredatesCredentials reports whether a pod of the current spec may have read its Secret before Remora wrote that,
// which was not before began.
func (s *Snapshot) PredatesCredentials(began time.Time) bool {
	secret, mounted := s.Credentials.Found()
	if !mounted {
		return false
	}
	written := cmp.Or(change.LastWritten(secret).Time, began.Add(s.Skew))
	if written.Equal(secret.CreationTimestamp.Time) && s.ourTime(secret.CreationTimestamp).After(began.Add(time.Second)) {
		return false // A restore has made it anew since.
	}
	return slices.ContainsFunc(s.currentPods(), func(pod *corev1.Pod) bool { return !pod.CreationTimestamp.After(written) })
}

// credentialsUnread reports whether a disconnected agent has run since before Remora edited its Secret. The child
// alone shows this, so a restart is not lost with the record of its repair, which a command may not have stored.
func (s *Snapshot) credentialsUnread() bool {
	secret, mounted := s.Credentials.Found()
	if !mounted || s.MayWork() || !s.hasOurToken() || s.pointsElsewhere() {
		return false
	}
	edited := change.LastWritten(secret)
	return edited.After(secret.CreationTimestamp.Time) && s.PredatesCredentials(edited.Time) && s.runsSinceBefore(edited)
}

// predatesSecret reports whether a current pod has run since before its Secret was created, and so has an earlier Secret's token.
func (s *Snapshot) predatesSecret() bool {
	secret, mounted := s.Credentials.Found()
	return mounted && s.hasOurToken() && s.runsSinceBefore(secret.CreationTimestamp)
}

// runsSinceBefore reports whether the container of a current pod has run since before that time of the child.
func (s *Snapshot) runsSinceBefore(t metav1.Time) bool {
	return slices.ContainsFunc(s.currentPods(), func(pod *corev1.Pod) bool {
		running := agentStatus(pod).State.Running
		return running != nil && running.StartedAt.Before(&t)
	})
}

// runsWithLostToken reports whether the agent runs with a token that Rancher no longer accepts, beside a restored Secret.
// A name that a person chose tells nothing of the token, so that agent is left alone while it is connected.
func (s *Snapshot) runsWithLostToken() bool {
	accepted, known := s.PodTokenAccepted.Found()
	return known && !accepted && s.predatesSecret() && !s.pointsElsewhere() &&
		(!s.MayWork() || rancher.LooksLikeCredentialsName(s.MountedSecret()))
}

// CurrentCredentials is a Secret with the token that Rancher deploys. It is nil if the agent has that token,
// has none of its cluster's tokens, is about to be deployed by Rancher, or has settings that Rancher has not applied.
func (s *Snapshot) CurrentCredentials() *corev1.Secret {
	token, known := s.CurrentToken.Found()
	if !known || token == s.Token() || !s.hasOurToken() || s.RancherBusy() || s.CredentialsRefused() {
		return nil
	}
	// What is remembered of such settings is sealed with the agent's token. With another token, they could not be taken back.
	if len(s.unappliedSettings(nil)) > 0 {
		return nil
	}
	return rancher.Credentials(s.Server.URL, token)
}
