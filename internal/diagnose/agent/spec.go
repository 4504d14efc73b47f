package agent

import (
	"crypto/x509"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
)

func agentScaledDown(s *Snapshot, _ time.Time) []finding.Finding {
	d, ok := s.Deployment.Found()
	if !ok || ptr.Deref(d.Spec.Replicas, 1) > 0 {
		return nil
	}
	return one(s.blame(finding.AgentScaledDown.On(Ref, "%s has 0 replicas, so Rancher cannot reach this cluster.", Ref), "f:replicas"))
}

func credentialsStale(s *Snapshot, _ time.Time) []finding.Finding {
	_, container, ok := s.Agent()
	if !ok {
		return nil
	}
	name, mounted := rancher.EnvValue(container.Env, rancher.EnvCredentialName), s.MountedSecret()
	var f finding.Finding
	var replacement string
	switch {
	case s.CredentialsRefused():
		f = finding.CredentialsStale.On(Ref, "Secret cattle-system/%s has no URL, or a token that Rancher does not accept, "+
			"so the agent cannot connect anew.", text.Short(mounted))
		f.Remedy += s.fileOnServers()
	case s.CredentialsMisnamed(container):
		f = finding.CredentialsStale.On(Ref,
			"CATTLE_CREDENTIAL_NAME is %s, but the agent mounts Secret %s, which its hourly sweep will therefore delete.",
			text.Short(name), text.Short(mounted))
	case s.runsWithLostToken():
		f = finding.CredentialsStale.On(Ref, "The agent started before Secret cattle-system/%s was created again, "+
			"with a token that is not among the cluster's tokens now. The agent reads that Secret only as it starts.", text.Short(mounted)).
			WithRemedy("Restart the agent." + finding.RestartCommand)
		replacement = s.Token()
	case s.credentialsUnread():
		f = finding.CredentialsStale.On(Ref,
			"The agent started before Remora corrected Secret cattle-system/%s, and reads that only as it starts.", text.Short(mounted)).
			WithRemedy("Restart the agent." + finding.RestartCommand)
		replacement = s.Token() // So it is the same fault to the repair that wrote this token.
	default:
		return nil
	}
	if owner, known := s.TokenOwner.Found(); known && owner == "" {
		replacement, _ = s.CurrentToken.Found()
	}
	return one(s.blame(f.From(replacement).Sharing(s.Server.URL, s.Server.InstallUUID), "f:secretName"))
}

// CredentialsRefused reports whether the agent is ours, and its Secret cannot get it connected.
func (s *Snapshot) CredentialsRefused() bool {
	secret, mounted := s.Credentials.Found()
	owner, known := s.TokenOwner.Found()
	return mounted && known && (owner == "" || len(secret.Data["url"]) == 0) && !s.pointsElsewhere()
}

// CredentialsMisnamed reports whether the agent's variable names another Secret than the one that it mounts.
func (s *Snapshot) CredentialsMisnamed(container *corev1.Container) bool {
	name, known := rancher.Literal(container.Env, rancher.EnvCredentialName)
	return known && name != "" && s.MountedSecret() != "" && name != s.MountedSecret() && !s.Overridden(rancher.EnvCredentialName)
}

// pointsElsewhere is true of an agent whose token and CA are another server's business.
func (s *Snapshot) pointsElsewhere() bool {
	_, found := s.elsewhere()
	return found
}

func caChecksumMismatch(s *Snapshot, _ time.Time) []finding.Finding {
	d, container, ok := s.Agent()
	if !ok || s.Overridden(rancher.EnvCAChecksum) || s.pointsElsewhere() || len(s.Server.Missing) > 0 {
		return nil
	}
	have, known := s.literal(container, rancher.EnvCAChecksum)
	want := s.Server.CAChecksum()
	inDoubt := s.Server.Doubts("cacerts") || want == "" && StrictTLS(container) && s.Server.Doubts("agent-tls-mode")
	if !known || have == want || inDoubt {
		return nil
	}
	f := finding.CAChecksumMismatch.On(Ref,
		"CATTLE_CA_CHECKSUM is %q, and the checksum of the cacerts setting is %q, so the agent cannot start or cannot trust Rancher.",
		text.Clean(have, 64), want).Sharing(want)
	doubt := s.doubtAboutCA(container)
	switch {
	case want != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(s.Server.CACerts)):
		f = f.ReportOnly("The cacerts setting holds no PEM certificate, and no agent can start with it. " + s.Server.ChangeCACerts())
	case want == "" && StrictTLS(container) && (s.Server.StrictTLS || s.Overridden(rancher.EnvStrictVerify)):
		f = f.ReportOnly("The cacerts setting is empty while TLS verification is strict, and no agent can start that way. " +
			s.Server.UsePublicCA() + " " + s.Server.ChangeCACerts())
	case s.MayWork() && doubt != "" && (rolledOut(d) || !s.leftUnconfirmed(finding.CAChecksumMismatch)):
		f = f.ReportOnly(doubt + ", so the running agent is left alone while it is connected, and corrected when it no longer is. " +
			"To do it sooner, annotate the Rancher cluster io.cattle.agent.force.deploy=true.")
	case want == "" && StrictTLS(container):
		f.Message += " STRICT_VERIFY is true as well, although agent-tls-mode is not strict."
	}
	if s.MayWork() {
		f = f.As(v1alpha1.SeverityWarning)
	}
	return one(s.blame(f, rancher.EnvCAChecksum))
}

// doubtAboutCA says why a new checksum may cost a connected agent more than it gains, or nothing.
// Without such a doubt, the ping before every disruptive repair shows that the agent will come back.
func (s *Snapshot) doubtAboutCA(container *corev1.Container) string {
	switch {
	case rancher.EnvValue(container.Env, rancher.EnvCAChecksum) == "":
		return "An agent without a checksum starts whatever cacerts holds"
	case !s.PingsLikeAnAgent:
		return "With --rancher-url or --rancher-ca-file, Remora cannot tell whether cacerts fits the certificate that agents get"
	case s.Overridden(rancher.EnvServer), s.Server.CACerts != "" && StrictTLS(container) && !s.Server.StrictTLS:
		return "This agent has an address or a TLS mode of its own, with which Remora has not tried cacerts"
	}
	return ""
}

// leftUnconfirmed reports whether our last repair for the reason never worked. An old pod may
// then be connected, while the spec that we wrote cannot start.
func (s *Snapshot) leftUnconfirmed(e *finding.Entry) bool {
	last, tried := s.Memory.Repaired[e.Reason]
	return tried && last.Outcome != v1alpha1.OutcomeConfirmed
}

// StrictTLS reports whether the agent trusts only the CA that it downloads.
func StrictTLS(container *corev1.Container) bool {
	return strings.EqualFold(rancher.EnvValue(container.Env, rancher.EnvStrictVerify), "true")
}

// RestartAnnotation is the one that `kubectl rollout restart` sets.
const RestartAnnotation = "kubectl.kubernetes.io/restartedAt"

func serviceAccountReplaced(s *Snapshot, _ time.Time) []finding.Finding {
	d, _, ok := s.Agent()
	account, exists := s.ServiceAccount.Found()
	if !ok || !exists || !s.needs(account) || d.Spec.Template.Annotations[RestartAnnotation] == restartStamp(account) {
		return nil
	}
	for _, pod := range s.currentPods() {
		if pod.Status.Phase == corev1.PodRunning && pod.CreationTimestamp.Before(&account.CreationTimestamp) {
			return one(s.blame(finding.ServiceAccountReplaced.On(Ref,
				"The running agent is older than ServiceAccount cattle-system/cattle, so the child no longer accepts its token.").
				From(string(account.UID), string(d.UID)), RestartAnnotation))
		}
	}
	return nil
}

// restartStamp is the same on every try, so that one ServiceAccount causes one restart.
func restartStamp(account *corev1.ServiceAccount) string {
	return account.CreationTimestamp.UTC().Format(time.RFC3339)
}
