package fleet

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/management"
	"github.com/remora/remora/internal/read"
)

func holding(objects ...client.Object) client.Reader {
	builder := fake.NewClientBuilder().WithScheme(management.Scheme).WithObjects(objects...)
	for name, index := range Kind.Indexes {
		builder.WithIndex(Kind.Object, name, index)
	}
	return builder.Build()
}

func TestFind(t *testing.T) {
	cluster := capi.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "web", UID: "uid"}}
	linked := &rancherv3.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "c-abc12"}, Spec: rancherv3.ClusterSpec{FleetWorkspaceName: "fleet-default"}}
	type marks = metav1.ObjectMeta
	type spec = rancherv3.FleetClusterSpec
	label := func(id string) map[string]string { return map[string]string{rancherClusterLabel: id} }
	owned, earlier := []metav1.OwnerReference{cluster.OwnerReference()}, []metav1.OwnerReference{cluster.OwnerReference()}
	earlier[0].UID = "earlier"
	for name, tc := range map[string]struct {
		marks marks
		spec  spec
		found int
	}{
		"Rancher's, in the workspace":              {marks{Namespace: "fleet-default", Labels: label("c-abc12")}, spec{KubeConfigSecret: "c-abc12-kubeconfig"}, 1},
		"the label counts nowhere else":            {marks{Namespace: "tenant", Labels: label("c-abc12")}, spec{}, 0},
		"the add-on provider's, by its owner":      {marks{Namespace: "prod", OwnerReferences: owned}, spec{}, 1},
		"or by its Secret":                         {marks{Namespace: "prod"}, spec{KubeConfigSecret: "web-kubeconfig"}, 1},
		"not an earlier Cluster's":                 {marks{Namespace: "prod", OwnerReferences: earlier}, spec{KubeConfigSecret: "web-kubeconfig"}, 0},
		"not one beside another Cluster":           {marks{Namespace: "tenant", OwnerReferences: owned}, spec{}, 0},
		"not one whose Secret is elsewhere":        {marks{Namespace: "prod", OwnerReferences: owned}, spec{KubeConfigSecretNamespace: "fleet-default"}, 0},
		"not another Rancher cluster's, by Secret": {marks{Namespace: "prod", Labels: label("c-other")}, spec{KubeConfigSecret: "web-kubeconfig"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			tc.marks.Name = "any"
			NewWithT(t).Expect(Find(t.Context(), holding(&rancherv3.FleetCluster{ObjectMeta: tc.marks, Spec: tc.spec}), cluster, linked)).To(HaveLen(tc.found))
		})
	}
}

func TestAForgedStatusLeadsToNoOtherClustersBundle(t *testing.T) {
	g := NewWithT(t)
	live := holding(&rancherv3.BundleDeployment{ObjectMeta: metav1.ObjectMeta{
		Namespace: "cluster-prod-web", Name: "fleet-agent-web", Labels: map[string]string{"fleet.cattle.io/cluster": "web", "fleet.cattle.io/cluster-namespace": "prod"},
	}})
	c := &rancherv3.FleetCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "web"}, Status: rancherv3.FleetClusterStatus{Namespace: "cluster-prod-web"}}
	g.Expect(readBundle(t.Context(), live, c).Exists()).To(BeTrue())
	c.Namespace = "tenant"
	g.Expect(readBundle(t.Context(), live, c).Absent()).To(BeTrue())
}

func TestEndpointsAreReadAsFleetReadsThem(t *testing.T) {
	g := NewWithT(t)
	secret := func(name, key, value string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: name}, Data: map[string][]byte{key: []byte(value)}}
	}
	shared := func(config string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: defaultNamespace, Name: "fleet-controller"}, Data: map[string]string{"config": config}}
	}
	c := &rancherv3.FleetCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "prod"}, Spec: rancherv3.FleetClusterSpec{KubeConfigSecret: "route"}}

	g.Expect(readConfig(t.Context(), holding(secret("route", urlKey, "https://own"), shared(`{"apiServerURL":"https://shared","apiServerCA":"Q0E="}`)), c)).
		To(Equal(read.Found(Config{Endpoint{"https://own", "CA"}, "Secret prod/route", true})))
	g.Expect(readConfig(t.Context(), holding(shared("{")), c).Err()).To(MatchError(ContainSubstring("not Fleet's JSON")))
	g.Expect(readBootstrap(t.Context(), holding(secret(bootstrapName, "values", "apiServerURL: https://yaml\r\napiServerCA: CA\r\ntoken: t\r\n")), "prod")).
		To(Equal(read.Found(Bootstrap{Endpoint: Endpoint{"https://yaml", "CA"}})))
}

// The values are what Fleet's own functions return.
func TestReleaseName(t *testing.T) {
	for cluster, want := range map[string]string{
		"c-abc12":                             "fleet-agent-c-abc12",
		"d0-k3k-downstream018-downstream1727": "fleet-agent-d0-k3k-downstream018-downstream1727",
		"production-eu-central-1-payments-platform-blue":   "fleet-agent-production-eu-central-1-payments-pl-d5320",
		"production-eu-central-1-payments-p-platform-blue": "fleet-agent-production-eu-central-1-payments-p-cca83",
		"web.example.com": "fleet-agent-web-example-com-dc949e58",
		"double--dash":    "fleet-agent-double-dash",
		"production-eu-central-1-payments-platform-blue-and-green": "fleet-agent-production-eu-central-1-payments-pl-94e00",
		"production-eu-central-1-payments-platform-bl-and-green":   "fleet-agent-production-eu-central-1-payments-pl-f9503",
	} {
		NewWithT(t).Expect(releaseName(cluster)).To(Equal(want), cluster)
	}
}
