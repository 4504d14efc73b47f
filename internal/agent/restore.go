package agent

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
)

func (s *Snapshot) restore(findings []finding.Finding, manifest *rancher.Manifest) []change.Change {
	var changes []change.Change
	if d, ok := s.Deployment.Found(); ok && finding.Has(findings, finding.FeaturesMissing) {
		changes = change.Edit(d, s.complete)
	}
	if finding.Has(findings, finding.NamespaceMissing, finding.AgentMissing, finding.ObjectMissing) {
		changes = append(changes, s.create(s.missing(), manifest)...)
	}
	return changes
}

// create makes the namespace, then all else at once, and the Deployment last.
func (s *Snapshot) create(missing []client.Object, manifest *rancher.Manifest) []change.Change {
	var objects []client.Object
	for _, obj := range missing {
		switch obj := obj.(type) {
		case *corev1.Secret:
			// Under the name that the Deployment has, so that a running agent need not restart.
			secret := manifest.Credentials.DeepCopy()
			secret.Name = obj.Name
			objects = append(objects, secret)
		case *appsv1.Deployment:
			d := manifest.Deployment.DeepCopy()
			s.complete(d)
			objects = slices.Concat(objects, manifest.Extras, []client.Object{manifest.Credentials, d})
		default:
			objects = append(objects, manifest.Like(obj))
		}
	}
	slices.SortStableFunc(objects, func(a, b client.Object) int { return stage(a) - stage(b) })
	var changes []change.Change
	for i, obj := range objects {
		changes = append(changes, change.Change{After: obj, Alongside: i > 0 && stage(obj) == stage(objects[i-1]), Optional: dispensable(obj)})
	}
	return changes
}

func stage(obj client.Object) int {
	switch obj.(type) {
	case *corev1.Namespace:
		return 0
	case *appsv1.Deployment:
		return 2
	}
	return 1
}

// dispensable objects are those that an agent can start without, so their refusal must not stop it.
func dispensable(obj client.Object) bool {
	switch obj.(type) {
	case *corev1.Service, *policyv1.PodDisruptionBudget:
		return true
	}
	return obj.GetName() == rancher.ProxyRole || obj.GetName() == rancher.ProxyBinding
}

// complete gives a Deployment from the import manifest what it cannot connect without.
func (s *Snapshot) complete(d *appsv1.Deployment) {
	container := rancher.Container(&d.Spec.Template.Spec)
	container.Image = cmp.Or(imageOverride(s), container.Image)
	for i := range d.Spec.Template.Spec.InitContainers {
		if assets := &d.Spec.Template.Spec.InitContainers[i]; assets.Name == rancher.AssetsContainer {
			assets.Image = cmp.Or(chosenImage(s.Rancher.Spec.AssetsImageOverride, s.Rancher.Spec.DesiredAssetsImage), assets.Image)
		}
	}
	if !s.overridden(rancher.EnvFeatures) {
		s.setFeatures(container)
	}
}
