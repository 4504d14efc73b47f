package rancherside

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
	"github.com/remora/remora/internal/timeutil"
)

const (
	// nextTry is how long a controller has to get past an error, and nextTryAfterOutage outlasts its back-off after a long outage.
	nextTry            = time.Minute
	nextTryAfterOutage = 3 * time.Minute
	// maxConditions bounds the findings of one object.
	maxConditions = 3
)

var (
	// noTunnel matches an error that any controller gets while the cluster is not connected.
	noTunnel = regexp.MustCompile(`(?i)agent (is )?(dis|not )connected|tunnel disconnect|failed to find Session|cluster ?unavailable|` +
		`cluster not found|is unavailable|waiting for (API|cluster agent)|unable to handle the request|an error on the server`)
	// upgrades are Unknown for as long as nodes are being upgraded.
	upgrades = []string{"Updated", "Upgraded", "Provisioned"}
	// bundleState matches how Fleet's Ready names a bundle.
	bundleState = regexp.MustCompile(`(\w+)\(\d+\) \[Bundle ([\w.-]+)`)
)

// subject is an object that has conditions.
type subject struct {
	entry   *finding.Entry
	ref     string
	source  cause.Source
	created metav1.Time
}

func (s *Snapshot) rancherConditions(v *finding.Verdict) {
	of := subject{finding.RancherConditionFailing, "Rancher cluster " + s.Rancher.Name, cause.ClusterCondition, s.Rancher.CreationTimestamp}
	var found []finding.Finding
	for _, c := range s.Rancher.Status.Conditions {
		ownCheck := c.Type == "Connected" || c.Status == metav1.ConditionFalse && (c.Type == "Ready" || c.Type == "AgentDeployed")
		waits := c.Standing() != rancherv3.Failing && c.Message == "" || noTunnel.MatchString(c.Message)
		if ownCheck || waits && s.lost() {
			continue
		}
		if f, ok := s.judge(of, c, v); ok {
			found = append(found, f)
		}
	}
	v.Add(gravest(found)...)
}

// fleetConditions leaves a cluster that Rancher has lost alone, since Fleet goes through the same tunnel.
func (s *Snapshot) fleetConditions(v *finding.Verdict) {
	if s.Fleet == nil || s.lost() || finding.Has(v.Findings, finding.RancherUnavailable) {
		return
	}
	of := subject{finding.FleetConditionFailing, "Fleet Cluster " + s.Fleet.Namespace + "/" + s.Fleet.Name,
		cause.FleetCondition, s.Fleet.CreationTimestamp}
	agent := slices.IndexFunc(v.Findings, func(f finding.Finding) bool {
		return f.Is(finding.FleetAgentMissing, finding.FleetRegistrationFailing, finding.FleetAgentSilent, finding.FleetAgentOutdated)
	})
	var found []finding.Finding
	for _, c := range s.Fleet.Status.Conditions {
		if c.Type == "Ready" {
			found = append(found, s.bundlesNotReady(of, c, v)...)
			continue
		}
		f, ok := s.judge(of, c, v)
		switch {
		case !ok:
		case c.Type == "Imported" && c.Standing() == rancherv3.Failing && agent >= 0:
			v.Findings[agent] = undeployable(v.Findings[agent], f)
		default:
			found = append(found, f)
		}
	}
	v.Add(gravest(found)...)
}

// undeployable joins a fault of Fleet's agent with the reason why Fleet cannot deploy a new agent.
func undeployable(f, imported finding.Finding) finding.Finding {
	f.Message += " Fleet cannot deploy the agent. " + imported.Message
	f.Cause, f.Subject = imported.Cause, imported.Subject
	if imported.IsError() {
		f.Severity = imported.Severity
	}
	if !imported.RecheckAt.IsZero() {
		f.RecheckAt = imported.RecheckAt
	}
	return f.ReportOnly(imported.Remedy)
}

// judge has no finding for a condition that is fine, or that Rancher does not show and that is still new.
func (s *Snapshot) judge(of subject, c rancherv3.Condition, v *finding.Verdict) (finding.Finding, bool) {
	standing := c.Standing()
	if standing == rancherv3.Fine {
		return finding.Finding{}, false
	}
	why := s.explain(of, c)
	f := why.Support(of.entry.On(of.ref, "%s", s.sentence(of, c, why)).From(c.Type))

	changed := cmp.Or(c.Changed(), of.created).Time
	began, patience := timeutil.Earliest(changed, s.Memory.Since(f, s.Now)), min(nextTry, s.StuckAfter)
	if standing == rancherv3.Unsettled || standing == rancherv3.Silent || strings.Contains(c.Message, "the object has been modified") {
		patience = s.StuckAfter
	}
	upgrading := standing == rancherv3.Unsettled && slices.Contains(upgrades, c.Type)
	if upgrading {
		began = changed // Each node that is done changes the message.
	}
	due := began.Add(patience)
	tunnel := c.Type == "Ready" || noTunnel.MatchString(c.Message)
	if c.Type == "Waiting" || tunnel || why.Failure.Layer&(cause.DNS|cause.TCP) != 0 {
		due = timeutil.Latest(due, s.regained().Add(min(nextTryAfterOutage, s.StuckAfter)))
	}
	switch {
	case !v.Reached(due, s.Now):
		return f.As(v1alpha1.SeverityInfo).Until(due), standing >= rancherv3.Unsettled
	case standing == rancherv3.Silent:
		return f.As(v1alpha1.SeverityInfo), true
	case tunnel && s.Usable && of.source == cause.ClusterCondition && c.Type != "Waiting":
		f.Message += " Requests through Rancher work, so the condition is out of date."
		return f.As(v1alpha1.SeverityWarning), true
	case standing == rancherv3.Doubtful, upgrading && !v.Reached(began.Add(4*s.StuckAfter), s.Now):
		return f.As(v1alpha1.SeverityWarning), true
	}
	return f, true
}

// explain knows that Fleet's import creates the agent's objects in the child, whose admission may refuse them.
func (s *Snapshot) explain(of subject, c rancherv3.Condition) cause.Cause {
	program := s.program()
	program.Servers = []string{s.Server.URL}
	why := program.Explain(cause.Signal{Source: of.source | cause.Condition, Text: c.Type + ": " + c.Message})
	_, refusal, refused := strings.Cut(c.Message, " is forbidden: ")
	if why.Known() || !refused || of.source != cause.FleetCondition || c.Type != "Imported" {
		return why
	}
	program.Namespace = text.Short(cmp.Or(s.Fleet.Spec.AgentNamespace, rancher.FleetNamespace))
	program.Customization = "spec.agentResources of the Fleet Cluster"
	return program.Explain(cause.Signal{Source: cause.Admission, Text: refusal})
}

func (s *Snapshot) sentence(of subject, c rancherv3.Condition, why cause.Cause) string {
	says := fmt.Sprintf("%s has condition %s=%s", of.ref, text.Short(c.Type), text.Short(string(c.Status)))
	if words := s.program().Cite(of.source, cmp.Or(c.Message, c.Reason), 500); words != "" {
		says += ": " + words
	}
	if why.Known() {
		says += ". That means that " + why.What
	}
	return says + "."
}

// regained is when Rancher last got the cluster back. An error from before then may be waiting for its next try.
func (s *Snapshot) regained() time.Time {
	return timeutil.Latest(rancherv3.FindCondition(s.Rancher.Status.Conditions, "Connected").Changed().Time, s.Rancher.Ready().Changed().Time)
}

// bundlesNotReady passes on Fleet's Ready, which is about the bundles. Only the agent's own bundle is part of the import,
// and the error of any other bundle may quote its Helm values.
func (s *Snapshot) bundlesNotReady(of subject, c rancherv3.Condition, v *finding.Verdict) []finding.Finding {
	explained := slices.ContainsFunc(v.Findings, func(f finding.Finding) bool { return finding.Of(f.Reason).Area == finding.FleetAgent })
	if c.Status != metav1.ConditionFalse || explained ||
		!v.Reached(timeutil.Latest(cmp.Or(c.Changed(), of.created).Time, s.regained()).Add(s.StuckAfter), s.Now) {
		return nil
	}
	severity, bundle := v1alpha1.SeverityInfo, bundleState.FindStringSubmatch(c.Message)
	switch {
	case bundle == nil:
		c.Message = "a bundle is not ready"
	case strings.HasPrefix(bundle[2], "fleet-agent-"):
		severity = v1alpha1.SeverityWarning
	default:
		c.Message = "bundle " + bundle[2] + " is " + bundle[1]
	}
	f := of.entry.On(of.ref, "%s", s.sentence(of, c, cause.Cause{})).From(c.Type).As(severity)
	return []finding.Finding{f.WithRemedy("The bundle's status says why. In the management cluster: " +
		"kubectl get bundledeployments.fleet.cattle.io -A -o wide -l fleet.cattle.io/cluster=" + s.Fleet.Name + ".")}
}

func gravest(found []finding.Finding) []finding.Finding {
	order := []v1alpha1.Severity{v1alpha1.SeverityError, v1alpha1.SeverityWarning, v1alpha1.SeverityInfo}
	slices.SortStableFunc(found, func(a, b finding.Finding) int {
		return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
	})
	return found[:min(len(found), maxConditions)]
}
