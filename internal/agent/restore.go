package agent

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
)

// restore creates the namespace, then all that the pod needs at once, and the Deployment last.
func (s *Snapshot) restore(findings []finding.Finding, manifest *rancher.Manifest) []change.Change {
	var first, last []change.Change
	var needed []client.Object
	if finding.Has(findings, finding.NamespaceMissing, finding.AgentMissing, finding.ObjectMissing) {
		for _, missing := range s.missing() {
			switch missing := missing.(type) {
			case *corev1.Namespace:
				first = append(first, change.Create(manifest.Like(missing)))
			case *corev1.Secret:
				// Under the name that the Deployment has, so that a running agent need not restart.
				secret := manifest.Credentials.DeepCopy()
				secret.Name = missing.Name
				needed = append(needed, secret)
			case *appsv1.Deployment:
				d := manifest.Deployment.DeepCopy()
				s.complete(d)
				needed = slices.Concat(needed, manifest.Extras, []client.Object{manifest.Credentials})
				last = append(last, change.Create(d))
			default:
				needed = append(needed, manifest.Like(missing))
			}
		}
	}
	if d, ok := s.Deployment.Found(); ok && finding.Has(findings, finding.FeaturesMissing) {
		last = change.Edit(d, s.complete)
	}
	for i, obj := range needed {
		first = append(first, change.Change{After: obj, Alongside: i > 0})
	}
	return append(first, last...)
}

// complete gives a Deployment from the import manifest what it cannot connect without.
func (s *Snapshot) complete(d *appsv1.Deployment) {
	container := rancher.Container(&d.Spec.Template.Spec)
	container.Image = cmp.Or(imageOverride(s), container.Image)
	if !s.overridden(rancher.EnvFeatures) {
		s.setFeatures(container)
	}
}
