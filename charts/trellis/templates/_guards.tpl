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

{{/* Variables are lazy, so the authorizer is asked only about a write that would be refused. */}}
{{- define "trellis.guardVariables" -}}
- name: trusted
  expression: authorizer.group('trellis.garden').resource('companions').check('override').allowed()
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

{{/* The keys of marks that a write adds, changes or removes. */}}
{{- define "trellis.changedMarks" -}}
{{- range $field := list "labels" "annotations" }}
{{- $new := print "variables." $field }}
{{- $old := print "variables.old" (title $field) }}
- name: changed{{ title $field }}
  expression: >-
    {{ $new }}.filter(key, {{ $old }}[?key] != {{ $new }}[?key]) +
    {{ $old }}.filter(key, !(key in {{ $new }}))
{{- end }}
- name: changedMarks
  expression: >-
    (variables.changedLabels + variables.changedAnnotations).filter(key,
      key.startsWith('trellis.garden/') && key != 'trellis.garden/keep' &&
      !(key in ['trellis.garden/paused', 'trellis.garden/created-by', 'trellis.garden/kept-home'] &&
        request.resource.resource + '.' + request.resource.group in {{ include "trellis.parentNames" . }}))
    + ((variables.labels[?'app.kubernetes.io/managed-by'].orValue('') == 'trellis') !=
       (variables.oldLabels[?'app.kubernetes.io/managed-by'].orValue('') == 'trellis') ? ['app.kubernetes.io/managed-by'] : [])
{{- end }}

{{- define "trellis.parentNames" -}}
{{- $names := list }}
{{- range include "trellis.parents" . | fromYaml }}
{{- $names = append $names (printf "%s.%s" .resource .group) }}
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
