package target

import (
	"fmt"

	"github.com/remora/remora/api/v1alpha1"
)

// Verdict says whose a child and its agent are.
type Verdict string

// The verdicts. Where several hold, the first counts.
const (
	// Rebuilt: it is another cluster than the one that Rancher knows under this ID.
	Rebuilt Verdict = "Rebuilt"
	// Unproven: it may be the wrong cluster.
	Unproven Verdict = "Unproven"
	// Foreign: its agent belongs, or belonged, to another Rancher or another cluster.
	Foreign Verdict = "Foreign"
	Ours    Verdict = "Ours"
)

// Identity is a verdict with its evidence.
type Identity struct {
	Verdict Verdict
	// Why is a clause that says what was seen, for Rebuilt and Unproven.
	Why string
}

// Evidence is what one look at a child shows of whose it is.
type Evidence struct {
	// RancherCluster is the ID that the child is said to have, and Connected Rancher's word on that ID.
	RancherCluster string
	Connected      bool
	// ByHand is true if a person paired ID and kubeconfig, and Cluster API does not vouch for that.
	ByHand bool

	ChildUID string
	CA       CAMatch
	// Trace is true if the child has an agent, or the RBAC that outlives one.
	Trace bool
	// Deployed is true if it has the agent's Deployment, and RolledOut if that has a ready pod.
	Deployed, RolledOut bool
	// OurToken is true if the agent has, or has left behind, a token of this ID.
	OurToken bool
	// SecretLost is true if the Deployment mounts a Secret that does not exist.
	SecretLost bool
	// Elsewhere is true if the agent points at another Rancher, or has another cluster's token.
	Elsewhere bool
}

// Identify judges a child, and returns what the next pass must know of it. Evidence that is lost
// never makes a child ours: only a token of our own ends the memory of a foreign agent.
func Identify(e Evidence, known v1alpha1.Memory) (Identity, v1alpha1.Memory) {
	if known.ChildUID != e.ChildUID {
		// An agent that runs here with our token was put here by someone with the right to.
		if known.Proven() && (!e.OurToken || !e.Connected || !e.RolledOut) {
			return Identity{Rebuilt, fmt.Sprintf("the UID of kube-system is %s, and was %s", e.ChildUID, known.ChildUID)}, known
		}
		known = v1alpha1.Memory{ChildUID: e.ChildUID, Unproven: true}
	}
	known.Foreign = e.Elsewhere || known.Foreign && (!e.Deployed || !e.OurToken)
	if known.Unproven && !e.OurToken {
		if against, found := e.firstSight(known.Foreign); found {
			return against, known
		}
	}
	if known.Foreign {
		known.Unproven = known.Unproven && e.CA != SameCA
		return Identity{Verdict: Foreign}, known
	}
	known.Unproven = false
	return Identity{Verdict: Ours}, known
}

// firstSight finds what speaks against a child that has never shown a token of ours.
func (e Evidence) firstSight(foreign bool) (_ Identity, found bool) {
	switch {
	case e.CA == OtherCA:
		return Identity{Rebuilt, "the child does not have the CA that Rancher recorded for " + e.RancherCluster}, true
	case e.CA == UnreadCA:
		return Identity{Unproven, "its CA could not be compared with the one that Rancher recorded for " + e.RancherCluster}, true
	case foreign:
		return Identity{}, false
	case e.Connected && (e.ByHand || !e.Trace):
		return Identity{Unproven, "Rancher says that " + e.RancherCluster + " is connected, yet this child has no agent with its token"}, true
	case e.SecretLost && !e.Connected:
		return Identity{Unproven, "the agent's Secret is gone, and its name was not made from a token of " + e.RancherCluster}, true
	}
	return Identity{}, false
}
