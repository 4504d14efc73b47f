package agent

import (
	"cmp"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/timeutil"
)

// RancherNotReady reports whether Rancher says that it cannot use the child's API.
func (s *Snapshot) RancherNotReady() bool { return s.Rancher.Ready().Status == metav1.ConditionFalse }

// passedChecks matches the lines of an API server's /readyz that hide the line that failed.
var passedChecks = regexp.MustCompile(`\[\+\]\S+ (?:excluded: )?ok(?:\\+n|\s)?`)

// requestError is why Rancher cannot use the child, and the cause. Rancher's own check has waited longer than
// a request of Remora does, and so has the better words.
func (s *Snapshot) requestError() (string, cause.Cause) {
	ready := s.Rancher.Ready()
	switch {
	case s.Through.Failure == "" || s.RancherNotReady() && ready.Reason != "Disconnected" && ready.Message != "":
		return explainReady(ready.Message)
	case s.Through.Status == 0 || s.Through.Status == http.StatusGatewayTimeout:
		return s.Through.Failure, cause.Program{}.Because(cause.NoAnswerThroughTunnel)
	}
	return explainReady(s.Through.Failure)
}

// explainReady leaves out of Rancher's error what hides its cause or is new each time.
func explainReady(message string) (string, cause.Cause) {
	words := passedChecks.ReplaceAllString(message, "")
	why := cause.Program{}.Explain(cause.Signal{Source: cause.Ready, Text: words})
	if why.Failure.Peer == cause.Tunnel {
		words = strings.Replace(words, why.Failure.Address, "to the agent", 1)
	}
	return words, why
}

// TokenRejected reports whether the child rejects the token of Rancher's own controllers. A request through Rancher
// can still work, since Rancher makes it with the token of a ServiceAccount for that user.
func (s *Snapshot) TokenRejected() bool {
	_, why := s.requestError()
	return why.ID == cause.RancherTokenRejected && (s.Through.Failing() || s.RancherNotReady())
}

const saysNotReady = "Rancher says that the cluster is connected, and not ready"

// notReady passes on why Rancher cannot use a cluster that it calls connected.
func (s *Snapshot) notReady(now time.Time) finding.Finding {
	words, why := s.requestError()
	if f, lags := s.readyLags(why, now); lags {
		return f
	}
	return s.explainNotReady(saysNotReady, words, why, now)
}

// notReadyAlthoughUsable gives Rancher a minute to catch up. Of all that its check can say, only a rejected token and the
// API server's own complaint are not about the connection, which a request has shown to work.
func (s *Snapshot) notReadyAlthoughUsable(now time.Time) []finding.Finding {
	if !s.RancherNotReady() || !s.Rancher.Connected() {
		return nil
	}
	if s.TokenRejected() {
		return one(s.notReady(now))
	}
	words, why := s.requestError()
	if why.ID == cause.APIServerCheckFails {
		return one(s.explainNotReady(saysNotReady, words, why, now))
	}
	changed := timeutil.Latest(s.changed("Ready"), s.changed("Connected"), s.runningSince())
	if now.Sub(changed) < time.Minute && !s.Memory.Stood(finding.RancherNotReady) {
		return nil
	}
	return one(why.Support(finding.RancherNotReady.On(s.rancherRef(), "Requests through Rancher work, yet %s: %s.",
		saysNotReady, s.cite(cmp.Or(words, "it gives no reason"), 500))).As(v1alpha1.SeverityWarning))
}

func (s *Snapshot) explainNotReady(lead, words string, why cause.Cause, now time.Time) finding.Finding {
	cited := s.cite(cmp.Or(words, "it gives no reason"), 500)
	says := lead + ": " + cited + "."
	switch {
	case why.ID == cause.RancherTokenRejected:
		f := s.credentialsRefused(says, now)
		f.Cause = why.ID
		return f
	case !s.Rancher.Imported() && why.ID != cause.APIServerCheckFails && why.ID != cause.TunnelConnectionFails:
		why = cause.Cause{Remedy: "Rancher reaches a hosted cluster with the address and CA that the cloud gave it, " +
			"so a restart of the agent does not help. " +
			"Check that Rancher's pods can reach the cluster's API endpoint, and that the cluster's cloud credential in Rancher works."}
	case !why.Known() && words != "":
		why = why.Showing(cited)
	}
	return why.Support(finding.RancherNotReady.On(s.rancherRef(), "%s", says))
}

func (s *Snapshot) young(now time.Time) bool { return now.Before(s.startedAt().Add(s.ConnectGrace)) }

// readyLags finds a Ready that is left from before the agent connected. Rancher samples it every 15 seconds.
func (s *Snapshot) readyLags(why cause.Cause, now time.Time) (finding.Finding, bool) {
	const twoSamples = 30 * time.Second
	ready := s.Rancher.Ready()
	f := finding.AgentConnecting.On(Ref, "The agent is connected, and Rancher has yet to say that the cluster is ready.").From("ready")
	since := s.Memory.Since(f, now)
	passes := why.ID == cause.NoTunnelSession || why.ID == cause.NoAnswerThroughTunnel ||
		why.ID == cause.RancherTokenRejected && !s.accountTokenLost()
	switch {
	case s.Memory.Stood(finding.RancherNotReady, finding.RancherCredentialsRefused, finding.TunnelWedged):
		return f, false
	case s.Memory.Repairing() || !s.RolledOut():
	case ready.Reason == "Disconnected" || ready.Message == "":
		// When a pod is replaced, Rancher takes Ready back before it takes Connected back.
		if !s.young(now) {
			since = s.since(f, "Connected", now)
		}
	case !s.young(now) || !passes:
		return f, false
	}
	end := since.Add(max(s.ConnectGrace, twoSamples))
	return f.Until(end), now.Before(end)
}

// since is when a fault began: when it was first seen, or when Rancher last changed a condition, if that was before.
func (s *Snapshot) since(f finding.Finding, condition string, now time.Time) time.Time {
	seen := s.Memory.Since(f, now)
	if changed := s.changed(condition); !changed.IsZero() && changed.Before(seen) {
		return changed
	}
	return seen
}

// changed is when Rancher last changed a condition of the cluster, or zero.
func (s *Snapshot) changed(condition string) time.Time {
	return rancherv3.FindCondition(s.Rancher.Status.Conditions, condition).Changed().Time
}

// accountTokenAnnotation is where the agent notes the Secret whose token it hands to Rancher (pkg/serviceaccounttoken).
const accountTokenAnnotation = "rancher.io/service-account.secret-ref"

// accountTokenLost reports whether the Secret is gone whose token Rancher uses for the child.
func (s *Snapshot) accountTokenLost() bool {
	names, listed := s.AccountTokens.Found()
	account, exists := s.ServiceAccount.Found()
	if !listed || !exists {
		return false
	}
	noted := account.Annotations[accountTokenAnnotation]
	return len(names) == 0 || noted != "" && !slices.Contains(names, path.Base(noted))
}

func (s *Snapshot) credentialsRefused(says string, now time.Time) finding.Finding {
	// An agent makes that Secret in its first seconds.
	const toMakeIt = 15 * time.Second
	f := finding.RancherCredentialsRefused.On(Ref, "%s", says)
	if !s.Rancher.Imported() {
		f.Object = s.rancherRef()
		return f.ReportOnly("Rancher reaches a hosted cluster as ServiceAccount cattle-system/kontainer-engine, " +
			"and ignores the agent's token, " +
			"so a restart of the agent does not help. Rancher makes that account and a new token only while " +
			"status.serviceAccountTokenSecret of the Rancher cluster is empty. Clear that field." + finding.InManagement +
			"kubectl patch clusters.management.cattle.io " + s.Rancher.Name +
			` --subresource=status --type=merge -p '{"status":{"serviceAccountTokenSecret":""}}'.`)
	}
	if !s.accountTokenLost() {
		return f.ReportOnly("The token's Secret is still there, or could not be read. If the agent has just started, wait a minute. " +
			"Otherwise the child may no longer accept that token, " +
			"as after a change of its keys for ServiceAccounts: delete Secret cattle-system/cattle-token-*, " +
			"and the agent is restarted to make a new one. If the agent already has a new token, Rancher may still run " +
			"controllers with the old token: restart Rancher." + finding.RestartRancherCommand)
	}
	f = f.From(s.deploymentUID())
	f.Message += " The Secret of ServiceAccount cattle-system/cattle whose token Rancher uses is gone, " +
		"and the agent makes a new one only as it starts."
	if due := s.startedAt().Add(toMakeIt); !s.RolledOut() || now.Before(due) {
		f = f.ReportOnly("The agent is starting, and is restarted only if it does not make a new one.").Until(due)
	}
	return f
}
