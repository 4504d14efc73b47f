package engine

import (
	"context"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
)

// observeRotation costs an agent with the current token nothing.
func (p pass) observeRotation(ctx context.Context, seen *observation) {
	s := seen.Agent
	if !s.MayRotateOut(seen.Time) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	rotation, err := p.tokens.Rotation(ctx, p.Management.Cache, seen.Server, s.Rancher, s.Token())
	if s.Rotation = read.Found(rotation); err != nil {
		s.Rotation = read.Failed[*rancher.Rotation](err)
	}
}

// checkCertificates lets no step wait for Rancher's handshake.
func (p pass) checkCertificates(ctx context.Context, d *Decision) {
	if d.Checked[v1alpha1.AgentHealthyCondition] {
		d.CheckCertificates(p.Web.Certificates(ctx, d.Server, p.caller.Mode == Look || len(d.Steps) == 0))
	}
}
