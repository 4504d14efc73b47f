package agent

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
)

const trustRemedy = "Have Rancher's ingress send the whole chain, and see that cacerts holds the CA of its certificate, or is empty with agent-tls-mode system-store. " + finding.ChangeCACerts

// knownErrors are the lines of package/run.sh and cmd/agent/main.go that explain a failure.
// A %s stands for Rancher's URL.
var knownErrors = []struct {
	line *regexp.Regexp
	cause
}{
	{regexp.MustCompile(`Could not resolve proxy|proxyconnect|CONNECT tunnel failed`), cause{
		"its proxy does not let it reach %s", "Correct HTTPS_PROXY and NO_PROXY in the cluster's agent environment variables." + deliver}},
	{regexp.MustCompile(`Could not resolve host|no such host|server misbehaving`), cause{
		"DNS in the child cannot resolve the host of %s", "Fix DNS in the child, or add a host alias for Rancher to the agent."}},
	{regexp.MustCompile(`Strict CA verification is enabled`), cause{
		"TLS verification of %s is strict (agent-tls-mode), and the cacerts setting gives it no CA", trustRemedy}},
	{regexp.MustCompile(`does not match given --ca-checksum|there is no CA certificate configured|does not look like an x509`), cause{
		"the CA that %s serves to it does not match CATTLE_CA_CHECKSUM", trustRemedy}},
	{regexp.MustCompile(`x509: |Certificate chain is not complete|tls: failed to verify`), cause{
		"it does not trust the TLS certificate of %s", trustRemedy}},
	{regexp.MustCompile(`bad handshake`), cause{
		"its WebSocket to %s is refused", "If its Secret was changed while it ran, restart the agent. Otherwise check that proxies and Rancher's load balancer pass WebSocket upgrades on."}},
	{regexp.MustCompile(`/ping is not accessible|i/o timeout|connection refused|no route to host`), cause{
		"it cannot reach %s from the child", "Check firewalls, network policies and proxies between the child's pods and Rancher, and that the key url of the agent's Secret has that address too."}},
	{regexp.MustCompile(`failed to apply feature args|jailer\.sh`), cause{
		"it starts on default features, as a server and not as an agent of %s", "Check CATTLE_FEATURES against the agent's version."}},
}

// logged names the latest known error in the log, in our own words: a log may hold credentials.
func (s *Snapshot) logged(container *corev1.Container) cause {
	if container == nil {
		return cause{}
	}
	server := text.URL(rancher.EnvValue(container.Env, rancher.EnvServer))
	lines := strings.Split(s.Log, "\n")
	if StrictTLS(container) && rancher.EnvValue(container.Env, rancher.EnvCAChecksum) == "" {
		lines = append(lines, "Strict CA verification is enabled") // Certain from the spec, with or without a log.
	}
	for _, line := range slices.Backward(lines) {
		for _, known := range knownErrors {
			if known.line.MatchString(line) {
				if known.remedy == trustRemedy && rancher.EnvValue(container.Env, rancher.EnvCAChecksum) != s.Server.CAChecksum() {
					known.remedy = "The agent's CATTLE_CA_CHECKSUM differs from the cacerts setting: see CAChecksumMismatch."
				}
				return cause{fmt.Sprintf(known.what, server), known.remedy}
			}
		}
	}
	return cause{}
}
