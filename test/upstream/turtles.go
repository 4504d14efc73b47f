package upstream

const (
	// AutoImportLabel selects a Cluster, or every Cluster of a namespace, for import.
	AutoImportLabel = "cluster-api.cattle.io/rancher-auto-import"
	// OwnedLabel is on the objects of Rancher's that Turtles made.
	OwnedLabel = "cluster-api.cattle.io/owned"
)

// OwnerLabels link a Rancher cluster to the Cluster with that namespace and name.
func OwnerLabels(namespace, name string) map[string]string {
	return map[string]string{
		OwnedLabel: "", "cluster-api.cattle.io/capi-cluster-owner": name, "cluster-api.cattle.io/capi-cluster-owner-ns": namespace,
	}
}
