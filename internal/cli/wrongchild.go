package cli

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/text"
)

// untied is the finding, if any, that leaves only the user's word to tie an unowned child to its ID.
func (s *subject) untied() *finding.Entry {
	for _, entry := range []*finding.Entry{
		finding.NamespaceMissing, finding.NamespaceTerminating, finding.AgentMissing, finding.CredentialsStale, finding.ForeignAgent,
	} {
		if s.unowned != nil && entry.In(s.status.Findings) {
			return entry
		}
	}
	return nil
}

// wrongChild catches a kubeconfig that leads to another cluster than the one that is connected.
// A repair would give both one identity, and the other's connection would confirm it.
func (s *subject) wrongChild() error {
	entry := s.untied()
	if entry == nil || entry == finding.ForeignAgent || !meta.IsStatusConditionTrue(s.status.Conditions, v1alpha1.RancherConnectedCondition) {
		return nil
	}
	return fmt.Errorf("nothing was changed: Rancher says that %s is connected, yet the child at %s has %s, so it may be another cluster; "+
		"check --child-kubeconfig and --child-context, or try again once Rancher shows it as disconnected", s.unowned.RancherCluster, text.URL(s.server), entry.Reason)
}

// wrongCA catches the same while the cluster is disconnected, by the CA that its agent last gave Rancher.
func (s *session) wrongCA(ctx context.Context, j *job) error {
	if j.untied() == nil || len(j.proposed) == 0 || slices.Contains(s.runner.Allow, v1alpha1.AdoptRebuiltCluster) {
		return nil
	}
	var cluster rancherv3.Cluster
	if err := s.runner.Live.Get(ctx, client.ObjectKey{Name: j.unowned.RancherCluster}, &cluster); err != nil {
		return fmt.Errorf("reading Rancher cluster %s: %w", j.unowned.RancherCluster, err)
	}
	// What does not parse has no certificate, and so proves nothing.
	recordedPEM, _ := base64.StdEncoding.DecodeString(cluster.Status.CACert)
	recorded, _ := cert.ParseCertsPEM(recordedPEM)
	if len(recorded) == 0 {
		return nil
	}
	result := read.Get[corev1.ConfigMap](ctx, j.unowned.Child, metav1.NamespaceSystem, "kube-root-ca.crt")
	if err := result.Err(); err != nil {
		return fmt.Errorf("nothing was changed: it is not known whether the child is %s: %w", cluster.Name, err)
	}
	if published, ok := result.Found(); ok {
		own, _ := cert.ParseCertsPEM([]byte(published.Data["ca.crt"]))
		// A rotation adds a CA and later drops one. Two clusters can have a root in common.
		if len(own) > 0 && (within(own, recorded) || within(recorded, own)) {
			return nil
		}
	}
	return fmt.Errorf("nothing was changed: the child at %s does not have the CA that Rancher recorded for %s, so it may be another cluster; "+
		"check --child-kubeconfig and --child-context, or add --allow %s if it was rebuilt or has a new CA", text.URL(j.server), cluster.Name, v1alpha1.AdoptRebuiltCluster)
}

func within(some, all []*x509.Certificate) bool {
	return !slices.ContainsFunc(some, func(ca *x509.Certificate) bool { return !slices.ContainsFunc(all, ca.Equal) })
}
