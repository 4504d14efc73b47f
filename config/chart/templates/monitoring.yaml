{{- $docs := "https://github.com/remora/remora/blob/main/docs" }}
{{- $ownDocs := .Values.monitoring.docsURL | default $docs | trimSuffix "/" }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "remora.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "remora.labels" . | fromYaml) .Values.monitoring.labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | replace $docs $ownDocs | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "remora.name" . }}-dashboard
  namespace: {{ .Values.monitoring.dashboardNamespace | default .Release.Namespace | quote }}
  labels:
    {{- include "remora.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  remora.json: {{ .Files.Get "monitoring/dashboard.json" | replace $docs $ownDocs | quote }}
{{- end }}
