package agent

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/text"
)

// blame notes who last wrote a field of the Deployment, in case it undoes our repair.
func (s *Snapshot) blame(f finding.Finding, field string) finding.Finding {
	if d, ok := s.Deployment.Found(); ok {
		f.Rival = s.rival(f, d, field)
	}
	return f
}

// rival is the latest other writer that owns the field. A removed field has no owner, which
// leaves the latest other writer of the object. A write that only removes leaves no entry at all,
// so whoever wrote before our repair is a bystander.
func (s *Snapshot) rival(f finding.Finding, obj metav1.Object, field string) string {
	suspect := func(e change.Entry) bool {
		return e.Manager != change.FieldManager && e.Subresource != "status" && e.FieldsV1 != nil &&
			!s.ourTime(*e.Time).Before(s.Memory.Repaired[f.Reason].Time) &&
			// It keeps the Deployment's revision annotation, and so is always the latest.
			e.Manager != "kube-controller-manager"
	}
	owner, _ := change.LastWrite(obj, func(e change.Entry) bool { return suspect(e) && change.Owns(e, field) })
	writer, _ := change.LastWrite(obj, suspect)
	return text.Short(cmp.Or(owner, writer))
}

// fileOnServers is a remedy's sentence for an agent that K3s or RKE2 applies, or nothing. A cluster that Rancher once
// provisioned keeps that file, with the token of that time.
func (s *Snapshot) fileOnServers() string {
	d, ok := s.Deployment.Found()
	if !ok || d.Annotations["objectset.rio.cattle.io/owner-gvk"] != "k3s.cattle.io/v1, Kind=Addon" {
		return ""
	}
	return " K3s or RKE2 has applied this Deployment from a file in server/manifests, and can bring the old token back from there. " +
		"If the cluster is an imported one, remove that file on every server node." +
		finding.InDownstream + "kubectl -n kube-system get addons.k3s.cattle.io."
}
