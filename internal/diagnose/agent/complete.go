package agent

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/rancher"
)

// Complete gives the agent's pod its features. A pod from the import manifest also gets what else Rancher's
// own deployment would add, so that no redeploy has to restart the agent again.
func (s *Snapshot) Complete(pod *corev1.PodSpec) {
	container := rancher.Container(pod)
	if !s.redeployed() {
		if !s.imageEdited() {
			s.useOverrides(pod)
		}
		taints, _ := s.ControlPlaneTaints.Found()
		for _, taint := range taints {
			if podutil.Toleration(pod, taint) == nil {
				pod.Tolerations = append(pod.Tolerations, tolerationFor(taint))
			}
		}
		// Admission refuses a pod whose class does not exist.
		if s.PriorityClass.Exists() {
			pod.PriorityClassName = cmp.Or(pod.PriorityClassName, rancher.PriorityClassName)
		}
	}
	if !s.Overridden(rancher.EnvFeatures) {
		rancher.SetEnv(container, rancher.EnvFeatures, s.FeaturesFor(container))
	}
}

func (s *Snapshot) useOverrides(pod *corev1.PodSpec) {
	container, spec := rancher.Container(pod), &s.Rancher.Spec
	container.Image = cmp.Or(s.ImageOverride(), container.Image)
	for i := range pod.InitContainers {
		if assets := &pod.InitContainers[i]; assets.Name == rancher.AssetsContainer {
			assets.Image = cmp.Or(rancher.ChosenImage(spec.AssetsImageOverride, spec.DesiredAssetsImage), assets.Image)
		}
	}
}

// tolerationFor follows SystemTemplate in pkg/systemtemplate/import.go.
func tolerationFor(taint corev1.Taint) corev1.Toleration {
	if taint.Value == "" {
		return corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
	}
	return corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
}
