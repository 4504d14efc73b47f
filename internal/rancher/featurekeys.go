package rancher

// The releases whose agents' feature keys are listed here, from pkg/features/feature.go at each tag.
const (
	oldestMinor = 9
	newestMinor = 16
)

// Keys that Rancher sets on its agents.
const (
	featureAgent          = "multi-cluster-management-agent"
	featureEmbeddedCAPI   = "embedded-cluster-api"
	featureTurtles        = "turtles"
	featureSQLCache       = "ui-sql-cache"
	featurePreBootstrap   = "provisioningprebootstrap"
	featureManagedUpgrade = "managed-system-upgrade-controller"
)

// lifetime is the releases that know a key.
type lifetime struct {
	// first and last are minor versions; 0 leaves that end open.
	first, last int
	// fromPatch is for minor versions that gained the key in a patch release.
	fromPatch map[int]int
}

var lifetimes = map[string]lifetime{
	featureAgent:                             {},
	"multi-cluster-management":               {},
	"fleet":                                  {},
	"rke2":                                   {},
	"provisioningv2":                         {},
	"cluster-randomizer":                     {},
	"continuous-delivery":                    {},
	"harvester":                              {},
	"harvester-baremetal-container-workload": {},
	"istio-virtual-service-ui":               {},
	"legacy":                                 {},
	"token-hashing":                          {},
	"uiextension":                            {},
	"unsupported-storage-drivers":            {},

	"provisioningv2-fleet-workspace-back-population": {},

	featurePreBootstrap:                      {first: 9, fromPatch: map[int]int{9: 3}},
	"clean-stale-secrets":                    {first: 9, fromPatch: map[int]int{9: 6, 10: 2}},
	featureSQLCache:                          {first: 9, last: 15},
	featureEmbeddedCAPI:                      {last: 13},
	"rke1-custom-node-cleanup":               {last: 14},
	"rke1-ui":                                {last: 14},
	"auth":                                   {last: 15},
	featureManagedUpgrade:                    {first: 10},
	"aggregated-roletemplates":               {first: 11},
	"cluster-agent-scheduling-customization": {first: 11},
	"v2prov-etcd-snapshot-backpopulate":      {first: 11},
	"imperative-api-extension":               {first: 11, last: 11},
	"ext-kubeconfigs":                        {first: 12, last: 12},
	"ext-tokens":                             {first: 12, last: 12},
	"oidc-provider":                          {first: 12},
	"rancher-scc-registration-extension":     {first: 12},
	featureTurtles:                           {first: 13},
	"cluster-autoscaling":                    {first: 13},
	"crt-token-ttl-rotation":                 {first: 13, fromPatch: map[int]int{13: 8, 14: 4}},
	"consistent-hashing-cluster-ownership":   {first: 14},
	"scim":                                   {first: 14},
	"v3-public":                              {first: 14},
	"cluster-shell":                          {first: 15},
	"node-shell":                             {first: 15},
	"pod-shell":                              {first: 15},
	"hide-local-auth-provider":               {first: 15},
	"imported-day-2-ops":                     {first: 15},
}

// knows reports whether an agent of this version is known to accept the key. Of an unknown
// version only the keys that every release has are certain.
func (v Version) knows(key string) bool {
	l, ok := lifetimes[key]
	if !ok || !v.Known() {
		return ok && l.first == 0 && l.last == 0
	}
	return v.Minor >= l.first && (l.last == 0 || v.Minor <= l.last) && v.Patch >= l.fromPatch[v.Minor]
}

// charted reports whether the table above is complete for this version.
func (v Version) charted() bool { return v.Minor >= oldestMinor && v.Minor <= newestMinor }
