package diff

import (
	"regexp"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/text"
)

const mask = "[hidden]"

var (
	// Users add variables of any name, so only those known to be harmless are shown.
	harmlessVariable = regexp.MustCompile(`^(CATTLE_(FEATURES|SERVER|SERVER_VERSION|CA_CHECKSUM|CREDENTIAL_NAME|INSTALL_UUID|CLUSTER|CLUSTER_REGISTRY|SYSTEM_DEFAULT_REGISTRY(_PULL_SECRETS)?|AGENT_PULL_SECRETS|K8S_MANAGED|IS_RKE|INGRESS_IP_DOMAIN)|STRICT_VERIFY|(?i:(https?|all|no)_proxy))$`)
	// A proxy's address may lack its scheme, and a password may hold a slash or an @.
	proxyUser = regexp.MustCompile(`(?s)^(\w+://)?.*@`)
)

// hidden is the object's content with each value made safe to show, and the same fields.
func hidden(obj client.Object) map[string]any {
	fields := content(obj)
	secret := strings.HasPrefix(read.Ref(obj), "Secret ")
	var walk func(parent string, value any) any
	walk = func(parent string, value any) any {
		switch value := value.(type) {
		case map[string]any:
			for key, field := range value {
				s, isString := field.(string)
				switch name, _ := value["name"].(string); {
				case !isString:
				case secret && (parent == "data" || parent == "stringData" || parent == "annotations"):
					field = mask
				case parent == "annotations" && holdsDocument(s):
					field = mask
				case (parent == "env" || parent == "agentEnvVars") && key == "value":
					field = variable(name, s)
				}
				value[key] = walk(key, field)
			}
		case []any:
			for i := range value {
				value[i] = walk(parent, value[i])
			}
		case string:
			return clean(value)
		}
		return value
	}
	walk("", fields)
	return fields
}

// holdsDocument knows the copies of an object that kubectl, kapp and Rancher keep, plain or compressed.
func holdsDocument(annotation string) bool {
	return strings.Contains(annotation, "{") || strings.HasPrefix(annotation, "H4sI") || len(annotation) > 256
}

func variable(name, value string) string {
	if value != "" && !harmlessVariable.MatchString(name) {
		return mask
	}
	return proxyUser.ReplaceAllString(value, "${1}"+mask+"@")
}

func clean(s string) string { return text.Clean(s, 4096) }
