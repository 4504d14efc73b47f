package bundle

import (
	"regexp"
	"strings"
)

const hidden = "[hidden]"

// fields names what is kept of a value. Lists are looked through, and an empty one keeps the whole.
type fields map[string]fields

func keep(names string) fields {
	f := fields{}
	for name := range strings.FieldsSeq(names) {
		f[name] = nil
	}
	return f
}

func (f fields) with(names string, parts fields) fields {
	for name := range strings.FieldsSeq(names) {
		f[name] = parts
	}
	return f
}

// Commands, arguments, probes and hooks are left out: people put passwords there.
var (
	metadata = keep("name namespace uid generation creationTimestamp deletionTimestamp labels annotations finalizers ownerReferences").
			with("managedFields", keep("manager operation subresource time"))
	container = keep("name image imagePullPolicy env envFrom ports resources securityContext volumeMounts")
	podSpec   = keep(`affinity automountServiceAccountToken dnsConfig dnsPolicy hostAliases hostNetwork imagePullSecrets nodeName
		nodeSelector priorityClassName restartPolicy schedulingGates securityContext serviceAccountName tolerations topologySpreadConstraints`).
		with("containers initContainers", container).with("volumes", keep("name configMap emptyDir hostPath projected secret"))
	workload = keep("status").with("spec", keep("backoffLimit paused progressDeadlineSeconds replicas selector strategy suspend updateStrategy").
			with("template", fields{"metadata": metadata, "spec": podSpec}))
	webhooks = fields{"webhooks": keep("name failurePolicy namespaceSelector objectSelector rules timeoutSeconds").with("clientConfig", keep("service"))}
	whole    = keep("spec status")
)

// allowed is all that a bundle shows of each kind, beside metadata. Where a kind of Rancher, Fleet
// or Remora is whole, that is the few fields of its Go type.
var allowed = map[string]fields{
	"Namespace":      whole,
	"Service":        whole,
	"ServiceAccount": keep("automountServiceAccountToken imagePullSecrets secrets"),
	"Secret":         keep("type immutable data"), // See hideValues.
	"ConfigMap":      keep("data"),
	"Pod":            keep("status").with("spec", podSpec),
	"Node":           keep("spec").with("status", keep("addresses allocatable conditions nodeInfo")),

	"Deployment.apps":  workload,
	"ReplicaSet.apps":  workload,
	"StatefulSet.apps": workload,
	"DaemonSet.apps":   workload,
	"Job.batch":        workload,

	"EndpointSlice.discovery.k8s.io":                              keep("addressType endpoints ports"),
	"APIService.apiregistration.k8s.io":                           keep("status").with("spec", keep("group service version")),
	"Lease.coordination.k8s.io":                                   whole,
	"ClusterRole.rbac.authorization.k8s.io":                       keep("aggregationRule rules"),
	"ClusterRoleBinding.rbac.authorization.k8s.io":                keep("roleRef subjects"),
	"ValidatingWebhookConfiguration.admissionregistration.k8s.io": webhooks,
	"MutatingWebhookConfiguration.admissionregistration.k8s.io":   webhooks,

	"Cluster.cluster.x-k8s.io": {
		"spec":   keep("controlPlaneEndpoint controlPlaneRef infrastructureRef paused"),
		"status": keep("conditions controlPlaneReady infrastructureReady initialization phase"),
	},
	"Machine.cluster.x-k8s.io": {
		"spec":   keep("clusterName infrastructureRef providerID version").with("bootstrap", keep("configRef")),
		"status": keep("addresses conditions nodeRef phase"),
	},
	"Cluster.management.cattle.io": keep("spec").with("status",
		keep("agentFeatures agentImage apiEndpoint appliedAgentEnvVars appliedClusterAgentDeploymentCustomization conditions driver provider")),
	"ClusterRegistrationToken.management.cattle.io": keep("spec").with("status", keep("expiresAt gracePeriodExpiresAt tokenSecretName")),
	"Cluster.provisioning.cattle.io":                whole,
	"Cluster.fleet.cattle.io":                       whole,
	"BundleDeployment.fleet.cattle.io":              whole,
	"RancherImport.addons.cluster.x-k8s.io":         whole,
	"RancherClusterAccess.addons.cluster.x-k8s.io":  whole,
}

var (
	// Users add variables and annotations of any name, so only those known to be harmless keep their values.
	harmlessVariable = regexp.MustCompile(`^(CATTLE_(ADDRESS|AGENT_CONNECT|CA_CHECKSUM|CLUSTER|CLUSTER_AGENT_(PORT|SERVICE)\w*|CLUSTER_REGISTRY|` +
		`CREDENTIAL_NAME|ELECTION_\w+|FEATURES|INGRESS_IP_DOMAIN|INSTALL_UUID|INTERNAL_ADDRESS|IS_RKE|K8S_MANAGED|NODE_NAME|\w+_VERSION|SERVER|` +
		`SUC_APP_NAME_OVERRIDE|SYSTEM_DEFAULT_REGISTRY|\w+_PULL_SECRETS)|STRICT_VERIFY|CLUSTER_CLEANUP|SLEEP_FIRST|` +
		`NAMESPACE|AGENT_SCOPE|CHECKIN_INTERVAL|\w+_RECONCILER_WORKERS|GENERATION|(?i:(https?|all|no)_proxy))$`)
	harmlessAnnotation = regexp.MustCompile(`^(imported|io\.cattle\.agent\.force\.deploy|kubectl\.kubernetes\.io/restartedAt|` +
		`cluster\.x-k8s\.io/paused|management\.cattle\.io/scale-available|rancher\.io/imported-cluster-version-management|` +
		`provisioning\.cattle\.io/(administrated|externally-managed)|remora: unreadable|` +
		`(deployment\.kubernetes\.io|meta\.helm\.sh|agent\.cluster\.cattle\.io|lifecycle\.cattle\.io|remora\.addons\.cluster\.x-k8s\.io)/.+)$`)
	// A proxy's address may lack its scheme, and a password may hold any character.
	proxyUser = regexp.MustCompile(`(?s)^(\w+://)?.*@`)
)

// shown is what a bundle has of an object's content, before the search for credentials in its text.
func shown(content map[string]any, parts fields) map[string]any {
	kept := map[string]any{"metadata": metadata.of(content["metadata"])}
	for name, part := range parts {
		if value, ok := content[name]; ok {
			kept[name] = part.of(value)
		}
	}
	hideValues(kept)
	return kept
}

func (f fields) of(value any) any {
	if len(f) == 0 {
		return value
	}
	switch value := value.(type) {
	case []any:
		kept := make([]any, len(value))
		for i := range value {
			kept[i] = f.of(value[i])
		}
		return kept
	case map[string]any:
		kept := map[string]any{}
		for name, part := range f {
			if field, ok := value[name]; ok {
				kept[name] = part.of(field)
			}
		}
		return kept
	}
	return nil
}

// hideValues leaves the names of data, and of variables and annotations that may be anything.
func hideValues(content map[string]any) {
	eachMap("", content, func(parent string, m map[string]any) {
		name, value, isVariable := variable(parent, m)
		switch {
		case isVariable:
			m["value"] = shownValue(name, value)
		case parent == "data" || parent == "annotations":
			for key := range m {
				if parent == "data" || !harmlessAnnotation.MatchString(key) {
					m[key] = hidden
				}
			}
		}
	})
}

func shownValue(name, value string) string {
	if value != "" && !harmlessVariable.MatchString(name) {
		return hidden
	}
	return proxyUser.ReplaceAllString(value, "${1}"+hidden+"@")
}

func variable(parent string, m map[string]any) (name, value string, ok bool) {
	name, _ = m["name"].(string)
	value, ok = m["value"].(string)
	return name, value, ok && (parent == "env" || strings.HasSuffix(parent, "EnvVars"))
}

// eachMap visits the maps in a value, each with the name of the field that holds it or its list.
func eachMap(parent string, value any, visit func(parent string, m map[string]any)) {
	switch value := value.(type) {
	case map[string]any:
		visit(parent, value)
		for name, field := range value {
			eachMap(name, field, visit)
		}
	case []any:
		for _, item := range value {
			eachMap(parent, item, visit)
		}
	}
}
