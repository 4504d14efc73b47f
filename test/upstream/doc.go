// Package upstream says what Kubernetes, Rancher, Fleet and Turtles do. Its functions make no request and keep no state.
// The lab, the simulated child and the model all call them, and add only storage and timing.
//
// It is written from the sources of those projects. It imports nothing of Remora, so that it can disagree with Remora.
//
//	kube_*      what a cluster starts with, rollouts, the status of pods, and what a container sees
//	rancher_*   versions, the manifest, the record of a deploy, the agent's start, and what else Rancher puts into a child
//	fleet       Fleet's agent and its Helm release
//	turtles     Turtles' labels
package upstream
