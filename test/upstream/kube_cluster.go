package upstream

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SystemNamespaces are those of a new cluster.
var SystemNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}

// ControlPlaneTaint is the usual taint of a control plane's Nodes.
var ControlPlaneTaint = corev1.Taint{Key: nodeRole + "control-plane", Effect: corev1.TaintEffectNoSchedule}

// ControlPlaneNode returns a Node with the usual labels, and no taint.
func ControlPlaneNode(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		corev1.LabelHostname: name, corev1.LabelOSStable: "linux", nodeRole + "control-plane": "true",
	}}}
}

// RootCA returns the ConfigMap in kube-system in which a cluster publishes its CA.
func RootCA(ca string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(metav1.NamespaceSystem, "kube-root-ca.crt"), Data: map[string]string{"ca.crt": ca}}
}

// NamespaceTerminating is the answer to a create in a namespace that is being deleted.
func NamespaceTerminating(resource schema.GroupResource, obj metav1.Object) error {
	err := apierrors.NewForbidden(resource, obj.GetName(),
		fmt.Errorf("unable to create new content in namespace %s because it is being terminated", obj.GetNamespace()))
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause, Field: "metadata.namespace"}}
	return err
}
