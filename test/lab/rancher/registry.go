package rancher

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var importedID = regexp.MustCompile(`^c-[a-z0-9]{5}$`)

// useRegistry follows pkg/cluster/private_registry.go. A pull secret that does not exist is left out.
func (in *input) useRegistry(r *Rancher, id string) {
	in.registry = r.Setting("system-default-registry")
	namespace, names := AgentNamespace, strings.Split(r.Setting("system-default-registry-pull-secrets"), ",")
	if own := in.spec.Registry; own != nil && own.URL != "" {
		in.registry, namespace, names = own.URL, cmp.Or(in.spec.FleetWorkspaceName, "fleet-default"), own.PullSecrets
	}
	if in.registry == "" || in.version.minor() < 15 || !importedID.MatchString(id) {
		return
	}
	in.logins = map[string]string{}
	var versions []string
	for _, name := range names {
		source := r.secrets.Get(namespace, strings.TrimSpace(name))
		if source == nil {
			continue
		}
		copied, user, password := source.Name+"-rancher-managed-pull-secret", source.Data["username"], source.Data["password"]
		in.PullSecrets = append(slices.Clip(in.PullSecrets), copied)
		in.logins[copied] = fmt.Sprintf(`{"auths":{%q:{"username":%q,"password":%q,"auth":%q}}}`,
			in.registry, user, password, base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s:%s", user, password)))
		versions = append(versions, fmt.Sprintf("%s:%s=%s", namespace, source.Name, source.ResourceVersion))
	}
	if versions != nil {
		in.pullSecretsHash = fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(versions, ","))))
	}
}
