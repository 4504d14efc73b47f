package rancher

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type countedPings struct {
	answer error
	count  int
}

func (p *countedPings) PingSince(context.Context, Server, time.Time) error {
	p.count++
	return p.answer
}

func TestAReturnNeedsAnOutageBeforeIt(t *testing.T) {
	g, ctx, web := NewWithT(t), t.Context(), &countedPings{}
	returns := &Liveness{Web: web}
	for _, web.answer = range []error{nil, errNotAwaited, nil} {
		_ = returns.PingSince(ctx, Server{}, time.Now())
	}
	g.Expect(returns.Poll(ctx, Server{})).To(BeFalse())
	g.Expect(returns.Returned()).To(BeZero())
	g.Expect(web.count).To(Equal(3), "no ping of its own without an outage")

	web.answer = errors.New("503")
	g.Expect(returns.PingSince(ctx, Server{}, time.Now())).NotTo(Succeed())
	g.Expect(returns.Poll(ctx, Server{})).To(BeFalse())
	web.answer = nil
	g.Expect(returns.Poll(ctx, Server{})).To(BeTrue())
	seen := returns.Returned()
	g.Expect(seen).NotTo(BeZero())

	g.Expect(returns.PingSince(ctx, Server{}, time.Now())).To(Succeed())
	g.Expect(returns.Poll(ctx, Server{})).To(BeFalse(), "a return is reported once")
	g.Expect(returns.Returned()).To(Equal(seen))
}

type acquiredLease struct {
	client.Reader
	at time.Time
}

func (l acquiredLease) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	obj.SetName(key.Name)
	obj.SetNamespace(key.Namespace)
	obj.(*coordinationv1.Lease).Spec.AcquireTime = new(metav1.NewMicroTime(l.at))
	return nil
}

func TestRanchersStartIsReadFromItsLease(t *testing.T) {
	g, past := NewWithT(t), time.Now().Add(-time.Minute)
	g.Expect((&Liveness{Live: acquiredLease{at: past}}).Started(t.Context())).To(Equal(past))
	g.Expect((&Liveness{Live: acquiredLease{at: past.Add(time.Hour)}}).Started(t.Context())).To(BeZero(), "a wrong clock")
	g.Expect((&Liveness{Live: unreadableLease{}}).Started(t.Context())).To(BeZero())
}
