{{/* What every webhook has. Takes (list $ ENDPOINT [FAILURE_POLICY]). */}}
{{- define "trellis.webhook" -}}
{{- $ := first . }}
{{- $endpoint := index . 1 -}}
admissionReviewVersions: [v1]
failurePolicy: {{ slice . 2 | first | default "Fail" }}
matchPolicy: Equivalent
timeoutSeconds: 10
sideEffects: {{ has $endpoint (list "validate" "gate") | ternary "NoneOnDryRun" "None" }}
{{- if eq $endpoint "mutate" }}
reinvocationPolicy: IfNeeded
{{- end }}
clientConfig:
  {{- with include "trellis.caBundle" $ }}
  caBundle: {{ b64enc . }}
  {{- end }}
  {{- include "trellis.address" . | trim | nindent 2 }}
{{- end }}

{{/*
The CAs for the registrations. An upgrade to or from Trellis's own CA keeps the installed ones as well, since old and
new pods serve side by side for a while. Only an installation with that CA has a rule for its Secret.
*/}}
{{- define "trellis.caBundle" -}}
{{- if not (hasKey .Values "_caBundle") }}
{{- $bundle := .Values.webhook.caBundle }}
{{- $mode := .Values.certificates.mode }}
{{- $role := lookup "rbac.authorization.k8s.io/v1" "Role" .Release.Namespace "trellis" }}
{{- $hadOwnCA := contains "trellis-ca" (toJson $role.rules) }}
{{- if and $role (ternary (eq $mode "SelfManaged") (not (empty $bundle)) (not $hadOwnCA)) (ne $hadOwnCA (eq $mode "SelfManaged")) }}
{{- $installed := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "trellis" }}
{{- $earlier := dig "clientConfig" "caBundle" "" ($installed.webhooks | default list | first | default dict) | b64dec }}
{{- $bundle = list (trim $earlier) (trim $bundle) | compact | uniq | join "\n" }}
{{- end }}
{{- $_ := set .Values "_caBundle" $bundle }}
{{- end }}
{{- .Values._caBundle }}
{{- end }}

{{/* Where the API server calls. Takes (list $ ENDPOINT). */}}
{{- define "trellis.address" -}}
{{- $ := first . }}
{{- $endpoint := index . 1 }}
{{- if $.Values.webhook.url }}
{{- $url := trimSuffix "/" $.Values.webhook.url }}
url: {{ printf "%s/%s" (ne $endpoint "validate" | ternary (regexFind "^https://[^/]+" $url) $url) $endpoint | quote }}
{{- else }}
service:
  namespace: {{ $.Release.Namespace | quote }}
  name: trellis
  port: 443
  {{- /* Trellis draws the path for validation, and writes it here itself. */}}
  {{- if ne $endpoint "validate" }}
  path: /{{ $endpoint }}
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

{{/* A rule for the deletion of each kind of parent that has a finalizer. */}}
{{- define "trellis.deletionRules" -}}
{{- include "trellis.parentRules" (list . "DELETE") }}
{{- range (include "trellis.declared" . | fromJson).items }}
{{- if and .derives .isCustom }}
- apiGroups: [{{ .group }}]
  apiVersions: [{{ .version }}]
  resources: [{{ .resource }}]
  operations: [DELETE]
{{- end }}
{{- end }}
{{- end }}

{{- define "trellis.nobodysWork" -}}
["events.", "events.events.k8s.io", "localsubjectaccessreviews.authorization.k8s.io"]
{{- end }}

{{- define "trellis.isKubernetes" -}}
(request.userInfo.username in ['system:apiserver', 'system:kube-controller-manager'] || 'system:serviceaccounts:kube-system' in request.userInfo.?groups.orValue([]))
{{- end }}

{{/* Kubernetes puts these into every namespace. */}}
{{- define "trellis.isFirstObject" -}}
request.resource.resource + '/' + object.metadata.?name.orValue('') in ['serviceaccounts/default', 'configmaps/kube-root-ca.crt']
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
    {{- /* Only where it is read, since the garbage collector has to change it while Trellis is down too. */}}
    {{- if contains "ownerReferences" (include "trellis.config" .) }}
    object.metadata.?ownerReferences.orValue([]) != oldObject.metadata.?ownerReferences.orValue([]) ||
    {{- end }}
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
{{- $skipped := include "trellis.nobodysWork" . | fromJsonArray }}
{{- range (include "trellis.declared" . | fromJson).items }}
{{- if and .isNamespaced (eq .failurePolicy "Fail") (not .selector) (not .namespaceSelector) }}
{{- $skipped = append $skipped (printf "%s.%s" .resource .group) }}
{{- end }}
{{- end }}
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
        !({{ include "trellis.isKubernetes" . }} &&
          (request.operation == 'UPDATE' || has(object.metadata.ownerReferences) ||
           request.resource.resource == 'endpoints' || {{ include "trellis.isFirstObject" . }}))
{{- end }}

{{/* The guard of companions to which others may add. While Trellis is down they are open, and repaired afterwards. */}}
{{- define "trellis.sharedWebhook" -}}
{{- $rules := list }}
{{- range (include "trellis.definitions" . | fromJson).items }}
{{- if and .shared (or .object .copy) }}
{{- $of := include "trellis.definitionResource" . | fromYaml }}
{{- $rules = append $rules (dict "apiGroups" (list $of.group) "apiVersions" (list $of.version) "resources" (list $of.resource) "operations" (list "UPDATE")) }}
{{- end }}
{{- end }}
{{- if $rules -}}
- name: shared.trellis.garden
  {{- include "trellis.webhook" (list . "shared" "Ignore") | nindent 2 }}
  rules: {{ uniq $rules | toJson }}
  objectSelector:
    matchLabels:
      trellis.garden/shared: "true"
  matchConditions:
    {{- include "trellis.notExempt" . | nindent 4 }}
    - name: not-trusted
      expression: "!{{ include "trellis.isTrusted" . }}"
{{- end }}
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
{{- /* AKS would add a selector to each webhook, and so take that field from Helm. */}}
{{- $annotations := merge (deepCopy .Values.webhook.annotations) (dict "admissions.enforcer/disabled" "true") }}
{{- if eq .Values.certificates.mode "CertManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/trellis" .Release.Namespace) }}
{{- end }}
{{- include "trellis.clusterMetadata" (list . "trellis") }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
