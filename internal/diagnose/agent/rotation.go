package agent

import (
	"time"

	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
)

// MayRotateOut reports whether the agent has another of its cluster's tokens than the one that Rancher
// deploys, with nobody about to change that. Only then is Rotation worth a read.
func (s *Snapshot) MayRotateOut(now time.Time) bool {
	current, known := s.CurrentToken.Found()
	return known && s.Token() != current && s.hasOurToken() && s.Deployment.Exists() &&
		!s.RancherBusy() && !s.known().RedeployPending && !s.Memory.Confirmable(now) &&
		!rancher.Administrated(s.Rancher) // Its machine plans bring it tokens too.
}

func agentTokenExpiring(s *Snapshot, now time.Time) []finding.Finding {
	rotation, found := s.Rotation.Found()
	switch {
	case !s.MayRotateOut(now):
		return nil
	case s.Rotation.Err() != nil:
		return skipped(s.Rotation.Err())
	case !found || rotation == nil:
		return nil
	}
	message := "The agent has the registration token %s, which Rancher rotates on %s. " +
		"Rancher redeploys an agent only when it rotates the token system, so this one may then be locked out."
	if rotation.Done {
		message = "The agent has the previous value of the registration token %s, which stops working on %s. " +
			"Rancher has no redeploy pending, so the agent cannot connect anew after that."
	}
	return one(finding.AgentTokenExpiring.On(Ref, message, text.Short(rotation.Token),
		rotation.At.UTC().Format(time.RFC3339)).Until(rotation.At))
}
