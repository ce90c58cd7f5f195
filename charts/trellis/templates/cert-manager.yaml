{{- include "trellis.defaults" . -}}
{{- if eq .Values.certificates.mode "CertManager" }}
{{- if not .Values.certificates.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "trellis.metadata" (list . "trellis-root") }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "trellis.metadata" (list . "trellis-issuer") }}
spec:
  isCA: true
  commonName: trellis-issuer
  secretName: trellis-issuer
  duration: 87600h
  # cert-manager replaces a CA with no overlap. With the same key, old and new leaves both verify.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: trellis-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "trellis.metadata" (list . "trellis") }}
spec:
  ca: {secretName: trellis-issuer}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "trellis.metadata" (list . "trellis") }}
spec:
  secretName: {{ include "trellis.tlsSecret" . }}
  dnsNames: [trellis.{{ .Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ .Values.certificates.issuerRef | default (dict "name" "trellis") | toJson }}
{{- end }}
