package rancher

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Version is a release of Rancher 2. The zero Version is unknown.
type Version struct{ Minor, Patch int }

// versionShape takes v2.15.0, v2.15.0-rc1 and v2.16-head alike.
var versionShape = regexp.MustCompile(`^[vV]?2\.(\d{1,3})(?:\.(\d{1,4}))?(?:$|[-+_])`)

// ParseVersion reads a server-version or an image tag.
func ParseVersion(s string) Version {
	match := versionShape.FindStringSubmatch(strings.TrimSpace(s))
	if match == nil {
		return Version{}
	}
	minor, _ := strconv.Atoi(match[1])
	if match[2] == "" {
		return Version{Minor: minor, Patch: head}
	}
	patch, _ := strconv.Atoi(match[2])
	return Version{Minor: minor, Patch: patch}
}

// head is the patch level of a build from a release branch, which has all of its patches.
const head = 1 << 20

// ImageVersion reads the tag of an image. A digest alone gives no version.
func ImageVersion(image string) Version {
	image, _, _ = strings.Cut(image, "@")
	_, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return ParseVersion(tag)
}

// Known reports whether the version could be read.
func (v Version) Known() bool { return v != Version{} }

// Before reports whether both versions are known and v is the older.
func (v Version) Before(other Version) bool {
	return v.Known() && other.Known() && cmp.Or(v.Minor-other.Minor, v.Patch-other.Patch) < 0
}

func (v Version) String() string {
	switch {
	case !v.Known():
		return ""
	case v.Patch == head:
		return fmt.Sprintf("v2.%d-head", v.Minor)
	default:
		return fmt.Sprintf("v2.%d.%d", v.Minor, v.Patch)
	}
}
