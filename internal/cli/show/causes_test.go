package show

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
)

// failing makes clusters whose message has their name for {name}, their ID for {id} and their number for {n}.
func failing(prefix string, count int, e *finding.Entry, message string) (items []v1alpha1.RancherImport) {
	for i := range count {
		item := with(e)
		item.Name, item.Status.RancherCluster = fmt.Sprint(prefix, "-", i), fmt.Sprintf("c-%s%d", prefix, i)
		item.Status.Findings[0].Message = strings.NewReplacer("{name}", item.Name, "{id}", item.Status.RancherCluster, "{n}", fmt.Sprint(i),
			"{suffix}", strings.Repeat(string("bcdfg"[i%5]), 5)).Replace(message)
		items = append(items, item)
	}
	return items
}

func TestWhatMakesOneCause(t *testing.T) {
	for message, one := range map[string]bool{
		"Secret prod/{name}-kubeconfig does not exist":                               true,
		"the host name api.{name}.example.com does not resolve":                      true,
		"The agent has a token of Rancher cluster c-{suffix}, not of {id}.":          true,
		"cattle-cluster-agent-7d9f8{suffix}-{suffix} and fleet-agent-{suffix} crash": true,
		"pod fleet-agent-{n} on node ip-10-0-0-{n}.ec2.internal is pending":          true,
		"Machines {name}-md-{suffix}, {name}-cp-{n} and {n} more have no Node":       true,
		"cannot pull mirror:5000/rancher/rancher-agent:head-{n}@sha256:ab{n}.":       true,
		"The agent is v2.1{n}.0, and Rancher is v2.15.0.":                            true,
		"expired on 2026-03-0{n}T12:00:0{n}Z, 1h{n}m0s ago":                          true,
		"{n} restarts; 0/{n} nodes are available: {n} Insufficient cpu":              true,
		"read tcp 10.42.0.{n}:4000{n}->10.43.0.1:443: connection reset":              true,

		"it cannot reach its own cluster's API server at 10.4{n}.0.1:443: it times out":                              true,
		`Rancher says that it is not ready: Get "https://10.4{n}.0.1:443/readyz": dial tcp 10.4{n}.0.1:443: refused`: true,
		`SetUp failed for volume "kube-api-access-{suffix}"`:                                                         true,
		"it has been restarted 1{n} times, and it runs out of memory":                                                true,

		"cannot pull mirror{n}.example.com/rancher/rancher-agent:v2.15.0": false,
		"cannot pull mirror:500{n}/rancher/rancher-agent:v2.15.0":         false,
		"the proxy http://proxy:312{n} refuses":                           false,
		"the proxy http://proxy-{suffix}:3128 refuses":                    false,
		"the proxy 10.0.0.{n} refuses":                                    false,
		"it ends with exit code {n} each time":                            false,
		"Rancher answers HTTP 50{n} again":                                false,
	} {
		t.Run(message, func(t *testing.T) {
			groups, _ := byCause(worstFirst(failing("web", sharedFrom, finding.AgentNotRunning, message)))
			NewWithT(t).Expect(len(groups) == 1).To(Equal(one))
		})
	}
}

func TestUnknownErrorsAreOneCauseOnlyIfAlike(t *testing.T) {
	items := failing("web", 2*sharedFrom, finding.AgentNotRunning, "It ends after an error that Remora does not know.")
	for i := range items {
		items[i].Status.Findings[0].Evidence = []string{fmt.Sprintf("12:00:0%d %s on %s", i, []string{"the disk is full", "no such flag"}[i%2], items[i].Status.RancherCluster)}
	}
	groups, _ := byCause(worstFirst(items))
	NewWithT(t).Expect(groups).To(ConsistOf(HaveLen(sharedFrom), HaveLen(sharedFrom)))
}

func TestAClusterNamedLikeAWordStaysWithItsCause(t *testing.T) {
	items := failing("web", sharedFrom, finding.AgentNotRunning, "The agent cannot pull from mirror.example.com.")
	items[0].Name, items[1].Name = "agent", "mirror"
	groups, _ := byCause(worstFirst(items))
	NewWithT(t).Expect(groups).To(ConsistOf(HaveLen(sharedFrom)))
}

func TestAFleetLeadsWithItsSharedCauses(t *testing.T) {
	g, items := NewWithT(t), failing("shop", 300, finding.AgentNotRunning, "{id} cannot pull from east.example.com.")
	for i := range items {
		items[i].Status.AgentVersion = "v2.15.1"
	}
	items[1].Status.Findings[0].Evidence = []string{"401 Unauthorized\x1b[2J"}
	items = append(items, failing("blog", 5, finding.AgentNotRunning, "It cannot pull from west.example.com.")...)
	items = append(items, failing("few", 4, finding.AgentMissing, "It is gone.")...)
	items = append(items, failing("idle", 5, finding.Paused, "It is paused.")...)

	g.Expect(printed(t, "", items...)).To(And(
		HavePrefix(`300 clusters: AgentNotRunning (Broken)
  As on prod/shop-0: c-shop0 cannot pull from east.example.com.
  In common: namespace prod, agent v2.15.1 (no other cluster has it)
  Clusters: prod/shop-0, prod/shop-1, prod/shop-10 and 297 more
  Evidence from prod/shop-1:
    > 401 Unauthorized [2J
  Remedy: `+finding.AgentNotRunning.Remedy+`

5 clusters: AgentNotRunning (Broken)
  It cannot pull from west.example.com.
`),
		MatchRegexp(`prod +few-3 +Broken`), MatchRegexp(`prod +idle-4 +Skipped`), Not(MatchRegexp(`prod +(shop|blog)`)),
		ContainSubstring("314 clusters: 309 broken, 5 skipped."), ContainSubstring("-o table lists all")))
	g.Expect(printed(t, Table, items...)).To(And(HavePrefix("NAMESPACE"), MatchRegexp(`prod +shop-299 +Broken`), Not(ContainSubstring("lists all"))))
	g.Expect(printed(t, "", items[:300]...)).To(And(Not(ContainSubstring("NAMESPACE")), ContainSubstring("remora explain AgentNotRunning")))
	g.Expect(printed(t, "", items[301:]...)).To(Equal(printed(t, Table, items[301:]...)), "four are not a fleet")
}

func TestASharedCauseSaysWhereItsRepairIsHeld(t *testing.T) {
	items := failing("web", 6, finding.AgentMissing, "It is gone.")
	for i := range items {
		items[i].Status.Findings[0].Action = v1alpha1.RestoreObjects
	}
	items[5].Status.Findings[0].HeldBy, items[5].Status.Findings[0].Remedy = v1alpha1.HeldByPolicy, "Allow it."
	NewWithT(t).Expect(printed(t, "", items...)).To(And(
		ContainSubstring("Action: RestoreObjects (5 clusters); RestoreObjects, not allowed (1 cluster)"), ContainSubstring("differs for others")))
}

func TestFindingsBehindACauseAreCounted(t *testing.T) {
	g, items := NewWithT(t), failing("web", 3, finding.AgentMissing, "It is gone.")
	g.Expect(printed(t, "", items...)).NotTo(ContainSubstring("Also found"))
	outdated := finding.FleetAgentOutdated.On("", "It has another CA.").Finding
	items[0].Status.Findings = append(items[0].Status.Findings, outdated, outdated)
	items[1].Status.Findings = append(items[1].Status.Findings, outdated)
	g.Expect(printed(t, "", items...)).To(ContainSubstring("Also found: FleetAgentOutdated (2 clusters).\n"))
}
