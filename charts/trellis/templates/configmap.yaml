{{- include "trellis.defaults" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "trellis.metadata" (list . "trellis") }}
data:
  config.yaml: |
    {{- include "trellis.configFile" . | nindent 4 }}
