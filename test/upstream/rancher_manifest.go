package upstream

import (
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Manifest is all that the agent's objects are made from. It is the import manifest, unless it comes from SecondPhase.
type Manifest struct {
	Version                 Version
	URL, Token              string
	CAChecksum, InstallUUID string
	Image, Registry         string
	IngressDomain           string
	Strict                  bool
	Spec                    ClusterSpec
	// Namespace is the Rancher cluster's own. It is empty in the import manifest.
	Namespace string
	// InitContainer adds the init container that v2.16 always has.
	InitContainer bool

	PullSecrets []string
	// Logins has the content of each pull secret that has a source.
	Logins          map[string]string
	PullSecretsHash string

	secondPhase bool
	features    map[string]bool
	taints      []corev1.Taint
}

// SecondPhase returns what Rancher itself deploys through the tunnel, to a child whose control plane has those taints.
func (m Manifest) SecondPhase(cluster *ClusterObject, on Switches, taints ...corev1.Taint) Manifest {
	m.secondPhase, m.features, m.taints = true, m.Version.AgentFeatures(cluster, on), taints
	m.Namespace, m.Image = cluster.Name, cmp.Or(m.Spec.AgentImageOverride, m.Spec.DesiredAgentImage, m.Image)
	return m
}

// Record is what Rancher writes into the cluster's status after it has deployed the manifest.
func (m Manifest) Record() Deployed {
	return Deployed{
		AgentImage: m.Image, AgentFeatures: m.features,
		AppliedAgentEnvVars: m.env(), AppliedCustomization: m.Spec.Customization, PullSecretsHash: m.PullSecretsHash,
	}
}

// InRegistry returns the name of an image in the manifest's registry.
func (m Manifest) InRegistry(image string) string {
	if m.Registry == "" || strings.HasPrefix(image, m.Registry) {
		return image
	}
	return m.Registry + "/" + image
}

// AssetsImage is that of the init container.
func (m Manifest) AssetsImage() string {
	return m.InRegistry("rancher/rancher-assets:" + string(m.Version))
}

// SecretName is that of the agent's credentials.
func (m Manifest) SecretName() string {
	if !m.Version.namesCredentials() {
		return CredentialsPrefix + fmt.Sprintf("%x", md5.Sum([]byte(m.URL+m.Token+m.Namespace)))[:7]
	}
	return CredentialsPrefix + fmt.Sprintf("%.5x", sha256.Sum256([]byte(m.URL+"."+m.Token+"."+m.Namespace)))
}

// env is the part of the environment whose change makes Rancher redeploy.
func (m Manifest) env() []corev1.EnvVar {
	return append([]corev1.EnvVar{
		{Name: "CATTLE_SERVER_VERSION", Value: string(m.Version)},
		{Name: "CATTLE_INSTALL_UUID", Value: m.InstallUUID},
		{Name: "CATTLE_INGRESS_IP_DOMAIN", Value: m.IngressDomain},
	}, m.Spec.AgentEnvVars...)
}

// CAChecksum is CATTLE_CA_CHECKSUM for a value of cacerts.
func CAChecksum(cacerts string) string {
	if cacerts == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.TrimSuffix(cacerts, "\n")+"\n")))
}
