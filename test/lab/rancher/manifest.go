package rancher

import (
	"bytes"
	"cmp"
	"crypto/md5" //nolint:gosec // Older Rancher releases name a Secret with it.
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"
)

const credentialsPrefix = "cattle-credentials-"

// ManifestOptions shape a cluster's manifests, beside what its ClusterSpec asks for.
type ManifestOptions struct {
	// PullSecrets are the names of image pull Secrets to include.
	PullSecrets []string
	// InitContainer adds the one that v2.16 always has.
	InitContainer bool
	// ImportFile and DeployedFile are paths of manifests to use in place of the stand-in's own, for the import and for
	// the second phase. URL, token, CA checksum, install UUID and the Secret's name are replaced in them,
	// and so are the version and images of a file that no release rendered.
	ImportFile, DeployedFile string
}

// input is all that a manifest is made from.
type input struct {
	ManifestOptions
	version                 Version
	url, token, namespace   string
	checksum, uuid, image   string
	registry, ingressDomain string
	strict, secondPhase     bool
	features                map[string]bool
	spec                    ClusterSpec
	// logins has the content of each pull secret that has a source.
	logins          map[string]string
	pullSecretsHash string
}

// SetManifestOptions changes what is served and deployed from now on.
func (c *Cluster) SetManifestOptions(options ManifestOptions) {
	c.optionsMu.Lock()
	defer c.optionsMu.Unlock()
	c.options = options
}

// ImportManifest returns what /v3/import serves for Turtles' token.
func (c *Cluster) ImportManifest() ([]byte, error) { return c.importInput(c.Token(c.ID)).render() }

// DeployedManifest returns what a second phase would apply now.
func (c *Cluster) DeployedManifest() ([]byte, error) {
	object := c.Object()
	return c.input(c.rancher.Version(), &object, c.Token(SystemToken), true).render()
}

// DesiredFeatures returns CATTLE_FEATURES as a second phase would write it now.
func (c *Cluster) DesiredFeatures() string {
	object := c.Object()
	return formatFeatures(c.rancher.desiredFeatures(c.rancher.Version(), &object))
}

func (c *Cluster) importInput(token string) input {
	object := c.Object()
	return c.input(c.rancher.Version(), &object, token, false)
}

func (c *Cluster) input(version Version, object *ClusterObject, token string, secondPhase bool) input {
	r := c.rancher
	c.optionsMu.Lock()
	defer c.optionsMu.Unlock()
	in := input{
		ManifestOptions: c.options, version: version, token: token, spec: object.Spec, secondPhase: secondPhase,
		url: r.Setting("server-url"), checksum: CAChecksum(r.Setting("cacerts")), uuid: r.Setting("install-uuid"),
		strict: r.Setting("agent-tls-mode") == "strict", ingressDomain: r.Setting("ingress-ip-domain"),
	}
	in.useRegistry(r, c.ID)
	in.image = in.inRegistry(r.Setting("agent-image"))
	if secondPhase {
		in.namespace, in.features = c.ID, r.desiredFeatures(version, object)
		in.image = cmp.Or(object.Spec.AgentImageOverride, object.Spec.DesiredAgentImage, in.image)
	}
	return in
}

func (in input) inRegistry(image string) string {
	if in.registry == "" || strings.HasPrefix(image, in.registry) {
		return image
	}
	return in.registry + "/" + image
}

func (in input) assetsImage() string {
	return in.inRegistry("rancher/rancher-assets:" + string(in.version))
}

// CredentialsName is the name that a release gives the agent's Secret. The namespace is "" in the import manifest.
func (v Version) CredentialsName(url, token, namespace string) string {
	if !v.namesCredentials() {
		return credentialsPrefix + fmt.Sprintf("%x", md5.Sum([]byte(url+token+namespace)))[:7] //nolint:gosec // A name, not a protection.
	}
	return credentialsPrefix + fmt.Sprintf("%.5x", sha256.Sum256([]byte(url+"."+token+"."+namespace)))
}

func (in input) secretName() string {
	return in.version.CredentialsName(in.url, in.token, in.namespace)
}

// env is the part of the environment whose change makes Rancher redeploy.
func (in input) env() []corev1.EnvVar {
	return append([]corev1.EnvVar{
		{Name: "CATTLE_SERVER_VERSION", Value: string(in.version)},
		{Name: "CATTLE_INSTALL_UUID", Value: in.uuid},
		{Name: "CATTLE_INGRESS_IP_DOMAIN", Value: in.ingressDomain},
	}, in.spec.AgentEnvVars...)
}

func (in input) render() ([]byte, error) {
	file := in.ImportFile
	if in.secondPhase {
		file = in.DeployedFile
	}
	if file != "" {
		text, err := os.ReadFile(file)
		return in.substitute(text), err
	}
	var manifest []byte
	for _, object := range in.objects() {
		document, err := marshal(object)
		if err != nil {
			return nil, err
		}
		manifest = slices.Concat(manifest, []byte("\n---\n"), document)
	}
	return manifest, nil
}

func marshal(object runtime.Object) ([]byte, error) {
	kind, err := apiutil.GVKForObject(object, scheme.Scheme)
	if err != nil {
		return nil, err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	delete(content, "status")
	tidy(content)
	return yaml.Marshal(content)
}

// tidy makes encoded Go types read as a template would write them: no empty structs, and
// a variable's empty value spelt out, without which an apply would not clear an old one.
func tidy(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			tidy(item)
		}
	case map[string]any:
		for key, value := range node {
			if fields, ok := value.(map[string]any); ok && len(fields) == 0 && key != "emptyDir" {
				delete(node, key)
			}
			tidy(value)
		}
		variables, _ := node["env"].([]any)
		for _, variable := range variables {
			if fields, ok := variable.(map[string]any); ok && len(fields) == 1 {
				fields["value"] = ""
			}
		}
	}
}

// substitute edits the text, so that the file's own layout reaches the reader.
func (in input) substitute(text []byte) []byte {
	replace := func(pattern, value string) {
		text = regexp.MustCompile(pattern).ReplaceAll(text, []byte("${1}"+strings.ReplaceAll(value, "$", "$$")))
	}
	setEnv := func(name, value string) {
		pattern := regexp.MustCompile(`(?m)^( *)- name: ` + name + `$(?:\n *value:.*)?`)
		text = pattern.ReplaceAll(text, []byte("${1}- name: "+name+"\n${1}  value: "+strconv.Quote(value)))
	}
	replace(`()`+credentialsPrefix+`[0-9a-f]{7,10}`, in.secretName())
	for key, value := range map[string]string{"url": in.url, "token": in.token, "namespace": in.namespace} {
		replace(`(?m)^(  `+key+`: )".*"$`, strconv.Quote(base64.StdEncoding.EncodeToString([]byte(value))))
	}
	setEnv("CATTLE_SERVER", in.url)
	setEnv("CATTLE_CA_CHECKSUM", in.checksum)
	setEnv("CATTLE_INSTALL_UUID", in.uuid)
	if bytes.Contains(text, []byte("value: dev\n")) {
		setEnv("CATTLE_SERVER_VERSION", string(in.version))
		replace(`(?m)^( {8}image:).*$`, " "+in.assetsImage())
		replace(`(?m)^( {10}image:).*$`, " "+in.image)
	}
	return text
}

// Parse returns the objects of a manifest.
func Parse(manifest []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest)); ; {
		var object *unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("parsing a manifest: %w", err)
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}
