{{- /*
They are templates so that `helm upgrade` upgrades them. They outlast `helm uninstall`, since
their policies may be all that holds another manager back.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "generated/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "labels" (merge (include "remora.labels" $ | fromYaml) ($crd.metadata.labels | default dict)) }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
