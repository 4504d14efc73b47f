{{- /*
They are templates so that `helm upgrade` upgrades them. They outlast `helm uninstall`, since
their policies may be all that holds another manager back.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "generated/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "labels" (merge (include "remora.labels" $ | fromYaml) ($crd.metadata.labels | default dict)) }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{- if eq $crd.spec.names.kind "RancherImportPolicy" }}
{{- /*
On a create the API server drops a label without a value, which widens the selector. It can refuse
one only if it is nullable, and controller-gen has no marker for a map's values.
*/}}
{{- range pick (first $crd.spec.versions).schema.openAPIV3Schema.properties.spec.properties "clusterSelector" "namespaceSelector" }}
{{- $_ := set .properties.matchLabels.additionalProperties "nullable" true }}
{{- $_ := set .properties.matchLabels "x-kubernetes-validations" (list (dict "rule" "self.all(key, type(self[key]) == string)" "message" "a label has no value")) }}
{{- end }}
{{- end }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
