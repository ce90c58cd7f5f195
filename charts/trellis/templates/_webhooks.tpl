{{/* What every webhook has. Takes (list $ "mutate"|"validate"). */}}
{{- define "trellis.webhook" -}}
{{- $ := first . }}
{{- $endpoint := index . 1 -}}
admissionReviewVersions: [v1]
failurePolicy: Fail
matchPolicy: Equivalent
timeoutSeconds: 10
{{- if eq $endpoint "mutate" }}
sideEffects: None
reinvocationPolicy: IfNeeded
{{- else }}
sideEffects: NoneOnDryRun
{{- end }}
clientConfig:
  {{- with $.Values.webhook.caBundle }}
  caBundle: {{ b64enc . }}
  {{- end }}
  {{- include "trellis.address" . | trim | nindent 2 }}
{{- end }}

{{/* Where the API server calls. Takes (list $ "mutate"|"validate"). */}}
{{- define "trellis.address" -}}
{{- $ := first . }}
{{- $endpoint := index . 1 }}
{{- if $.Values.webhook.url }}
{{- $url := trimSuffix "/" $.Values.webhook.url }}
url: {{ printf "%s/%s" (eq $endpoint "mutate" | ternary (regexFind "^https://[^/]+" $url) $url) $endpoint | quote }}
{{- else }}
service:
  namespace: {{ $.Release.Namespace | quote }}
  name: trellis
  port: 443
  {{- /* Trellis draws the path for validation, and writes it here itself. */}}
  {{- if eq $endpoint "mutate" }}
  path: /mutate
  {{- end }}
{{- end }}
{{- end }}

{{/* A rule for each enabled parent kind. Takes (list $ OPERATIONS). */}}
{{- define "trellis.parentRules" -}}
{{- $operations := index . 1 }}
{{- range include "trellis.parents" (first .) | fromYaml }}
{{- if .enabled }}
- apiGroups: [{{ .group }}]
  apiVersions: [{{ .version }}]
  resources: [{{ .resource }}]
  operations: [{{ $operations }}]
{{- end }}
{{- end }}
{{- end }}

{{- define "trellis.notTrellis" -}}
- name: not-trellis
  expression: request.userInfo.username != '{{ include "trellis.user" . }}'
{{- end }}

{{/* Lets a finalizer be removed while Trellis is down. */}}
{{- define "trellis.writeConditions" -}}
{{ include "trellis.notTrellis" . }}
- name: changes-content
  expression: >-
    request.operation != 'UPDATE' ||
    object.?spec.orValue({}) != oldObject.?spec.orValue({}) ||
    object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}) ||
    object.metadata.?annotations.orValue({}) != oldObject.metadata.?annotations.orValue({})
{{- end }}

{{/* Takes (list $ "mutate"|"validate"). */}}
{{- define "trellis.parentsWebhook" -}}
{{- with include "trellis.parentRules" (list (first .) "CREATE, UPDATE") -}}
- name: parents.trellis.garden
  {{- include "trellis.webhook" $ | nindent 2 }}
  rules:
    {{- . | trim | nindent 4 }}
  matchConditions:
    {{- include "trellis.writeConditions" (first $) | nindent 4 }}
{{- end }}
{{- end }}

{{/*
Sees every write into a Namespace whose parent is not known to be stored, so that the sweep never deletes
anyone's work. A confirmed Namespace has lost the label, and costs no call.
*/}}
{{- define "trellis.pendingWebhook" -}}
{{- $skipped := list "events." "events.events.k8s.io" "localsubjectaccessreviews.authorization.k8s.io" }}
{{- range include "trellis.parents" . | fromYaml }}
{{- if .enabled }}{{ $skipped = append $skipped (printf "%s.%s" .resource .group) }}{{ end }}
{{- end -}}
- name: pending.trellis.garden
  {{- include "trellis.webhook" (list . "validate") | nindent 2 }}
  rules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      resources: ["*"]
      scope: Namespaced
      operations: [CREATE, UPDATE]
  namespaceSelector:
    matchLabels:
      trellis.garden/pending: "true"
  matchConditions:
    {{- include "trellis.notTrellis" . | nindent 4 }}
    # Events and access reviews are nobody's work, and a parent has a webhook of its own.
    - name: is-work
      expression: >-
        !(request.resource.resource + '.' + request.resource.?group.orValue('') in {{ toJson $skipped }})
    - name: is-not-going
      expression: "!has(object.metadata.deletionTimestamp)"
    # What Kubernetes makes for a namespace or for another object, which has been seen itself.
    - name: is-no-consequence
      expression: >-
        !((request.userInfo.username in ['system:apiserver', 'system:kube-controller-manager'] ||
           'system:serviceaccounts:kube-system' in request.userInfo.?groups.orValue([])) &&
          (request.operation == 'UPDATE' || has(object.metadata.ownerReferences) ||
           request.resource.resource == 'endpoints' ||
           request.resource.resource + '/' + object.metadata.?name.orValue('') in
             ['serviceaccounts/default', 'configmaps/kube-root-ca.crt']))
{{- end }}

{{/* Takes (dict "root" $ "name" NAME "resource" RESOURCE "names" NAMES ["provider" PROVIDER]). */}}
{{- define "trellis.workloadWebhook" -}}
- name: {{ .name }}.workloads.trellis.garden
  {{- include "trellis.webhook" (list .root "mutate") | nindent 2 }}
  rules:
    - apiGroups: [apps]
      apiVersions: [v1]
      resources: [{{ .resource }}]
      operations: [CREATE, UPDATE]
  namespaceSelector:
    matchLabels:
      app.kubernetes.io/managed-by: trellis
      gardener.cloud/role: shoot
      {{- with .provider }}
      shoot.gardener.cloud/provider: {{ . }}
      {{- end }}
  matchConditions:
    - name: by-name
      expression: object.metadata.?name.orValue('') in {{ toJson .names }}
    {{- include "trellis.writeConditions" .root | nindent 4 }}
{{- end }}

{{- define "trellis.registrationMetadata" -}}
{{- $annotations := deepCopy .Values.webhook.annotations }}
{{- if eq .Values.certificates.mode "CertManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/trellis" .Release.Namespace) }}
{{- end }}
{{- include "trellis.clusterMetadata" (list . "trellis") }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
