package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Memory is what one pass tells the next of one child. It says nothing of another.
type Memory struct {
	// childUID is the UID of the child's kube-system namespace. Another UID means another cluster.
	// +optional
	ChildUID string `json:"childUID,omitempty"`

	// unproven is true while that child has only been seen, and not shown to be the Rancher cluster's.
	// +optional
	Unproven bool `json:"unproven,omitempty"`

	// foreign is true if the last agent seen in the child belonged elsewhere. Its deletion then
	// does not hand the child back to this Rancher.
	// +optional
	Foreign bool `json:"foreign,omitempty"`

	// hostsRancher is true if the child was last seen to run a Rancher of its own.
	// +optional
	HostsRancher bool `json:"hostsRancher,omitempty"`

	// removedRBAC lists the agent's roles and bindings that were removed while it stayed connected.
	// +listType=atomic
	// +optional
	RemovedRBAC []Removal `json:"removedRBAC,omitempty"`

	// unavailable is true if Rancher's Connected or Ready was last seen False.
	// +optional
	Unavailable bool `json:"unavailable,omitempty"`
	// recordedCA is a digest of the CA that Rancher has on record, since that was last found to be this child's.
	// +optional
	RecordedCA string `json:"recordedCA,omitempty"`
	// recurrences has the latest times of what is a fault only if it keeps happening.
	// +listType=atomic
	// +optional
	Recurrences []Recurrence `json:"recurrences,omitempty"`
	// redeployPending is true from a repair that leaves the import manifest's agent, until Rancher
	// has been asked to redeploy it or that is found to be needless.
	// +optional
	RedeployPending bool `json:"redeployPending,omitempty"`

	// repointed is true while that agent is one that was taken over, which Rancher always redeploys.
	// +optional
	Repointed bool `json:"repointed,omitempty"`

	// unappliedSettings lists the Rancher cluster's agent settings that reached the agent by another way
	// than Rancher's own deployment, so that Rancher has no record of them.
	// +listType=atomic
	// +optional
	UnappliedSettings []UnappliedSetting `json:"unappliedSettings,omitempty"`
}

// UnappliedSetting is an agent setting, without its value.
type UnappliedSetting struct {
	// key names it, as in "variable HTTPS_PROXY".
	Key string `json:"key"`

	// digest tells whether it has changed in Rancher since. It is made with the agent's token, so that no value can be guessed from it.
	Digest string `json:"digest"`
}

// Proven reports whether a child has been shown to be the Rancher cluster's.
func (m Memory) Proven() bool { return m.ChildUID != "" && !m.Unproven }

// Removal is an object that is gone, perhaps on purpose.
type Removal struct {
	// object is "Kind name".
	Object string `json:"object"`

	// since is when it was first missed.
	Since metav1.Time `json:"since"`
}

// Occurrence is something that may happen again and again.
type Occurrence string

// The occurrences.
const (
	// ConnectionLost: Rancher took Connected or Ready back.
	ConnectionLost Occurrence = "ConnectionLost"
	// AgentReplaced: the cluster agent got a new pod. The times are the child's.
	AgentReplaced Occurrence = "AgentReplaced"
	// FleetAgentReplaced: the Fleet agent got a new workload, and has not checked in since. The times are the child's.
	FleetAgentReplaced Occurrence = "FleetAgentReplaced"
)

// Recurrence is when one thing happened.
type Recurrence struct {
	// of is ConnectionLost, AgentReplaced or FleetAgentReplaced.
	Of Occurrence `json:"of"`
	// times is the first time and the latest ones, oldest first.
	// +listType=atomic
	Times []metav1.Time `json:"times"`
}
