// Package enginetest lets the tests of a check see what the engine makes of its findings.
package enginetest

import (
	"time"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/action"
	"github.com/remora/remora/internal/diagnose"
	"github.com/remora/remora/internal/engine"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/target"
)

// Decide completes a Snapshot that has an agent as that of a selected cluster, and decides with every action allowed.
func Decide(s *diagnose.Snapshot, repairs []v1alpha1.Repair) *engine.Decision {
	s.Server, s.Memory = s.Agent.Server, s.Agent.Memory
	s.Registration = target.Registration{Selected: true, Link: rancher.Link{Cluster: s.Agent.Rancher}}
	flags := engine.Flags{Mode: v1alpha1.ModeRepair}
	for _, a := range action.All {
		flags.Allow = append(flags.Allow, a.Name)
	}
	return engine.Decide(s, engine.Rules{
		Limits: engine.Limits{ConfirmTimeout: 5 * time.Minute, MaxRepairs: 3}, Policy: engine.Choose(flags, nil, nil, nil), Repairs: repairs,
	})
}
