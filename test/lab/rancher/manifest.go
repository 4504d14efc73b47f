package rancher

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/remora/remora/test/upstream"
)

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

// input is a manifest, and the file to use in its place, if any.
type input struct {
	upstream.Manifest
	file string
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
	return upstream.FormatFeatures(c.rancher.Version().AgentFeatures(new(c.Object()), c.rancher.switches()))
}

func (c *Cluster) importInput(token string) input {
	return c.input(c.rancher.Version(), new(c.Object()), token, false)
}

func (c *Cluster) input(version Version, object *ClusterObject, token string, secondPhase bool) input {
	r := c.rancher
	c.optionsMu.Lock()
	defer c.optionsMu.Unlock()
	m := upstream.Manifest{
		Version: version, Token: token, Spec: object.Spec, PullSecrets: c.options.PullSecrets, InitContainer: c.options.InitContainer,
		URL: r.Setting("server-url"), CAChecksum: CAChecksum(r.Setting("cacerts")), InstallUUID: r.Setting("install-uuid"),
		Strict: r.Setting("agent-tls-mode") == "strict", IngressDomain: r.Setting("ingress-ip-domain"),
	}
	r.useRegistry(&m, c.ID)
	m.Image = m.InRegistry(r.Setting("agent-image"))
	if secondPhase {
		return input{m.SecondPhase(object, r.switches(), upstream.ControlPlaneTaint), c.options.DeployedFile}
	}
	return input{m, c.options.ImportFile}
}

func (in input) render() ([]byte, error) {
	if in.file == "" {
		return in.Text()
	}
	text, err := os.ReadFile(in.file)
	return in.substitute(text), err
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
	replace(`()`+upstream.CredentialsPrefix+`[0-9a-f]{7,10}`, in.SecretName())
	for key, value := range map[string]string{"url": in.URL, "token": in.Token, "namespace": in.Namespace} {
		replace(`(?m)^(  `+key+`: )".*"$`, strconv.Quote(base64.StdEncoding.EncodeToString([]byte(value))))
	}
	setEnv("CATTLE_SERVER", in.URL)
	setEnv("CATTLE_CA_CHECKSUM", in.CAChecksum)
	setEnv("CATTLE_INSTALL_UUID", in.InstallUUID)
	if bytes.Contains(text, []byte("value: dev\n")) {
		setEnv("CATTLE_SERVER_VERSION", string(in.Version))
		replace(`(?m)^( {8}image:).*$`, " "+in.AssetsImage())
		replace(`(?m)^( {10}image:).*$`, " "+in.Image)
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
