package fleet

import (
	"regexp"
	"slices"
	"strings"
)

// logError is a kind of error in the agent's log.
type logError int

const (
	noKnownError logError = iota
	notFound
	unauthorized
	untrusted
	unresolved
	unreachable
)

// A line that Fleet logs when a registration starts, is under way, or fails.
var registering = regexp.MustCompile(`Failed to register agent|falling back to reregistering|Waiting for secret`)

var knownErrors = []struct {
	line *regexp.Regexp
	kind logError
}{
	// The agent waits for an answer, so whatever came before is over.
	{regexp.MustCompile(`Waiting for secret`), noKnownError},
	{regexp.MustCompile(`the server could not find the requested resource`), notFound},
	{regexp.MustCompile(`Unauthorized|the server has asked for the client to provide credentials`), unauthorized},
	{regexp.MustCompile(`x509: |tls: failed to verify`), untrusted},
	{regexp.MustCompile(`no such host|server misbehaving`), unresolved},
	{regexp.MustCompile(`i/o timeout|connection refused|no route to host|TLS handshake timeout|proxyconnect`), unreachable},
}

// logged is the latest known error in the log.
func (s *Snapshot) logged() logError {
	for _, line := range slices.Backward(strings.Split(s.Log, "\n")) {
		for _, known := range knownErrors {
			if known.line.MatchString(line) {
				return known.kind
			}
		}
	}
	return noKnownError
}

// unregistered includes an agent whose credentials were refused at its start, and that is still
// trying to get new ones.
func (s *Snapshot) unregistered() bool {
	lines := strings.Split(strings.TrimSpace(s.Log), "\n")
	// A stack trace follows each failure.
	return s.Credentials.Absent() || s.Credentials.Exists() && slices.ContainsFunc(lines[max(0, len(lines)-20):], registering.MatchString)
}
