package upstream

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Names in the child.
const (
	AgentNamespace = "cattle-system"
	AgentName      = "cattle-cluster-agent"
	AgentContainer = "cluster-register"
	AgentAccount   = "cattle"
	AdminRole      = "cattle-admin"
	AdminBinding   = "cattle-admin-binding"

	CredentialsPrefix = "cattle-credentials-"
	credentialsPath   = "/cattle-credentials"
)

// Names in the management cluster.
const (
	// DefaultToken is made with the Rancher cluster. Turtles makes another, which is named after the cluster's ID.
	DefaultToken = "default-token"
	// SystemToken is made by the first second phase, which deploys it.
	SystemToken = "system"

	ForceDeployAnnotation = "io.cattle.agent.force.deploy"
	// LeaseName is that of the Lease in kube-system which Rancher's leading pod holds.
	LeaseName = "cattle-controllers"
)

// NormanLabels mark the objects that Rancher's cleanup Job deletes.
var NormanLabels = map[string]string{"cattle.io/creator": "norman"}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}
