{{/* A policy's head, and its binding. The policy's own `spec` goes on after it. Takes (list $ NAME). */}}
{{- define "trellis.guard" -}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "trellis.clusterMetadata" . }}
spec:
  policyName: {{ index . 1 }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "trellis.clusterMetadata" . }}
spec:
  failurePolicy: Fail
{{- end }}

{{/* Lets Trellis, Kubernetes's own components and the configured exemptions pass. */}}
{{- define "trellis.notExempt" -}}
{{- $users := concat (list (include "trellis.user" .) "system:apiserver" "system:kube-controller-manager" "system:kube-scheduler") .Values.guards.exemptUsers }}
{{- $groups := concat (list "system:nodes" "system:serviceaccounts:kube-system") .Values.guards.exemptGroups -}}
- name: not-exempt
  expression: >-
    !(request.userInfo.?username.orValue('') in {{ toJson $users }}) &&
    !request.userInfo.?groups.orValue([]).exists(group, group in {{ toJson $groups }})
{{- end }}

{{- define "trellis.isTrusted" -}}
authorizer.group('trellis.garden').resource('companions').check('override').allowed()
{{- end }}

{{/* Variables are lazy, so the authorizer is asked only about a write that would be refused. */}}
{{- define "trellis.guardVariables" -}}
- name: trusted
  expression: {{ include "trellis.isTrusted" . }}
{{- range $field := list "labels" "annotations" }}
- name: {{ $field }}
  expression: "object == null ? {} : object.metadata.?{{ $field }}.orValue({})"
- name: old{{ title $field }}
  expression: "oldObject == null ? {} : oldObject.metadata.?{{ $field }}.orValue({})"
{{- end }}
{{- end }}

{{/*
Rules for the kinds that hold companions, and no others: controllers copy labels and annotations to
objects of their own. A built-in kind's metadata can be written through its status too. Takes
(list RESOURCES_BY_GROUP OPERATIONS).
*/}}
{{- define "trellis.guardRules" -}}
{{- $operations := index . 1 }}
{{- range $group, $resources := first . }}
- apiGroups: [{{ quote $group }}]
  apiVersions: ["*"]
  operations: [{{ $operations }}]
  resources:
    {{- range $resources }}
    - {{ . }}
    - {{ . }}/status
    {{- if and (not $group) (eq . "namespaces") }}
    - namespaces/finalize
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}

{{/*
Whether `object` or `oldObject` says that it is a companion. A copy of the marks names another object, and says
nothing. One that is written once is the tenant's already.
*/}}
{{- define "trellis.claims" -}}
['trellis.garden/parent', 'trellis.garden/definition'].exists(key, key in {{ . }}.metadata.?annotations.orValue({})) &&
{{ . }}.metadata.annotations[?'trellis.garden/companion'].optMap(named, named ==
  request.kind.kind + (request.kind.group == '' ? '' : '.' + request.kind.group) + '/' +
  {{ . }}.metadata.?namespace.optMap(within, within + '/').orValue('') + {{ . }}.metadata.?name.orValue('')).orValue(true)
{{- if eq . "oldObject" }} &&
!('trellis.garden/once' in oldObject.metadata.annotations)
{{- end }}
{{- end }}

{{/* The keys of marks that a write adds, changes or removes. It looks at no other key, however many there are. */}}
{{- define "trellis.changedMarks" -}}
{{- $marks := (.Files.Get "files/builtins.yaml" | fromYaml).marks -}}
- name: isNamespace
  expression: request.resource.group == '' && request.resource.resource == 'namespaces'
# Trellis labels a new Namespace for the gate and records its creator, and both pass for the requester's own writes.
- name: changedMarks
  expression: >-
    ({{ toJson $marks.annotations }} + (variables.isNamespace ? {{ toJson $marks.namespaceAnnotations }} : [])).filter(key,
      variables.annotations[?key] != variables.oldAnnotations[?key]) +
    ({{ without $marks.labels "app.kubernetes.io/managed-by" | toJson }} +
     (variables.isNamespace ? {{ toJson $marks.namespaceLabels }} + (oldObject == null ? [] : ['trellis.garden/preparing']) : [])).filter(key,
      variables.labels[?key] != variables.oldLabels[?key]) +
    (variables.isNamespace ? ['trellis.garden/created-by'] : []).filter(key,
      variables.annotations[?key] != variables.oldAnnotations[?key] &&
      variables.annotations[?key].orValue('') != request.userInfo.username) +
    ((variables.labels[?'app.kubernetes.io/managed-by'].orValue('') == 'trellis') !=
     (variables.oldLabels[?'app.kubernetes.io/managed-by'].orValue('') == 'trellis') ? ['app.kubernetes.io/managed-by'] : [])
{{- end }}

{{- define "trellis.parentNames" -}}
{{- $names := list }}
{{- range include "trellis.parents" . | fromYaml }}
{{- $names = append $names (printf "%s.%s" .resource .group) }}
{{- end }}
{{- range (include "trellis.declared" . | fromJson).items }}
{{- if .derives }}{{ $names = append $names (printf "%s.%s" .resource .group) }}{{ end }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/* Gardener's annotation, with the spellings of "true" that Gardener takes. Takes what is lost. */}}
{{- define "trellis.confirmation" -}}
- expression: >-
    oldObject.metadata.?annotations[?'confirmation.gardener.cloud/deletion'].orValue('') in ['1', 't', 'T', 'true', 'TRUE', 'True']
  reason: Forbidden
  message: >-
    this also deletes {{ . }}: to confirm, first annotate it with confirmation.gardener.cloud/deletion=true
{{- end }}
