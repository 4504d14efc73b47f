package observe

import (
	"context"
	"net/netip"
	"time"

	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/trace"
	"github.com/remora/remora/internal/usable"
)

// Web is Rancher's web endpoint, as rancher.Web has it.
type Web interface {
	Manifest(ctx context.Context, server rancher.Server, id, token string, patience time.Duration) (*rancher.Manifest, error)
	Certificates(ctx context.Context, server rancher.Server, look bool) rancher.Certificates
	LikeAnAgent() bool
	Addresses(ctx context.Context, server rancher.Server) []netip.Addr
	usable.Web
}

// Ping says why Rancher does not answer, or is nil. Unless fresh is true, a recent answer to another pass will do.
func (o *Observer) Ping(ctx context.Context, seen *Observation, fresh bool) error {
	if fresh {
		return o.Liveness.PingSince(ctx, seen.Server, seen.Time)
	}
	return o.Liveness.PingSince(ctx, seen.Server, seen.Time.Add(-rancher.PingLifetime))
}

// outage sends Rancher no ping for a cluster that Rancher calls connected, unless Rancher counts as down.
func (o *Observer) outage(ctx context.Context, seen *Observation) error {
	if seen.Registration.Link.Cluster.Connected() && o.Liveness.Down(ctx, seen.Server, seen.Time.Add(-2*rancher.LivenessInterval)) == nil {
		return nil
	}
	return o.Ping(ctx, seen, false)
}

// tracedWeb logs requests for -v. It names no address, since the address of a manifest holds a token.
type tracedWeb struct{ Web }

func (w tracedWeb) Manifest(
	ctx context.Context, server rancher.Server, id, token string, patience time.Duration,
) (manifest *rancher.Manifest, err error) {
	err = trace.Other(ctx, trace.Rancher, "the import manifest of "+id, func() error {
		manifest, err = w.Web.Manifest(ctx, server, id, token, patience)
		return err
	})
	return manifest, err
}

func (w tracedWeb) PingSince(ctx context.Context, server rancher.Server, notBefore time.Time) error {
	return trace.Other(ctx, trace.Rancher, "/ping", func() error { return w.Web.PingSince(ctx, server, notBefore) })
}
