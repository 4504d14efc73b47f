package fleet

import (
	"crypto/md5"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/remora/remora/internal/rancher"
)

// The names of what Fleet puts in a child.
const (
	defaultNamespace = "cattle-fleet-system"
	// localNamespace holds the agent of a Rancher that runs in the child.
	localNamespace = "cattle-fleet-local-system"
	agentName      = "fleet-agent"
	bootstrapName  = "fleet-agent-bootstrap"
	// Fleet 0.10 and 0.11 check in from a container of its own.
	statusContainer = "fleet-agent-clusterstatus"
)

func bundleName(fleetCluster string) string { return rancher.ConcatName(agentName, fleetCluster) }

var separators = regexp.MustCompile(`[.-]+`)

// releaseName is the Helm release of a Fleet Cluster's agent, as Fleet's internal/names has it.
func releaseName(fleetCluster string) string {
	digest := func(s string) string {
		sum := md5.Sum([]byte(s))
		return hex.EncodeToString(sum[:])
	}
	name := bundleName(fleetCluster)
	if strings.Contains(name, ".") {
		name += "-" + digest(name)[:8]
	}
	name = separators.ReplaceAllString(name, "-")
	if len(name) <= 53 {
		return name
	}
	return strings.TrimSuffix(name[:47], "-") + "-" + digest(name)[:5]
}
