package upstream

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// featureMinors gives the first and last minor version whose agent knows each key.
var featureMinors = func() map[string][2]int {
	minors := map[string][2]int{}
	for span, keys := range map[[2]int]string{
		{9, 16}: "multi-cluster-management-agent multi-cluster-management fleet rke2 provisioningv2 provisioningprebootstrap " +
			"continuous-delivery harvester harvester-baremetal-container-workload istio-virtual-service-ui legacy " +
			"provisioningv2-fleet-workspace-back-population token-hashing uiextension unsupported-storage-drivers clean-stale-secrets",
		{9, 13}:  "embedded-cluster-api",
		{9, 14}:  "rke1-custom-node-cleanup rke1-ui",
		{9, 15}:  "ui-sql-cache auth",
		{10, 16}: "managed-system-upgrade-controller",
		{11, 11}: "imperative-api-extension",
		{11, 16}: "aggregated-roletemplates cluster-agent-scheduling-customization v2prov-etcd-snapshot-backpopulate",
		{12, 12}: "ext-kubeconfigs ext-tokens",
		{12, 16}: "oidc-provider rancher-scc-registration-extension",
		{13, 16}: "turtles cluster-autoscaling crt-token-ttl-rotation",
		{14, 16}: "consistent-hashing-cluster-ownership scim v3-public",
		{15, 16}: "cluster-shell node-shell pod-shell hide-local-auth-provider imported-day-2-ops",
	} {
		for key := range strings.FieldsSeq(keys) {
			minors[key] = span
		}
	}
	return minors
}()

// KnowsFeature reports whether the release has a feature with that key.
func (v Version) KnowsFeature(key string) bool {
	minor, patch := v.parts()
	if key == "provisioningprebootstrap" && minor == 9 {
		return patch >= 3
	}
	span, ok := featureMinors[key]
	return ok && minor >= span[0] && minor <= span[1]
}

// parseFeatures reads CATTLE_FEATURES as an agent does: one bad entry discards them all.
func (v Version) parseFeatures(text string) (map[string]bool, error) {
	if text == "" {
		return nil, nil
	}
	features := map[string]bool{}
	for entry := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(entry, "=")
		if strings.Count(entry, "=") == 1 && !v.KnowsFeature(key) {
			return nil, fmt.Errorf("%q is not a valid feature", key)
		}
		on, err := strconv.ParseBool(value)
		if err != nil {
			return nil, fmt.Errorf(`feature argument [%s] should be of the form "features=feature1=bool,feature2=bool"`, text)
		}
		features[key] = on
	}
	return features, nil
}

// FormatFeatures returns the value of CATTLE_FEATURES.
func FormatFeatures(features map[string]bool) string {
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(features)) {
		entries = append(entries, key+"="+strconv.FormatBool(features[key]))
	}
	return strings.Join(entries, ",")
}

// sameFeatures counts a missing key as false.
func sameFeatures(a, b map[string]bool) bool {
	for _, features := range []map[string]bool{a, b} {
		for key := range features {
			if a[key] != b[key] {
				return false
			}
		}
	}
	return true
}

// Switches are the server's Features and Settings that change the features of an agent.
type Switches struct {
	SQLCache, PreBootstrap, ManagedUpgrades bool
	// VersionManagement is the Setting imported-cluster-version-management.
	VersionManagement bool
}

// AgentFeatures returns the features that the release deploys to a cluster.
func (v Version) AgentFeatures(cluster *ClusterObject, on Switches) map[string]bool {
	features := map[string]bool{
		"multi-cluster-management-agent":    true,
		"multi-cluster-management":          false,
		"fleet":                             false,
		"rke2":                              false,
		"provisioningv2":                    false,
		"embedded-cluster-api":              false,
		"turtles":                           false,
		"ui-sql-cache":                      on.SQLCache,
		"provisioningprebootstrap":          on.PreBootstrap && !cluster.Status.Is("PreBootstrapped"),
		"managed-system-upgrade-controller": v.managesUpgrades(cluster, on),
	}
	maps.DeleteFunc(features, func(key string, _ bool) bool { return !v.KnowsFeature(key) })
	return features
}

func (v Version) managesUpgrades(cluster *ClusterObject, on Switches) bool {
	ours := func(distribution string) bool { return distribution == "rke2" || distribution == "k3s" }
	minor, status := v.Minor(), cluster.Status
	switch {
	case !on.ManagedUpgrades:
		return false
	case minor >= 12 && status.Driver == "imported":
		return ours(status.Provider)
	case !ours(status.Driver):
		return false
	}
	_, turtles := cluster.Labels[OwnedLabel]
	choice := cluster.Annotations["rancher.io/imported-cluster-version-management"]
	return minor == 10 || minor >= 15 && turtles || choice == "true" || choice != "false" && on.VersionManagement
}
