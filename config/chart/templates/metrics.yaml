{{- $name := print (include "remora.name" .) "-metrics" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "remora.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "remora.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
{{- $rules := list (dict "nonResourceURLs" (list "/metrics") "verbs" (list "get")) }}
{{- include "remora.grant" (dict "root" $ "account" (ternary $name "" .Values.monitoring.serviceMonitor) "name" (print $name "-reader") "rules" $rules) }}
{{- if .Values.monitoring.serviceMonitor }}
{{- /* The endpoint's certificate is self-signed, so it is sent a token that is good for nothing else. */}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "remora.labels" . | nindent 4 }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "remora.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "remora.labels" . | fromYaml) .Values.monitoring.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "remora.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      scheme: https
      tlsConfig:
        insecureSkipVerify: true
      authorization:
        credentials:
          name: {{ $name }}
          key: token
{{- end }}
