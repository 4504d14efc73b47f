package workload

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/text"
)

// pullCauses are the container runtimes' words for why an image cannot be pulled.
var pullCauses = []struct {
	words        *regexp.Regexp
	what, remedy string
}{
	{regexp.MustCompile(`(?i)toomanyrequests|429 Too Many|rate limit`), "the registry limits the rate of pulls",
		"Give the nodes a login for the registry or a mirror, or set another registry in Rancher."},
	{regexp.MustCompile(`x509: `), "the node does not accept the registry's certificate",
		"Give the nodes' container runtime the registry's CA, or correct its certificate."},
	{regexp.MustCompile(`HTTP response to HTTPS client`), "the registry does not speak TLS",
		"Give the registry TLS, or tell the nodes' container runtime to use HTTP for it."},
	{regexp.MustCompile(`no such host|server misbehaving|Try again|lookup \S+ on `), "the node cannot resolve the registry's name",
		"Fix DNS on the nodes, or correct the registry in Rancher."},
	{regexp.MustCompile(`i/o timeout|connection refused|no route to host|network is unreachable|TLS handshake timeout|connection reset`), "the node cannot reach the registry",
		"Open the way from the nodes to the registry, give their container runtime a proxy, or set a registry that they can reach in Rancher."},
	{regexp.MustCompile(`(?i)unauthorized|authorization failed|authentication required|no basic auth|access denied|403 Forbidden`), "the registry refuses the login, or hides the image without one",
		"Check the image's name, and correct the registry's pull secret in Rancher."},
	{regexp.MustCompile(`no match for platform|no matching manifest`), "it is not built for the node's architecture",
		"Copy the image to the registry with all its architectures."},
	{regexp.MustCompile(`not found|manifest unknown`), "the registry does not have it",
		"Copy the image to that registry, or correct the registry or the image override in Rancher."},
	{regexp.MustCompile(`no space left`), "the node's disk is full", "Free space on the node."},
}

// notPulled prefers the Event, since the status has the cause only for a moment after each try.
func (s Snapshot) notPulled(c container) Cause {
	evidence := c.waiting().Message
	if e, ok := s.event(func(e corev1.Event) bool {
		return about(e, c.pod) && strings.HasPrefix(e.Message, "Failed to pull image")
	}); ok {
		evidence = quote(e)
	}
	why := because("Check that the nodes can reach the registry and that the image is there, or correct the registry, its pull secret or the image override in Rancher.",
		"image %s cannot be pulled", text.Short(c.spec().Image)).showing(evidence)
	for _, known := range pullCauses {
		if known.words.MatchString(evidence) {
			why.What, why.Remedy = why.What+", because "+known.what, known.remedy
			break
		}
	}
	if strings.HasSuffix(why.Remedy, "in Rancher.") {
		why.Remedy += s.Delivery
	}
	return why
}
