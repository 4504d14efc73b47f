package rancher

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/remora/remora/test/upstream"
)

var importedID = regexp.MustCompile(`^c-[a-z0-9]{5}$`)

// useRegistry follows pkg/cluster/private_registry.go. A pull secret that does not exist is left out.
func (r *Rancher) useRegistry(m *upstream.Manifest, id string) {
	m.Registry = r.Setting("system-default-registry")
	namespace, names := AgentNamespace, strings.Split(r.Setting("system-default-registry-pull-secrets"), ",")
	if own := m.Spec.Registry; own != nil && own.URL != "" {
		m.Registry, namespace, names = own.URL, cmp.Or(m.Spec.FleetWorkspaceName, upstream.FleetWorkspace), own.PullSecrets
	}
	if m.Registry == "" || m.Version.Minor() < 15 || !importedID.MatchString(id) {
		return
	}
	m.Logins = map[string]string{}
	var versions []string
	for _, name := range names {
		source := r.secrets.Get(namespace, strings.TrimSpace(name))
		if source == nil {
			continue
		}
		copied, user, password := source.Name+"-rancher-managed-pull-secret", source.Data["username"], source.Data["password"]
		m.PullSecrets = append(slices.Clip(m.PullSecrets), copied)
		m.Logins[copied] = fmt.Sprintf(`{"auths":{%q:{"username":%q,"password":%q,"auth":%q}}}`,
			m.Registry, user, password, base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s:%s", user, password)))
		versions = append(versions, fmt.Sprintf("%s:%s=%s", namespace, source.Name, source.ResourceVersion))
	}
	if versions != nil {
		m.PullSecretsHash = fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(versions, ","))))
	}
}
