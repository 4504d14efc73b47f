package repair

import (
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/test/fixture"
)

// fleet plays the passes of many clusters that all have wrongCA.
type fleet struct {
	*Brake
	stored []v1alpha1.RancherImportStatus
	now    time.Time
}

func key(i int) client.ObjectKey { return client.ObjectKey{Namespace: "ns", Name: strconv.Itoa(i)} }

func newFleet(size, window int) *fleet {
	f := &fleet{Brake: NewBrake(window), stored: make([]v1alpha1.RancherImportStatus, size), now: noon}
	f.restart()
	return f
}

func (f *fleet) restart() {
	f.Brake = NewBrake(f.base)
	for i, status := range f.stored {
		f.Record(key(i), status, f.now)
	}
}

func (f *fleet) try(i int) bool {
	_, ok := f.Admit(key(i), only(wrongCA), f.now)
	f.stored[i].Findings = []v1alpha1.Finding{{Reason: wrongCA.Reason, HeldBy: v1alpha1.HeldByBrake}}
	if ok {
		f.stored[i] = v1alpha1.RancherImportStatus{Repairs: History(f.stored[i].Repairs).applied(wrongCA, f.now)}
	}
	f.Record(key(i), f.stored[i], f.now)
	return ok
}

func (f *fleet) tryAll(from, to int) (admitted int) {
	for i := from; i < to; i++ {
		if f.try(i) {
			admitted++
		}
	}
	return admitted
}

func (f *fleet) end(i int, outcome v1alpha1.Outcome) []client.ObjectKey {
	f.now = f.now.Add(time.Second)
	last := &f.stored[i].Repairs[len(f.stored[i].Repairs)-1]
	last.Outcome, last.EndTime = outcome, stamp(f.now)
	return f.Record(key(i), f.stored[i], f.now)
}

func TestWindowWidensToATenthAndAFailureResetsIt(t *testing.T) {
	g, f := NewWithT(t), newFleet(40, 2)
	g.Expect(f.tryAll(0, 40)).To(Equal(2))
	g.Expect(f.end(0, v1alpha1.OutcomeConfirmed)).To(HaveLen(2), "its place, and one more")
	f.end(1, v1alpha1.OutcomeConfirmed)
	g.Expect(f.tryAll(2, 40)).To(Equal(4))
	f.end(2, v1alpha1.OutcomeConfirmed)
	g.Expect(f.tryAll(6, 40)).To(Equal(1), "a tenth is the most")
	f.end(3, v1alpha1.OutcomeFailed)
	g.Expect(f.Lanes(f.now)).To(HaveExactElements(Lane{Reason: wrongCA.Reason, Window: 2, Unconfirmed: 3, Failed: 1, Waiting: 33}))
}

func TestAGoodInputOpensNoDoorForTheNext(t *testing.T) {
	g, f := NewWithT(t), newFleet(100, 1)
	for i := range 10 {
		f.try(i)
		f.end(i, v1alpha1.OutcomeConfirmed)
	}
	admit := func(i int) bool { _, ok := f.Admit(key(i), only(wrongCA.Sharing("another CA")), f.now); return ok }
	g.Expect(admit(20)).To(BeTrue())
	g.Expect(admit(21)).To(BeFalse())
}

func TestARefusedRepairHoldsNoPlaceAndIsNotBarred(t *testing.T) {
	g, f := NewWithT(t), newFleet(2, 1)
	h := History{}.Start(only(wrongCA), limits, noon).Refuse(only(wrongCA), "denied", noon)
	f.Record(key(0), v1alpha1.RancherImportStatus{Repairs: h}, noon)
	g.Expect(f.try(1)).To(BeTrue())
	barred, _ := h.Bar(wrongCA, limits, noon)
	g.Expect(barred).To(BeFalse())
	g.Expect(h.applied(wrongCA, noon)).To(HaveExactElements(HaveField("Outcome", v1alpha1.OutcomeApplied)))
}

func TestARepairThatWasCutShortIsNamedAndLapses(t *testing.T) {
	g, f := NewWithT(t), newFleet(2, 1)
	h := History{}.Start(only(wrongCA), limits, noon)
	h[0].Deadline.Reset() // As an outage of Rancher leaves it.
	f.Record(key(0), v1alpha1.RancherImportStatus{Repairs: h.Settle(Evidence{}, limits, noon)}, noon)
	held, _ := f.Admit(key(1), only(wrongCA), noon.Add(time.Hour))
	g.Expect(held.Message).To(ContainSubstring("cut short on ns/0"))
	f.now = noon.Add(limits.ConfirmTimeout + Memory)
	g.Expect(f.try(1)).To(BeTrue())
}

func TestFailuresHoldForAnHourAndThenGoLast(t *testing.T) {
	g, f := NewWithT(t), newFleet(3, 1)
	g.Expect(f.tryAll(0, 3)).To(Equal(1))
	g.Expect(f.end(0, v1alpha1.OutcomeFailed)).To(ConsistOf(key(1), key(2)))
	held, _ := f.Admit(key(1), only(wrongCA), f.now)
	g.Expect(held.Message).To(And(ContainSubstring("ns/0"), ContainSubstring("2026-01-01T13:00:01Z")))

	f.now = f.now.Add(Memory)
	g.Expect(f.try(0)).To(BeFalse())
	g.Expect(f.try(1)).To(BeTrue())
}

func TestTheMainJobAndOtherReasonsPassAFullWindow(t *testing.T) {
	f := newFleet(2, 1)
	f.tryAll(0, 2)
	for _, e := range []*finding.Entry{finding.AgentMissing, finding.NamespaceTerminating, finding.FeaturesMissing, finding.CredentialsStale} {
		_, ok := f.Admit(key(1), only(e.On("", "")), f.now)
		NewWithT(t).Expect(ok).To(BeTrue(), string(e.Reason))
	}
}

func TestAnAdmissionCountsBeforeItIsStored(t *testing.T) {
	g, f := NewWithT(t), newFleet(2, 1)
	f.Admit(key(0), only(wrongCA), f.now)
	g.Expect(f.try(1)).To(BeFalse())
	g.Expect(f.Record(key(0), f.stored[0], f.now)).To(ConsistOf(key(1)), "a repair that never started gives its place back")
}

func TestWhileNoneConfirmsNoMoreThanTheWindowAreTouched(t *testing.T) {
	fixture.Property(t, 300, func(t *rapid.T) {
		size, window := rapid.IntRange(1, 80).Draw(t, "size"), rapid.IntRange(1, 6).Draw(t, "window")
		f, touched := newFleet(size, window), map[int]bool{}
		cluster := rapid.IntRange(0, size-1)
		t.Repeat(map[string]func(*rapid.T){
			"try": func(t *rapid.T) {
				if i := cluster.Draw(t, "cluster"); f.try(i) {
					touched[i] = true
				}
			},
			"fail": func(t *rapid.T) {
				if i := cluster.Draw(t, "cluster"); touched[i] {
					f.end(i, rapid.SampledFrom([]v1alpha1.Outcome{v1alpha1.OutcomeFailed, v1alpha1.OutcomeReverted}).Draw(t, "outcome"))
				}
			},
			"restart": func(*rapid.T) { f.restart() },
			"": func(t *rapid.T) {
				if len(touched) > window {
					t.Fatalf("%d clusters were touched", len(touched))
				}
			},
		})
	})
}
