{{- include "trellis.defaults" . -}}
{{- $on := include "trellis.features" . | fromYaml -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "trellis.registrationMetadata" . }}
webhooks:
  {{- include "trellis.gateWebhook" . | nindent 2 }}
  {{- include "trellis.parentsWebhook" (list . "mutate") | nindent 2 }}
  {{- include "trellis.declaredWebhooks" (list . "mutate") | trim | nindent 2 }}
  {{- if and $on.derive .Values.guards.companions }}
  {{- include "trellis.sharedWebhook" . | nindent 2 }}
  {{- end }}
  {{- if $on.workloads }}
  {{- $managers := list "cloud-controller-manager" "kube-controller-manager" }}
  {{- include "trellis.workloadWebhook" (dict "root" . "name" "controller-managers" "resource" "deployments" "names" $managers "provider" "aws") | nindent 2 }}
  {{- if $on.hasReadvertiser }}
  {{- include "trellis.workloadWebhook" (dict "root" . "name" "api-server" "resource" "deployments" "names" (list "kube-apiserver")) | nindent 2 }}
  {{- end }}
  {{- if $on.hasBackup }}
  {{- include "trellis.workloadWebhook" (dict "root" . "name" "etcd" "resource" "statefulsets" "names" (list "etcd-main")) | nindent 2 }}
  {{- end }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "trellis.registrationMetadata" . }}
webhooks:
  {{- include "trellis.parentsWebhook" (list . "validate") | nindent 2 }}
  {{- include "trellis.declaredWebhooks" (list . "validate") | trim | nindent 2 }}
  {{- $deletions := include "trellis.deletionRules" . }}
  {{- if and $on.derive $deletions }}
  # Records that the companions are to be kept. No other deletion waits for Trellis to answer.
  - name: orphan.trellis.garden
    {{- include "trellis.webhook" (list . "validate") | nindent 4 }}
    rules:
      {{- $deletions | trim | nindent 6 }}
    matchConditions:
      {{- include "trellis.notTrellis" . | nindent 6 }}
      - name: orphans
        expression: >-
          request.?options.?propagationPolicy.orValue('') == 'Orphan' ||
          request.?options.?orphanDependents.orValue(false) == true
  {{- end }}
  {{- if has "namespaces" (get (include "trellis.companionResources" . | fromYaml) "" | default list) }}
  {{- include "trellis.pendingWebhook" . | nindent 2 }}
  {{- end }}
