package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The conditions of a RancherImport.
const (
	// ReadyCondition is False while an Error stands, and Unknown when the child was not checked.
	ReadyCondition             = "Ready"
	ChildReachableCondition    = "ChildReachable"
	AgentHealthyCondition      = "AgentHealthy"
	RancherConnectedCondition  = "RancherConnected"
	FleetAgentHealthyCondition = "FleetAgentHealthy"
	MachinesJoinedCondition    = "MachinesJoined"
	PausedCondition            = "Paused"
)

// Reason names a finding. `remora explain` describes each.
type Reason string

// Severity says how much a finding matters.
// +kubebuilder:validation:Enum=Error;Warning;Info
type Severity string

// The severities. Only an Error makes Ready false.
const (
	SeverityError   Severity = "Error"
	SeverityWarning Severity = "Warning"
	SeverityInfo    Severity = "Info"
)

// Hold names what keeps a finding's action from running.
type Hold string

// The holds.
const (
	// HeldByPolicy: a policy, --mode, --allow or --read-only does not permit the action.
	HeldByPolicy Hold = "Policy"
	// HeldByAnnotation: the Cluster has the hold annotation.
	HeldByAnnotation Hold = "Annotation"
	// HeldByBrake: too many like repairs are unconfirmed or have failed.
	HeldByBrake Hold = "Brake"
	// HeldByOutage: Rancher does not answer.
	HeldByOutage Hold = "Outage"
	// HeldByHistory: this repair was made already, and is awaited, has failed or keeps being undone.
	HeldByHistory Hold = "History"
)

// Finding is one thing that is wrong with an import, or that stops its check.
type Finding struct {
	// reason names the finding.
	Reason Reason `json:"reason"`

	// severity says how much it matters.
	Severity Severity `json:"severity"`

	// message says what was seen and why it matters.
	Message string `json:"message"`

	// remedy says what to do.
	// +optional
	Remedy string `json:"remedy,omitempty"`

	// object is what the finding is about, as "Kind namespace/name".
	// +optional
	Object string `json:"object,omitempty"`

	// action is the repair for it. Absent, the finding is only reported.
	// +optional
	Action Action `json:"action,omitempty"`

	// heldBy is what keeps the action from running: Policy, Annotation, Brake, Outage or History.
	// +optional
	HeldBy Hold `json:"heldBy,omitempty"`

	// input is a digest of what the repair would be made from.
	// +optional
	Input string `json:"input,omitempty"`

	// since is when the finding was first seen.
	// +optional
	Since metav1.Time `json:"since,omitzero"`
}

// Outcome is how far a repair has come.
type Outcome string

// The outcomes. Started and Applied are open, the others final.
const (
	// OutcomeStarted is recorded before the first write, so that a crash cannot hide a repair.
	OutcomeStarted Outcome = "Started"
	// OutcomeApplied: all is written, and the effect is awaited.
	OutcomeApplied Outcome = "Applied"
	// OutcomeConfirmed: the repair had its effect.
	OutcomeConfirmed Outcome = "Confirmed"
	// OutcomeFailed: it had not within --confirm-timeout.
	OutcomeFailed Outcome = "Failed"
	// OutcomeRefused: an API server turned one of its writes down. It is tried again.
	OutcomeRefused Outcome = "Refused"
	// OutcomeReverted: something undid it.
	OutcomeReverted Outcome = "Reverted"
	// OutcomeSuperseded: its input changed before it succeeded, or it was cut short and may not go on.
	OutcomeSuperseded Outcome = "Superseded"
)

// Repair records one action that was taken for one reason.
type Repair struct {
	// action is what was done.
	Action Action `json:"action"`

	// reason is the finding that it was done for.
	Reason Reason `json:"reason"`

	// time is when it started.
	Time metav1.Time `json:"time"`

	// outcome is Started, Applied, Confirmed, Failed, Refused, Reverted or Superseded.
	Outcome Outcome `json:"outcome"`

	// message lists the changes, or says what went wrong.
	// +optional
	Message string `json:"message,omitempty"`

	// input is a digest of what the repair was made from.
	// +optional
	Input string `json:"input,omitempty"`

	// deadline is when an open repair counts as failed. It is absent while Rancher is unavailable.
	// +optional
	Deadline metav1.Time `json:"deadline,omitzero"`

	// settledTime is when the finding was gone and the last old pod had left.
	// +optional
	SettledTime metav1.Time `json:"settledTime,omitzero"`

	// endTime is when the outcome became final.
	// +optional
	EndTime metav1.Time `json:"endTime,omitzero"`
}

// Open reports whether the repair still awaits its outcome.
func (r Repair) Open() bool {
	return r.Outcome == OutcomeStarted || r.Outcome == OutcomeApplied
}

// ChildMemory is what is known of one child, and says nothing of another.
type ChildMemory struct {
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
}

// Proven reports whether a child has been shown to be the Rancher cluster's.
func (m ChildMemory) Proven() bool { return m.ChildUID != "" && !m.Unproven }

// RancherImportStatus is the verdict of the last pass.
type RancherImportStatus struct {
	// conditions are Ready, ChildReachable, AgentHealthy, RancherConnected, FleetAgentHealthy,
	// MachinesJoined and Paused.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// findings is what stands now, causes before their symptoms.
	// +listType=atomic
	// +optional
	Findings []Finding `json:"findings,omitempty"`

	// rancherCluster is the ID of the linked Rancher cluster, or of the last one if it is gone.
	// +optional
	RancherCluster string `json:"rancherCluster,omitempty"`

	// agentVersion is the version of the cluster agent in the child.
	// +optional
	AgentVersion string `json:"agentVersion,omitempty"`

	ChildMemory `json:",inline"`

	// redeployPending is true from the restoring of an agent until Rancher has been asked to redeploy it.
	// +optional
	RedeployPending bool `json:"redeployPending,omitempty"`

	// repairs is the latest repairs, oldest first.
	// +listType=atomic
	// +optional
	Repairs []Repair `json:"repairs,omitempty"`
}

// RancherImport reports on the import of the Cluster of the same name. Remora creates it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=".metadata.name"
// +kubebuilder:printcolumn:name="Rancher ID",type=string,JSONPath=".status.rancherCluster"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Agent",type=string,priority=1,JSONPath=".status.agentVersion"
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type RancherImport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// status is the verdict of the last pass.
	// +optional
	Status RancherImportStatus `json:"status,omitzero"`
}

// RancherImportList is a list of RancherImports.
// +kubebuilder:object:root=true
type RancherImportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []RancherImport `json:"items"`
}
