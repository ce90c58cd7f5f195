{{- define "trellis.selector" -}}
app.kubernetes.io/name: trellis
app.kubernetes.io/component: server
{{- end }}

{{- define "trellis.webhookPort" -}}
{{ .Values.listen.webhookPort | default (ternary 10280 10250 .Values.hostNetwork) }}
{{- end }}

{{- define "trellis.metricsPort" -}}
{{ .Values.listen.metricsPort | default (ternary 10281 8080 .Values.hostNetwork) }}
{{- end }}

{{/* The Secret with the serving certificate, unless Trellis makes its own. */}}
{{- define "trellis.tlsSecret" -}}
{{- if eq .Values.certificates.mode "CertManager" }}trellis-tls
{{- else if eq .Values.certificates.mode "ExistingSecret" }}{{ .Values.certificates.secretName }}
{{- end }}
{{- end }}

{{/* What the server's pods and the hook's share. Meets the restricted Pod Security level. */}}
{{- define "trellis.pod" -}}
priorityClassName: {{ .Values.priorityClassName | default "trellis" | quote }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
nodeSelector:
  {{- merge (deepCopy .Values.nodeSelector) (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "trellis.container" -}}
{{- $image := .Values.image }}
{{- /* A tag of digits arrives as a number, which would be printed with an exponent. */}}
{{- $tag := kindIs "float64" $image.tag | ternary (int64 $image.tag) $image.tag | toString | default .Chart.AppVersion -}}
image: {{ printf "%s:%s%s" $image.repository $tag (empty $image.digest | ternary "" (print "@" $image.digest)) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml (.Values.resources | default dict) | nindent 2 }}
{{- end }}

{{/* The chart's own PriorityClass does not exist before an install, nor after one that has failed. */}}
{{- define "trellis.hookPod" -}}
{{- omit (include "trellis.pod" . | fromYaml) (empty .Values.priorityClassName | ternary "priorityClassName" "") | toYaml }}
{{- end }}
