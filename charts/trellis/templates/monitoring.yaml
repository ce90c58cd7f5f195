{{- include "trellis.defaults" . -}}
{{- define "trellis.monitoringMetadata" -}}
metadata:
  name: {{ .name }}
  namespace: {{ quote .root.Release.Namespace }}
  labels:
    {{- merge (include "trellis.labels" .root | fromYaml) .root.Values.monitoring.labels (.labels | default dict) | toYaml | nindent 4 }}
{{- end }}

{{- if and .Values.monitoring.serviceMonitor (not .Values.webhook.url) }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "trellis.monitoringMetadata" (dict "root" . "name" "trellis") }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: trellis
  endpoints:
    - port: metrics
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "trellis.monitoringMetadata" (dict "root" . "name" "trellis") }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "trellis.monitoringMetadata" (dict "root" . "name" "trellis-dashboard" "labels" (dict "grafana_dashboard" "1")) }}
data:
  trellis.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
