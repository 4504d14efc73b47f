package target

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/internal/read"
)

// CAMatch compares a child's CA with the one that its agent last gave Rancher.
type CAMatch int

// The outcomes. A Rancher cluster that never connected has no CA on record.
const (
	NoRecordedCA CAMatch = iota
	SameCA
	OtherCA
	UnreadCA
)

// ReadCA reads both CAs. management must be uncached, since the cache does not keep Rancher's record.
func ReadCA(ctx context.Context, management, child client.Reader, rancherCluster string) (CAMatch, error) {
	var cluster rancherv3.Cluster
	if err := management.Get(ctx, client.ObjectKey{Name: rancherCluster}, &cluster); err != nil {
		return UnreadCA, &read.Error{Subject: "Rancher cluster " + rancherCluster, Err: err}
	}
	if cluster.Status.CACert == "" {
		return NoRecordedCA, nil
	}
	result := read.Get[corev1.ConfigMap](ctx, child, metav1.NamespaceSystem, "kube-root-ca.crt")
	published, ok := result.Found()
	if !ok {
		return UnreadCA, result.Err()
	}
	if sameCA(cluster.Status.CACert, published.Data["ca.crt"]) {
		return SameCA, nil
	}
	return OtherCA, nil
}

// sameCA takes the middle of a rotation, in which one side has a further CA, for the same cluster.
// A root that two clusters have in common is not enough.
func sameCA(recordedBase64, publishedPEM string) bool {
	// What does not parse has no certificate, and so matches nothing.
	recordedPEM, _ := base64.StdEncoding.DecodeString(recordedBase64)
	recorded, _ := cert.ParseCertsPEM(recordedPEM)
	published, _ := cert.ParseCertsPEM([]byte(publishedPEM))
	return within(published, recorded) || within(recorded, published)
}

func within(some, all []*x509.Certificate) bool {
	return len(some) > 0 && !slices.ContainsFunc(some, func(ca *x509.Certificate) bool { return !slices.ContainsFunc(all, ca.Equal) })
}
