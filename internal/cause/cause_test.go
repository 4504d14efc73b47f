package cause_test

import (
	"cmp"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
)

func TestEveryRowExplainsItsExample(t *testing.T) {
	seen := map[v1alpha1.Cause]bool{}
	for _, row := range cause.Table {
		t.Run(string(row.ID), func(t *testing.T) {
			g, why := NewWithT(t), row.Sample()
			g.Expect(why.ID).To(Equal(row.ID), "no row, or an earlier row, matches the example")
			g.Expect([]string{why.What, why.Remedy}).To(HaveEach(And(Not(BeEmpty()), Not(MatchRegexp(`\{\w+\}`)))))
			g.Expect(row.When.From == 0 || row.Example != "").To(BeTrue(), "a row that matches text needs an example")
			g.Expect(seen).NotTo(HaveKey(row.ID))
			g.Expect(finding.Of(v1alpha1.Reason(row.ID)).Area).To(BeEmpty(), "a reason has the same name")
			seen[row.ID] = true
		})
	}
}

// The format of the corpus is at its top.
func TestCorpus(t *testing.T) {
	corpus, err := os.ReadFile("testdata/corpus.txt")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	sources := map[string]cause.Source{
		"pull": cause.Pull, "admission": cause.Admission, "ready": cause.Ready, "condition": cause.Condition,
		"scheduler": cause.Scheduler, "event": cause.Event, "fleet condition": cause.FleetCondition,
	}
	var section string
	for line := range strings.Lines(string(corpus)) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if line[0] == '[' {
			section = strings.Trim(line, "[]")
			continue
		}
		want, words, _ := strings.Cut(line, " ")
		program, signal := cause.Sample, cause.Signal{Source: sources[section], Text: words}
		if signal.Source == 0 {
			signal = cause.Lines(words, program.Now).Last()
		}
		program.ServerHasAPI = section == "fleet"
		if section == "agent with a proxy" {
			program.Route.Proxy = "http://proxy.example.com:3128"
			program.ScriptRoute = program.Route
		}
		if got := cmp.Or(string(program.Explain(signal).ID), "-"); got != want {
			t.Errorf("[%s] got %s for: %s", section, got, line)
		}
	}
}

const (
	unresolved = `level=error msg="Remotedialer proxy error" error="dial tcp: lookup rancher.example.com: no such host"` + "\n"
	discovery  = `level=error msg="unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1: stale"` + "\n"
	waiting    = `level=info msg="Waiting for server to become available: Get \"https://10.43.0.1:443/version\": i/o timeout"` + "\n"
	git        = `level=error msg="fatal: unable to access 'https://git.rancher.io/charts/': CONNECT tunnel failed, response 403"` + "\n"
)

func TestWhatIsOlderThanTheLatestSuccessIsHistory(t *testing.T) {
	const timed = `time="2026-01-01T11:00:00Z" level=info msg=start` + "\n"
	now := cause.Sample.Now
	for name, tc := range map[string]struct {
		log         string
		lastSuccess time.Time
		want        v1alpha1.Cause
	}{
		"an error without a success stands":  {unresolved, time.Time{}, "RancherNameNotResolved"},
		"a later success in the log ends it": {unresolved + `level=info msg="Connected to proxy"`, time.Time{}, ""},
		"an earlier one does not": {`level=info msg="Connected to proxy"` + "\n" + unresolved, time.Time{},
			"RancherNameNotResolved"},
		"a later success that the caller knows":   {timed + unresolved, now, ""},
		"an earlier one that the caller knows":    {timed + unresolved, now.Add(-2 * time.Hour), "RancherNameNotResolved"},
		"an error without a time is not dated":    {unresolved, now, "RancherNameNotResolved"},
		"klog's time is of the nearest year":      {"E1231 23:00:00.1 " + unresolved, now, ""},
		"another host's error hides no cause":     {unresolved + git, time.Time{}, "RancherNameNotResolved"},
		"and is no cause of a program that runs":  {git, time.Time{}, ""},
		"a wait for the API server is an error":   {waiting, time.Time{}, "OwnAPIUnreachable"},
		"until the program goes on":               {waiting + `level=info msg="Starting"`, time.Time{}, ""},
		"a passing error gives way to any others": {unresolved + discovery, time.Time{}, "RancherNameNotResolved"},
	} {
		lines := cause.Lines(tc.log, now).Current(tc.lastSuccess)
		NewWithT(t).Expect(cause.Sample.Latest(lines).ID).To(Equal(tc.want), name)
	}
}

func TestOnlyTheLastErrorEndsAProgram(t *testing.T) {
	for log, want := range map[string]v1alpha1.Cause{
		discovery:                             "AggregatedAPIDown",
		discovery + "level=fatal msg=unknown": "",
		discovery + "level=error msg=unknown": "",
		unresolved + "Usage:\n  agent":        "RancherNameNotResolved",
		unresolved + "panic: nil map":         cause.Panics,
		"ERROR: Value from https://rancher.example.com/v3/settings/cacerts does not look like an x509 certificate\n" +
			"ERROR: Retrieved cacerts:\n<html>": "ServedCADiffers",
	} {
		NewWithT(t).Expect(cause.Sample.Ended(cause.Lines(log, cause.Sample.Now), false).ID).To(Equal(want), log)
	}
}

func TestEveryURLOfAProgramIsRanchers(t *testing.T) {
	g, program := NewWithT(t), cause.Sample
	signal := cause.Signal{Source: cause.Log, Text: `Get "https://Old.example.com:443": dial tcp 192.0.2.7:443: i/o timeout`}
	g.Expect(program.Explain(signal).Failure.Peer).To(Equal(cause.Elsewhere))
	program.Servers = []string{"https://rancher.example.com", "", "https://bob:hunter2@old.example.com"}
	g.Expect(program.Explain(signal)).To(And(
		HaveField("ID", BeEquivalentTo("ConnectionTimesOut")), HaveField("Subject", "https://old.example.com")))
}

func TestAChildsTextIsNoPlaceholder(t *testing.T) {
	why := cause.Sample.Ended(cause.Lines("panic: {trust} %s", cause.Sample.Now), false)
	NewWithT(t).Expect(why.What).To(Equal("it panics (panic: {trust} %s)"))
}
