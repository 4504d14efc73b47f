package finding

import (
	"regexp"
	"strings"
)

// One of these comes before each command in a remedy. Both clusters have a namespace cattle-system,
// so a command in the wrong cluster may well succeed.
const (
	InDownstream = " In the downstream cluster: "
	InManagement = " In the management cluster: "
)

// The commands that several remedies end with.
const (
	RestartCommand        = InDownstream + "kubectl -n cattle-system rollout restart deployment cattle-cluster-agent."
	RestartRancherCommand = InManagement + "kubectl -n cattle-system rollout restart deployment rancher."
	DescribeCommand       = InDownstream + "kubectl -n cattle-system describe pod -l app=cattle-cluster-agent."
)

// Named gives the commands of a remedy the name of their downstream cluster.
func Named(remedy, cluster string) string {
	if cluster == "" {
		return remedy
	}
	return strings.ReplaceAll(remedy, InDownstream, " In the downstream cluster "+cluster+": ")
}

var named = regexp.MustCompile(` In the downstream cluster [\w./-]+: `)

// Unnamed undoes Named, for a remedy that is shown for several clusters.
func Unnamed(remedy string) string { return named.ReplaceAllString(remedy, InDownstream) }

// CheckReplicas follows the remedy for a tunnel that Rancher does not find. Only one replica holds it, and tells the others.
const CheckReplicas = " If the agent's log shows no lost connection and Rancher has several replicas, one of them may not know " +
	"of the tunnel. Then requests work with a single replica, and as a rule after a restart of Rancher." + RestartRancherCommand
