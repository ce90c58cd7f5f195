{{- include "trellis.defaults" . -}}
{{- define "trellis.hookAnnotations" -}}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- /*
kubectl knows no hooks, and would run this one at the install. A look-up finds something only when
Helm itself talks to the cluster.
*/}}
{{- $hook := .Values.cleanup.hook }}
{{- if and (not .Values.webhook.url) (or (eq $hook "Always") (and (eq $hook "Auto") (lookup "v1" "Namespace" "" "kube-system"))) }}
{{- $name := list . "trellis-cleanup" }}
{{- $first := include "trellis.hookAnnotations" 0 | indent 2 }}
---
# An account of its own, which exists only during the uninstall: the server cannot remove its guards.
apiVersion: v1
kind: ServiceAccount
{{ include "trellis.metadata" $name }}
{{ $first }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "trellis.clusterMetadata" $name }}
{{ $first }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [trellis]
    verbs: [get, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames:
      - trellis-companions
      - trellis-crd-deletion
      - trellis-marks
      - trellis-parent-deletion
      - trellis-pause-and-keep
      - trellis-project-labels
      - trellis-registrations
    verbs: [get, delete]
  {{- range include "trellis.parents" . | fromYaml }}
  - apiGroups: [{{ .group }}]
    resources: [{{ .resource }}]
    verbs: [get, list, patch]
  {{- end }}
  {{- $kinds := list }}
  {{- range (include "trellis.declared" . | fromJson).items }}
  {{- if and .hasCompanions .isCustom }}{{ $kinds = append $kinds . }}{{ end }}
  {{- end }}
  {{- range (include "trellis.formerParents" . | fromJson).items }}
  {{- $kinds = append $kinds (include "trellis.declaredKind" (list $ .) | fromJson) }}
  {{- end }}
  {{- range $kinds }}
  - apiGroups: [{{ quote .group }}]
    resources: [{{ .resource }}]
    verbs: [get, list, patch]
  {{- end }}
  # To take the gate's label off.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "trellis.clusterMetadata" $name }}
{{ $first }}
{{ include "trellis.binding" (list . "ClusterRole" "trellis-cleanup" "trellis-cleanup") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "trellis.metadata" $name }}
{{ $first }}
rules:
  {{- include "trellis.leaseRules" "get, update" | nindent 2 }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [trellis]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "trellis.metadata" $name }}
{{ $first }}
{{ include "trellis.binding" (list . "Role" "trellis-cleanup" "trellis-cleanup") }}
---
apiVersion: batch/v1
kind: Job
{{ include "trellis.metadata" $name }}
  {{- include "trellis.hookAnnotations" 1 | nindent 2 }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trellis
        app.kubernetes.io/component: cleanup
    spec:
      {{- include "trellis.hookPod" . | nindent 6 }}
      serviceAccountName: trellis-cleanup
      restartPolicy: Never
      containers:
        - name: cleanup
          {{- include "trellis.container" . | nindent 10 }}
          args: [cleanup, --namespace={{ .Release.Namespace }}]
{{- end }}
