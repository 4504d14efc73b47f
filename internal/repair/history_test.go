package repair

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
)

var (
	noon    = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	limits  = Limits{ConfirmTimeout: 5 * time.Minute, ConfirmAfter: 30 * time.Second, MaxRepairs: 3}
	wrongCA = finding.CAChecksumMismatch.On("agent", "wrong").From("a")
	checked = map[string]bool{v1alpha1.AgentHealthyCondition: true}
	working = Evidence{Checked: checked, RolledOut: true, Connected: true}
)

func only(f finding.Finding) []finding.Finding { return []finding.Finding{f} }

func (h History) applied(f finding.Finding, at time.Time) History {
	return h.Start(only(f), limits, at).Wrote(only(f), "patch", true, limits, at)
}

func TestSettle(t *testing.T) {
	type look struct {
		after time.Duration
		Evidence
	}
	var (
		oldPod       = Evidence{Checked: checked, Connected: true}
		disconnected = Evidence{Checked: checked, RolledOut: true}
		outage       = Evidence{Checked: checked, Outage: true}
		standing     = func(f finding.Finding) Evidence { return Evidence{Checked: checked, Findings: only(f)} }
	)
	for name, tc := range map[string]struct {
		looks []look
		want  v1alpha1.Outcome
	}{
		"connected right after the rollout is too soon": {[]look{{0, working}, {29 * time.Second, working}}, v1alpha1.OutcomeApplied},
		"still connected later confirms":                {[]look{{0, working}, {31 * time.Second, working}}, v1alpha1.OutcomeConfirmed},
		"an old pod's connection never does":            {[]look{{0, oldPod}, {time.Minute, oldPod}, {5 * time.Minute, oldPod}}, v1alpha1.OutcomeFailed},
		"a new rollout starts the wait again":           {[]look{{0, working}, {20 * time.Second, oldPod}, {40 * time.Second, working}}, v1alpha1.OutcomeApplied},
		"no connection in time is a failure":            {[]look{{0, disconnected}, {5 * time.Minute, disconnected}}, v1alpha1.OutcomeFailed},
		"an unread child confirms nothing":              {[]look{{0, Evidence{}}, {5 * time.Minute, Evidence{}}}, v1alpha1.OutcomeFailed},
		"a manager that was away judges what it finds":  {[]look{{time.Hour, working}, {61 * time.Minute, working}}, v1alpha1.OutcomeConfirmed},
		"an outage counts no failure":                   {[]look{{time.Minute, outage}, {time.Hour, outage}, {61 * time.Minute, disconnected}}, v1alpha1.OutcomeApplied},
		"the timeout starts again after it":             {[]look{{0, outage}, {time.Hour, disconnected}, {65 * time.Minute, disconnected}}, v1alpha1.OutcomeFailed},
		"the finding's return is a revert":              {[]look{{time.Second, standing(wrongCA)}}, v1alpha1.OutcomeReverted},
		"a new input forgets a failure":                 {[]look{{5 * time.Minute, disconnected}, {6 * time.Minute, standing(wrongCA.From("b"))}}, v1alpha1.OutcomeSuperseded},
	} {
		t.Run(name, func(t *testing.T) {
			h := History{}.applied(wrongCA, noon)
			for _, l := range tc.looks {
				h = h.Settle(l.Evidence, limits, noon.Add(l.after))
			}
			NewWithT(t).Expect(h).To(HaveExactElements(HaveField("Outcome", tc.want)))
		})
	}
}

func undone(f finding.Finding, times int) History {
	var h History
	for i := range times {
		at := noon.Add(time.Duration(i) * time.Minute)
		h = h.applied(f, at).Settle(Evidence{Checked: checked, Findings: only(f)}, limits, at)
	}
	return h
}

func TestARepairThatKeepsBeingUndoneStopsForAnHour(t *testing.T) {
	g, f := NewWithT(t), wrongCA
	f.Rival = "argocd"
	barred := func(h History, f finding.Finding, after time.Duration) bool {
		barred, _ := h.Bar(f, limits, noon.Add(after))
		return barred
	}
	g.Expect(barred(undone(f, 2), f, 5*time.Minute)).To(BeFalse())
	_, why := undone(f, 3).Bar(f, limits, noon.Add(5*time.Minute))
	g.Expect(why).To(HaveExactElements(And(HaveField("Reason", finding.RepairLoop.Reason), HaveField("Message", ContainSubstring(`"argocd"`)))))
	g.Expect(barred(undone(f, 3), f, 59*time.Minute)).To(BeTrue())
	g.Expect(barred(undone(f, 3), f, time.Hour)).To(BeFalse())
	g.Expect(barred(undone(f, 3), f.From("another object"), 5*time.Minute)).To(BeFalse())

	gone := finding.AgentMissing.On("agent", "gone")
	g.Expect(barred(undone(gone, 30), gone, 31*time.Minute)).To(BeFalse())
}

func TestRestoresDoNotPushAFailureOutOfTheHistory(t *testing.T) {
	h := undone(wrongCA, 1)
	for range 3 * maxHistory {
		h = h.applied(finding.AgentMissing.On("agent", "gone"), noon)
	}
	NewWithT(t).Expect(h).To(And(HaveLen(maxHistory), ContainElement(HaveField("Reason", wrongCA.Reason))))
}

func TestRetriesOfAnUnfinishedRepairShareOneRecord(t *testing.T) {
	h := History{}.Start(only(wrongCA), limits, noon).applied(wrongCA, noon.Add(time.Minute))
	NewWithT(t).Expect(h).To(HaveExactElements(HaveField("Outcome", v1alpha1.OutcomeApplied)))
}

func TestContested(t *testing.T) {
	missing := finding.AgentMissing.On("agent", "gone")
	for name, tc := range map[string]struct {
		repaired finding.Finding
		times    int
		apart    time.Duration
		want     bool
	}{
		"ten restores in a row are a fight": {missing, 10, time.Second, true},
		"nine are not":                      {missing, 9, time.Second, false},
		"a slowed fight stays one":          {missing, 100, 10 * time.Second, true},
		"one a minute is none":              {missing, 20, time.Minute, false},
		"corrections have their own limit":  {wrongCA, 10, time.Second, false},
	} {
		t.Run(name, func(t *testing.T) {
			h, now := History{}, noon
			for range tc.times {
				now = now.Add(tc.apart)
				h = h.applied(tc.repaired, now)
			}
			NewWithT(t).Expect(h.Contested(now)).To(Equal(tc.want))
		})
	}
}

func TestARepairThatWasOnlyStarted(t *testing.T) {
	var (
		redeploy = finding.RedeployPending.On("agent", "owed").From("uid")
		rebound  = finding.ImmutableFieldConflict.On("binding", "wrong").From("binding")
		silent   = finding.FleetAgentMissing.On("agent", "gone").From("uid")
		missing  = finding.ObjectMissing.On("binding", "gone")
		stuck    = finding.FleetReleaseStuck.On("release", "stuck").From("uid")
		with     = func(f finding.Finding) Evidence {
			return Evidence{Checked: checked, Findings: only(f), RolledOut: true, Connected: true}
		}
	)
	for name, tc := range map[string]struct {
		started finding.Finding
		Evidence
		want v1alpha1.Outcome
	}{
		"goes on while its finding stands":                  {wrongCA, with(wrongCA), v1alpha1.OutcomeStarted},
		"also if that has no action just now":               {wrongCA, with(wrongCA.ReportOnly("")), v1alpha1.OutcomeStarted},
		"waits for a child that cannot be read":             {wrongCA, Evidence{}, v1alpha1.OutcomeStarted},
		"was made if its finding is gone, and has its time": {wrongCA, Evidence{Checked: checked}, v1alpha1.OutcomeApplied},
		"a disconnect hides the need for a redeploy":        {redeploy, Evidence{Checked: checked, RolledOut: true}, v1alpha1.OutcomeStarted},
		"so does another fault of the agent":                {redeploy, with(missing), v1alpha1.OutcomeStarted},
		"a deleted binding is half of a recreate":           {rebound, with(missing), v1alpha1.OutcomeStarted},
		"also while the other binding is still wrong":       {rebound, Evidence{Checked: checked, Findings: []finding.Finding{missing, rebound.From("other")}}, v1alpha1.OutcomeStarted},
		"a reset waits for Fleet to be read":                {stuck, working, v1alpha1.OutcomeStarted},
		"and for its finding to have an action again":       {stuck, Evidence{Checked: map[string]bool{v1alpha1.AgentHealthyCondition: true, v1alpha1.FleetAgentHealthyCondition: true}, Findings: only(stuck.ReportOnly(""))}, v1alpha1.OutcomeStarted},
		"a redeploy that Fleet never carries out fails":     {silent, with(silent.ReportOnly("")), v1alpha1.OutcomeFailed},
	} {
		t.Run(name, func(t *testing.T) {
			h := History{}.Start(only(tc.started), limits, noon).Settle(tc.Evidence, limits, noon.Add(2*time.Hour))
			NewWithT(t).Expect(h).To(HaveExactElements(HaveField("Outcome", tc.want)))
		})
	}
}

func TestTheTimeToConfirmRunsFromTheLastWrite(t *testing.T) {
	late := noon.Add(time.Hour)
	h := History{}.Start(only(wrongCA), limits, noon).applied(wrongCA, late).Settle(Evidence{Checked: checked}, limits, late.Add(time.Minute))
	NewWithT(t).Expect(h).To(HaveExactElements(HaveField("Outcome", v1alpha1.OutcomeApplied)))
}

func TestAHarmlessRepairThatLostItsWriteIsForgottenOnceItsFindingIsGone(t *testing.T) {
	g, bare := NewWithT(t), only(finding.FeaturesMissing.On("agent", "bare").From("a"))
	h, gone := History{}.Start(bare, limits, noon), Evidence{Checked: checked, Forestalled: bare}
	g.Expect(h.Settle(gone, limits, noon)).To(BeEmpty())
	g.Expect(h.Wrote(bare, "create", false, limits, noon).Settle(gone, limits, noon)).To(HaveLen(1))
	g.Expect(h.Settle(Evidence{Checked: checked, Forestalled: bare, Findings: bare}, limits, noon)).To(Equal(h))

	disruptive := History{}.Start(only(wrongCA), limits, noon)
	g.Expect(disruptive.Settle(Evidence{Checked: checked, Forestalled: only(wrongCA)}, limits, noon)).To(HaveLen(1))
}

func TestOnlyAnOpenResetIsResumed(t *testing.T) {
	g, stuck := NewWithT(t), only(finding.FleetReleaseStuck.On("release", "stuck").From("uid"))
	h := History{}.Start(stuck, limits, noon)
	g.Expect(h.ResumesReset(stuck)).To(BeTrue())
	g.Expect(h.Refuse(stuck, "no", noon).Refused(stuck)).To(BeTrue())
	g.Expect(h.Refuse(stuck, "no", noon).ResumesReset(stuck)).To(BeFalse())
	g.Expect(History{}.Start(only(wrongCA), limits, noon).ResumesReset(only(wrongCA))).To(BeFalse())
}

func TestGiveUp(t *testing.T) {
	held := func(f finding.Finding) finding.Finding {
		f.HeldBy = v1alpha1.HeldByPolicy
		return f
	}
	stuck := finding.FleetReleaseStuck.On("release", "stuck").From("uid")
	for name, tc := range map[string]struct {
		started, found finding.Finding
		after          time.Duration
		want           v1alpha1.Outcome
	}{
		"a held correction ends at its deadline":      {wrongCA, held(wrongCA), limits.ConfirmTimeout, v1alpha1.OutcomeSuperseded},
		"so does one that is only reported now":       {wrongCA, wrongCA.ReportOnly(""), time.Hour, v1alpha1.OutcomeSuperseded},
		"before that, another process may be writing": {wrongCA, held(wrongCA), time.Minute, v1alpha1.OutcomeStarted},
		"one that may run goes on":                    {wrongCA, wrongCA, time.Hour, v1alpha1.OutcomeStarted},
		"another finding's hold is none of its own":   {wrongCA, held(stuck), time.Hour, v1alpha1.OutcomeStarted},
		"a reset may be half done":                    {stuck, held(stuck), time.Hour, v1alpha1.OutcomeStarted},
	} {
		t.Run(name, func(t *testing.T) {
			g, now := NewWithT(t), noon.Add(tc.after)
			h := History{}.Start(only(tc.started), limits, noon).GiveUp(only(tc.found), now)
			g.Expect(h).To(HaveExactElements(HaveField("Outcome", tc.want)))
			barred, _ := h.Bar(tc.started, limits, now)
			g.Expect(barred).To(BeFalse())
		})
	}
}
