{{- /* Every rule of the manager comes from generated/role.yaml, and is only narrowed here. */}}
{{- if and .Values.rancherClusters (not .Values.watchNamespace) }}
{{- fail "rancherClusters narrows the role of watchNamespace, which is not set" }}
{{- end }}
{{- $name := include "remora.name" . }}
{{- $generated := dict }}
{{- range .Files.Get "generated/role.yaml" | splitList "---\n" | compact }}
{{- $role := fromYaml . }}
{{- $_ := set $generated $role.kind $role.rules }}
{{- end }}

{{- $ownGroups := list "addons.cluster.x-k8s.io" "events.k8s.io" "authentication.k8s.io" "authorization.k8s.io" }}
{{- $everywhere := list }}
{{- $watched := list }}
{{- range $rule := $generated.ClusterRole }}
{{- range $group := $rule.apiGroups }}
{{- range $resource := $rule.resources }}
  {{- $on := merge (dict "apiGroups" (list $group) "resources" (list $resource)) (pick $rule "resourceNames") }}
  {{- $writes := without $rule.verbs "get" "list" "watch" }}
  {{- $reads := without $rule.verbs "create" "update" "patch" "delete" "deletecollection" }}
  {{- if and $.Values.readOnly (not (has $group $ownGroups)) }}
    {{- $writes = list }}
  {{- end }}
  {{- $whole := merge (dict "verbs" (concat $reads $writes)) $on }}
  {{- $besideCluster := or (eq $group "cluster.x-k8s.io" "rke-machine.cattle.io" "events.k8s.io") (eq $resource "secrets" "rancherimports" "rancherimports/status") }}

  {{- if not $whole.verbs }}
  {{- else if and $.Values.watchNamespace $besideCluster }}
    {{- $watched = append $watched $whole }}
  {{- else if and $.Values.watchNamespace $writes (not (has $group $ownGroups)) }}
    {{- /* Fleet's objects are named after the Rancher cluster, unless its Cluster API add-on made them. */}}
    {{- if $reads }}
      {{- $everywhere = append $everywhere (merge (dict "verbs" $reads) $on) }}
    {{- end }}
    {{- $names := list }}
    {{- range $.Values.rancherClusters }}
      {{- $names = append $names (ternary (print "fleet-agent-" .) . (eq $resource "bundledeployments")) }}
    {{- end }}
    {{- with $names }}
      {{- $everywhere = append $everywhere (merge (dict "verbs" $writes "resourceNames" .) $on) }}
    {{- end }}
    {{- if eq (print $resource "." $group) "clusters.fleet.cattle.io" }}
      {{- $watched = append $watched (merge (dict "verbs" $writes) $on) }}
    {{- end }}
  {{- else }}
    {{- $everywhere = append $everywhere $whole }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "remora.labels" . | nindent 4 }}
{{- include "remora.grant" (dict "root" $ "account" $name "name" (print $name "-manager") "rules" $everywhere) }}
{{- include "remora.grant" (dict "root" $ "account" $name "name" (print $name "-leader") "namespace" .Release.Namespace "rules" $generated.Role) }}
{{- with .Values.watchNamespace }}
{{- include "remora.grant" (dict "root" $ "account" $name "name" (print $name "-manager") "namespace" . "rules" $watched) }}
{{- end }}
{{- $readTokens := list (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "get")) }}
{{- range .Values.rancherClusters }}
{{- include "remora.grant" (dict "root" $ "account" $name "name" (print $name "-tokens") "namespace" . "rules" $readTokens) }}
{{- end }}
