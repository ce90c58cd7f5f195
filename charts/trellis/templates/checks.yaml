{{- include "trellis.defaults" . -}}
{{- /* Combinations of values that would install and then not work. */}}
{{- $mode := .Values.certificates.mode }}
{{- $pods := not .Values.webhook.url }}
{{- if and $pods (eq $mode "SelfManaged") .Values.webhook.caBundle }}
{{- fail "webhook.caBundle is for a certificate of your own: set certificates.mode=ExistingSecret, or remove it" }}
{{- end }}
{{- if and (ne $mode "ExistingSecret") .Values.certificates.secretName }}
{{- fail "certificates.secretName is read only with certificates.mode=ExistingSecret" }}
{{- end }}
{{- if and (ne $mode "CertManager") .Values.certificates.issuerRef }}
{{- fail "certificates.issuerRef is read only with certificates.mode=CertManager" }}
{{- end }}
{{- if and $pods (eq $mode "ExistingSecret") }}
{{- if not .Values.certificates.secretName }}
{{- fail "certificates.mode=ExistingSecret needs certificates.secretName" }}
{{- end }}
{{- if not (or .Values.webhook.caBundle .Values.webhook.annotations) }}
{{- fail "certificates.mode=ExistingSecret needs webhook.caBundle, or webhook.annotations for a CA injector" }}
{{- end }}
{{- end }}
{{- if and (not $pods) (eq $mode "CertManager") }}
{{- fail "with webhook.url the chart makes no certificate: set certificates.mode=ExistingSecret, and webhook.caBundle or webhook.annotations" }}
{{- end }}
{{- /* A shorter number may have been written with a leading zero, which YAML reads as octal. */}}
{{- if and (kindIs "float64" .Values.image.tag) (lt (int64 .Values.image.tag) 10000000) }}
{{- fail (printf "image.tag was read as the number %d: put it in quotes" (int64 .Values.image.tag)) }}
{{- end }}
{{- if and .Values.hostNetwork (eq (include "trellis.webhookPort" .) "10250") }}
{{- fail "with hostNetwork the kubelet has port 10250: choose another listen.webhookPort" }}
{{- end }}
{{- if eq (include "trellis.webhookPort" .) (include "trellis.metricsPort" .) }}
{{- fail "listen.webhookPort and listen.metricsPort must differ" }}
{{- end }}
{{- if and $pods .Values.networkPolicy.enabled (not .Values.networkPolicy.apiServer) }}
{{- fail "networkPolicy.enabled needs networkPolicy.apiServer: the peers that the API server's calls come from" }}
{{- end }}
