package agent

import (
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/internal/change"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
)

// correct fixes every finding in one patch, so that the agent restarts once.
func (s *Snapshot) correct(findings []finding.Finding, manifest *rancher.Manifest, now time.Time) []change.Change {
	live, _ := s.Deployment.Found()
	var secret []change.Change
	patch := change.Edit(live, func(d *appsv1.Deployment) {
		container := rancher.Container(&d.Spec.Template.Spec)
		if finding.Has(findings, finding.FeaturesMissing, finding.FeaturesInvalid) {
			s.setFeatures(container)
		}
		if finding.Has(findings, finding.CAChecksumMismatch) {
			setEnv(container, rancher.EnvCAChecksum, s.Server.CAChecksum())
			if s.Server.CAChecksum() == "" && strictTLS(container) {
				setEnv(container, rancher.EnvStrictVerify, "false")
			}
		}
		if account, ok := s.ServiceAccount.Found(); ok && finding.Has(findings, finding.ServiceAccountReplaced) {
			metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, restartAnnotation, restartStamp(account))
		}
		switch {
		case !finding.Has(findings, finding.CredentialsStale):
		case s.credentialsRefused():
			secret = s.useCredentials(d, manifest, now)
		default:
			setEnv(container, rancher.EnvCredentialName, s.mountedSecret())
		}
	})
	return append(secret, patch...)
}

// repoint changes what ties an agent to a Rancher, and leaves the rest to Rancher's redeploy.
func (s *Snapshot) repoint(manifest *rancher.Manifest, now time.Time) []change.Change {
	live, _, ok := s.agent()
	if !ok {
		// The other agent is gone, and only a Deployment with our token makes the child ours again.
		return s.create(s.missing(), manifest)
	}
	var secret []change.Change
	ours := rancher.Container(&manifest.Deployment.Spec.Template.Spec).Env
	patch := change.Edit(live, func(d *appsv1.Deployment) {
		container := rancher.Container(&d.Spec.Template.Spec)
		for _, name := range []string{rancher.EnvServer, rancher.EnvCAChecksum, rancher.EnvInstallUUID, rancher.EnvStrictVerify} {
			if value, known := literal(ours, name); known && value != rancher.EnvValue(container.Env, name) {
				setEnv(container, name, value)
			}
		}
		secret = s.useCredentials(d, manifest, now)
	})
	return append(secret, patch...)
}

// useCredentials points volume and variable at the manifest's Secret, and returns the write
// that must come first.
func (s *Snapshot) useCredentials(d *appsv1.Deployment, manifest *rancher.Manifest, now time.Time) []change.Change {
	pod, fresh := &d.Spec.Template.Spec, manifest.Credentials
	rancher.CredentialsVolume(pod).SecretName = fresh.Name
	if container := rancher.Container(pod); rancher.Env(container.Env, rancher.EnvCredentialName) != nil {
		setEnv(container, rancher.EnvCredentialName, fresh.Name)
	}
	mounted, ok := s.Credentials.Found()
	if !ok || mounted.Name != fresh.Name {
		return []change.Change{change.Create(fresh)}
	}
	// The right name with the wrong content. The agent reads it only as it starts.
	edit := change.Edit(mounted, func(secret *corev1.Secret) {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		maps.Copy(secret.Data, map[string][]byte{"url": fresh.Data["url"], "token": fresh.Data["token"]})
	})
	if len(edit) > 0 {
		metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, restartAnnotation, now.UTC().Format(time.RFC3339))
	}
	return edit
}

func (s *Snapshot) setFeatures(container *corev1.Container) {
	setEnv(container, rancher.EnvFeatures, s.agentIn(container).Features(rancher.EnvValue(container.Env, rancher.EnvFeatures)))
}

// setEnv changes the entry that takes effect, or adds one at the end, which moves no other.
func setEnv(container *corev1.Container, name, value string) {
	if v := rancher.Env(container.Env, name); v != nil {
		*v = corev1.EnvVar{Name: name, Value: value}
		return
	}
	container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
}
