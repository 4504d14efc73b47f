package cause

import "github.com/remora/remora/api/v1alpha1"

// The causes that a check asks for, or names itself. The ID of any other cause is only in its row.
const (
	StrictTLSWithoutCA      v1alpha1.Cause = "StrictTLSWithoutCA"
	ImportRoleGone          v1alpha1.Cause = "ImportRoleGone"
	Panics                  v1alpha1.Cause = "Panics"
	CredentialsRejected     v1alpha1.Cause = "CredentialsRejected"
	RancherPathNotFound     v1alpha1.Cause = "RancherPathNotFound"
	RancherTokenRejected    v1alpha1.Cause = "RancherTokenRejected"
	NoTunnelSession         v1alpha1.Cause = "NoTunnelSession"
	APIServerCheckFails     v1alpha1.Cause = "APIServerCheckFails"
	TunnelConnectionFails   v1alpha1.Cause = "TunnelConnectionFails"
	NoAnswerThroughTunnel   v1alpha1.Cause = "NoAnswerThroughTunnel"
	OutOfMemory             v1alpha1.Cause = "OutOfMemory"
	BackOffOutlastsCause    v1alpha1.Cause = "BackOffOutlastsCause"
	ServiceAccountForbidden v1alpha1.Cause = "ServiceAccountForbidden"
	RolloutNotBegun         v1alpha1.Cause = "RolloutNotBegun"
	SidecarFails            v1alpha1.Cause = "SidecarFails"
	RolloutPaused           v1alpha1.Cause = "RolloutPaused"
	SpecIncomplete          v1alpha1.Cause = "SpecIncomplete"
	FleetCRDMissing         v1alpha1.Cause = "FleetCRDMissing"
	FleetWithoutURL         v1alpha1.Cause = "FleetWithoutURL"
	FleetBootstrapGone      v1alpha1.Cause = "FleetBootstrapGone"
	FleetBootstrapStale     v1alpha1.Cause = "FleetBootstrapStale"
	FleetTokenExpired       v1alpha1.Cause = "FleetTokenExpired"
	FleetRequestNotGranted  v1alpha1.Cause = "FleetRequestNotGranted"
)

// The causes that a look at the surroundings of a pod starts from.
const (
	ContainerKilled           v1alpha1.Cause = "ContainerKilled"
	ProbeFails                v1alpha1.Cause = "ProbeFails"
	NodeNotReady              v1alpha1.Cause = "NodeNotReady"
	SandboxNotCreated         v1alpha1.Cause = "SandboxNotCreated"
	NetworkPluginNotReady     v1alpha1.Cause = "NetworkPluginNotReady"
	OwnAPIBehindProxy         v1alpha1.Cause = "OwnAPIBehindProxy"
	ServedCADiffers           v1alpha1.Cause = "ServedCADiffers"
	LimitRangeRefuses         v1alpha1.Cause = "LimitRangeRefuses"
	PageInPlaceOfRancher      v1alpha1.Cause = "PageInPlaceOfRancher"
	MustNotRunAsRoot          v1alpha1.Cause = "MustNotRunAsRoot"
	RancherWebhookNotCallable v1alpha1.Cause = "RancherWebhookNotCallable"
	MayNotWrite               v1alpha1.Cause = "MayNotWrite"
	LeaseLost                 v1alpha1.Cause = "LeaseLost"
)
