package rancher

import (
	"context"
	"errors"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/read"
)

// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,resourceNames=cattle-controllers,verbs=get

const (
	// LivenessInterval is how long one answer serves the whole fleet.
	LivenessInterval = 30 * time.Second
	// leaseSilence outlasts a change of Rancher's leader, whose Lease lasts 45 seconds.
	leaseSilence = time.Minute
	leaderLease  = "cattle-controllers"
	// outageInterest is how long after a pass has met an outage the end of that outage is still looked for.
	outageInterest = 5 * time.Minute
)

// Liveness tells whether Rancher runs, and when it came back. It goes by Rancher's Lease and by pings.
type Liveness struct {
	Live client.Reader
	Web  Pinger

	lease shared[leader]

	mu sync.Mutex
	// away is true if the last ping failed. missed is when a caller of PingSince last got a failure, until Poll reports the return.
	away         bool
	missed, back time.Time
}

// leader is what Rancher's Lease shows. It is zero if the Lease could not be read.
type leader struct {
	renews bool
	since  time.Time
}

func (l *Liveness) readLease(ctx context.Context) (seen leader) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	lease, found := read.Get[coordinationv1.Lease](ctx, l.Live, metav1.NamespaceSystem, leaderLease).Found()
	if !found {
		return seen
	}
	spec := lease.Spec
	seen.renews = ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil && time.Since(spec.RenewTime.Time).Abs() < leaseSilence
	// A time in the future would be newer than every failure.
	if spec.AcquireTime != nil && !spec.AcquireTime.After(time.Now()) {
		seen.since = spec.AcquireTime.Time
	}
	return seen
}

// Down says why Rancher counts as down, or nil. With all of its pods down, nobody is left to take Connected back from any cluster.
// It needs both signs, each from after notBefore: Remora may merely lack a route to Rancher, or the right to read the Lease.
func (l *Liveness) Down(ctx context.Context, server Server, notBefore time.Time) error {
	if seen, _ := l.lease.get(ctx, trust{}, notBefore, l.readLease); seen.renews {
		return nil
	}
	return l.PingSince(ctx, server, notBefore)
}

// Started is when Rancher's leading pod took its Lease, or zero. That shows a restart to a process which did not see the outage.
func (l *Liveness) Started(ctx context.Context) time.Time {
	seen, _ := l.lease.get(ctx, trust{}, time.Now().Add(-PingLifetime), l.readLease)
	return seen.since
}

// PingSince says why Rancher does not answer, or nil.
func (l *Liveness) PingSince(ctx context.Context, server Server, notBefore time.Time) error {
	err := l.Web.PingSince(ctx, server, notBefore)
	l.note(err, true)
	return err
}

func (l *Liveness) note(err error, missed bool) {
	if errors.Is(err, errNotAwaited) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.away && err == nil {
		l.back = time.Now()
	}
	if missed && err != nil {
		l.missed = time.Now()
	}
	l.away = err != nil
}

// Poll reports, once, that an outage which a pass has met is over. At other times it sends no request.
func (l *Liveness) Poll(ctx context.Context, server Server) (back bool) {
	l.mu.Lock()
	awaited, away := time.Since(l.missed) < outageInterest, l.away
	l.mu.Unlock()
	if !awaited {
		return false
	}
	if away {
		l.note(l.Web.PingSince(ctx, server, time.Now()), false)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.away {
		l.missed = time.Time{}
	}
	return !l.away
}

// Returned is when this process first had an answer after a failure, or zero.
func (l *Liveness) Returned() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.back
}
