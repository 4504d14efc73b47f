package rancher

import (
	"fmt"
	"strings"
)

// Version is a Rancher release such as "v2.13.8". "v2.16-head" counts as v2.16.0.
type Version string

// DefaultVersion is used where none is given.
const DefaultVersion Version = "v2.15.0"

// Versions has one release of each minor version. Those up to v2.12 keep tokens inline, as do v2.13.7 and v2.14.3.
var Versions = []Version{"v2.9.12", "v2.10.12", "v2.11.16", "v2.12.12", "v2.13.8", "v2.14.4", "v2.15.0", "v2.16-head"}

func (v Version) parts() (minor, patch int) {
	_, _ = fmt.Sscanf(string(v), "v2.%d.%d", &minor, &patch) // What is missing stays 0.
	return minor, patch
}

func (v Version) minor() int {
	minor, _ := v.parts()
	return minor
}

func (v Version) known() bool { return v.minor() >= 9 && v.minor() <= 16 }

func (v Version) validate() error {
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

func (v Version) tokensInSecrets() bool { return v.has(15, map[int]int{13: 8, 14: 4}) }

func (v Version) checksImportToken() bool {
	return v.has(15, map[int]int{11: 16, 12: 12, 13: 8, 14: 4})
}

func (v Version) namesCredentials() bool { return v.has(12, map[int]int{9: 9, 10: 5, 11: 1}) }

func (v Version) agentImage() string { return "rancher/rancher-agent:" + string(v) }

func imageVersion(image string) Version {
	image, _, _ = strings.Cut(image, "@")
	return Version(image[strings.LastIndex(image, ":")+1:])
}
