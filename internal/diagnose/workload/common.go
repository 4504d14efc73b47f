package workload

import (
	"regexp"
	"slices"
	"strings"

	"github.com/remora/remora/internal/text"
)

var (
	unanswered    = regexp.MustCompile(`unable to retrieve the complete list of server APIs: (.*)`)
	groupVersion  = regexp.MustCompile(`\b([a-z0-9][a-z0-9.-]*)/(v\d[a-z0-9]*): `)
	failedWebhook = regexp.MustCompile(`failed calling webhook "([\w.-]+)"`)
	forbidden     = regexp.MustCompile(`User "system:serviceaccount:(cattle-system:cattle|[\w-]+:fleet-agent)" cannot (\w+) resource "([\w./-]+)"`)
)

// commonError knows what can bring any program in a cluster down.
func commonError(words string) Cause {
	if names := UnansweredAPIs(words); len(names) > 0 {
		return because(RepairAPIServices(names), "APIService %s is unavailable, so it cannot list the child's APIs", text.List(names, 3)).passing()
	}
	if match := forbidden.FindStringSubmatch(words); match != nil {
		return because("Put back the rights of that ServiceAccount.", "the child does not let ServiceAccount %s %s %s", strings.Replace(match[1], ":", "/", 1), match[2], text.Short(match[3]))
	}
	switch {
	case strings.Contains(words, "exec format error"):
		return because("Copy the image to the registry with all its architectures, or keep the agent on nodes of the image's.", "its image is not built for the node's architecture")
	case strings.Contains(words, "CPU does not support x86-64-v"):
		return because("Give the node a newer CPU. For a virtual machine, pass the host's CPU type through.", "the node's CPU lacks instructions that its image needs")
	case strings.Contains(words, "leaderelection lost") || strings.Contains(words, "leader election lost"):
		return because("Look at the latency and restarts of the child's API server and etcd, and at the agent's share of CPU.", "it could not renew its Lease at the child's own API server in time")
	}
	return brokenWebhook(words)
}

func brokenWebhook(words string) Cause {
	match := failedWebhook.FindStringSubmatch(words)
	if match == nil {
		return Cause{}
	}
	return because("Bring that webhook back, or remove its configuration if it is no longer installed.", "the API server cannot call admission webhook %s", text.Short(match[1])).passing()
}

// UnansweredAPIs names the APIServices behind an error of discovery.
func UnansweredAPIs(words string) (names []string) {
	if match := unanswered.FindStringSubmatch(words); match != nil {
		for _, api := range groupVersion.FindAllStringSubmatch(match[1], 20) {
			names = append(names, text.Short(api[2]+"."+api[1]))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// RepairAPIServices is the remedy for APIServices that are unavailable.
func RepairAPIServices(names []string) string {
	return "Repair the server behind APIService " + text.List(names, 3) + ", or delete the APIService if that server is no longer installed. `kubectl get apiservices` in the child names its Service."
}
