package upstream

import (
	"fmt"
	"strings"
)

// Version is a Rancher release such as "v2.13.8". "v2.16-head" counts as v2.16.0.
type Version string

func (v Version) parts() (minor, patch int) {
	_, _ = fmt.Sscanf(string(v), "v2.%d.%d", &minor, &patch) // What is missing stays 0.
	return minor, patch
}

// Minor is 13 for v2.13.8.
func (v Version) Minor() int {
	minor, _ := v.parts()
	return minor
}

func (v Version) known() bool { return v.Minor() >= 9 && v.Minor() <= 16 }

// Validate refuses a release that the stand-ins do not know.
func (v Version) Validate() error {
	if !v.known() {
		return fmt.Errorf("the Rancher stand-in plays v2.9.0 to v2.16, not %q", v)
	}
	return nil
}

// has says whether v has a change that came in a minor version and was backported to the given patch releases.
func (v Version) has(since int, backports map[int]int) bool {
	minor, patch := v.parts()
	first, backported := backports[minor]
	return minor >= since || backported && patch >= first
}

// TokensInSecrets is false for a release that keeps a token in the status of its object.
func (v Version) TokensInSecrets() bool { return v.has(15, map[int]int{13: 8, 14: 4}) }

// ChecksImportToken is false for a release that serves the import manifest for any token.
func (v Version) ChecksImportToken() bool {
	return v.has(15, map[int]int{11: 16, 12: 12, 13: 8, 14: 4})
}

func (v Version) namesCredentials() bool { return v.has(12, map[int]int{9: 9, 10: 5, 11: 1}) }

// AgentImage is the release's default.
func (v Version) AgentImage() string { return "rancher/rancher-agent:" + string(v) }

func imageVersion(image string) Version {
	image, _, _ = strings.Cut(image, "@")
	return Version(image[strings.LastIndex(image, ":")+1:])
}
