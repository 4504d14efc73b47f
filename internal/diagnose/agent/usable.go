package agent

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/internal/podutil"
)

const (
	// connectedLag is how long Rancher may go on saying Connected of an agent that is gone: 70 s were seen.
	connectedLag = 90 * time.Second
	// newRun is how long after the agent's start requests are repeated although they work.
	newRun = time.Minute
)

// Usable reports whether requests through Rancher reach this very child, on both of Rancher's paths.
func (s *Snapshot) Usable() bool {
	return s.Through.UID != "" && s.Through.UID == s.ChildUID() && !s.Through.Failing() && s.drops() == 0
}

// LeadsElsewhere reports whether Rancher answers for this cluster with another cluster.
func (s *Snapshot) LeadsElsewhere() bool { return s.Through.UID != "" && s.Through.UID != s.ChildUID() }

// Unusable reports whether requests through Rancher have shown a fault. Where none could be made, neither this nor Usable is true.
func (s *Snapshot) Unusable() bool { return s.Through.Failing() || s.Through.UID != "" && !s.Usable() }

// MayWork reports whether a request or Rancher says that the agent works. Such an agent is not restarted lightly.
func (s *Snapshot) MayWork() bool {
	return s.Through.UID == s.ChildUID() && s.Through.UID != "" || s.Rancher.Connected()
}

// Serves reports whether the agent is shown to work: by requests or, where none can be made, by Rancher's word on this run of the agent.
func (s *Snapshot) Serves(now time.Time) bool {
	if s.Usable() || s.Unusable() || s.Through.Pending {
		return s.Usable()
	}
	return s.Outage == nil && s.Rancher.Connected() && !s.RancherNotReady() && !now.Before(s.connectedCountsAt())
}

// connectedCountsAt is from when Connected is not that of an earlier run of the agent. After a rollout without a gap, Rancher
// does not write the condition again. It is then known to be new only once Rancher would have taken it back.
func (s *Snapshot) connectedCountsAt() time.Time {
	const clockError = 2 * time.Second
	if !s.changed("Connected").Add(clockError).Before(s.runningSince()) {
		return time.Time{}
	}
	return s.runningSince().Add(connectedLag)
}

// Usability is the condition Usable, without its type. A False one lacks its reason, which is that of a finding.
func (s *Snapshot) Usability() metav1.Condition {
	switch {
	case s.Usable():
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: "Reached"}
	case s.LeadsElsewhere():
		return metav1.Condition{Status: metav1.ConditionFalse, Message: "Requests through Rancher reach another cluster."}
	case s.Through.Obstacle != "":
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: string(s.Through.Obstacle),
			Message: "No request through Rancher could be made, so the verdict rests on Rancher's Connected: " + s.Through.Why + "."}
	case s.Through.Pending && !s.Doubted():
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: "NoAnswerYet", Message: "A request through Rancher is under way."}
	}
	return metav1.Condition{Status: metav1.ConditionFalse, Message: "The cluster cannot be used through Rancher."}
}

// mayRun reports whether a container of the agent runs, or the pods are unknown.
func (s *Snapshot) mayRun() bool {
	return s.Pods.Err() != nil || slices.ContainsFunc(podutil.All(s.Pods), mayServe)
}

func mayServe(pod *corev1.Pod) bool {
	return podutil.Ready(pod) || agentStatus(pod).State.Running != nil
}

// NeedsRequest spares Rancher a request that can only hang, and a restore the wait for that request.
// Without an agent here, a connected cluster is another cluster, or Connected is out of date.
func (s *Snapshot) NeedsRequest() bool {
	return s.mayRun() || s.Rancher.Connected() && (s.Deployment.Exists() || s.Thorough)
}

// Doubted reports whether a request is expected to fail.
func (s *Snapshot) Doubted() bool { return !s.mayRun() || !s.Rancher.Connected() }

// Runs is the same for as long as the same processes may serve a request.
func (s *Snapshot) Runs() string {
	var runs []string
	for _, pod := range podutil.All(s.Pods) {
		if mayServe(pod) {
			runs = append(runs, fmt.Sprint(pod.Name, "/", agentStatus(pod).RestartCount))
		}
	}
	slices.Sort(runs)
	return s.ChildUID() + " " + strings.Join(runs, " ")
}

// EagerUntil is how long requests are to be repeated although they work.
func (s *Snapshot) EagerUntil() time.Time {
	if s.Memory.Repairing() {
		return s.ReadAt.Add(newRun)
	}
	return s.runningSince().Add(newRun)
}
