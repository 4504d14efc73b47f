package upstream

import (
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Fleet's default names.
const (
	FleetWorkspace = "fleet-default"
	FleetNamespace = "cattle-fleet-system"
	FleetAgentName = "fleet-agent"
)

// FleetAgent returns the Deployment of an agent of that version, which checks in at that interval.
func FleetAgent(namespace, version string, checkIn time.Duration) *appsv1.Deployment {
	selector := map[string]string{"app": FleetAgentName}
	container := corev1.Container{
		Name: FleetAgentName, Image: "rancher/fleet-agent:" + version, Env: []corev1.EnvVar{{Name: "CHECKIN_INTERVAL", Value: checkIn.String()}},
	}
	return &appsv1.Deployment{
		ObjectMeta: named(namespace, FleetAgentName),
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: selector},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: selector}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}},
			},
		},
	}
}

// FleetClusterLabels link a Fleet Cluster to the Rancher cluster with that ID.
func FleetClusterLabels(id string) map[string]string {
	return map[string]string{"management.cattle.io/cluster-name": id}
}

// FleetBundleName is that of the agent's own BundleDeployment. Its Helm release has the same name, unless that is too long.
func FleetBundleName(fleetCluster string) string { return FleetAgentName + "-" + fleetCluster }

// FleetBundleLabels link a BundleDeployment to the Fleet Cluster with that namespace and name.
func FleetBundleLabels(namespace, name string) map[string]string {
	return map[string]string{"fleet.cattle.io/cluster": name, "fleet.cattle.io/cluster-namespace": namespace}
}

// HelmRevision returns the Secret of one revision of a release, without its data.
func HelmRevision(namespace, release string, number int, status string) *corev1.Secret {
	return &corev1.Secret{Type: "helm.sh/release.v1", ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: fmt.Sprintf("sh.helm.release.v1.%s.v%d", release, number),
		Labels: map[string]string{"owner": "helm", "name": release, "version": strconv.Itoa(number), "status": status},
	}}
}
