{{- include "trellis.defaults" . -}}
{{- $on := include "trellis.features" . | fromYaml }}
{{- $companions := include "trellis.companionResources" . | fromYaml }}
{{- $sources := include "trellis.sourceRules" . | fromJson -}}
apiVersion: v1
kind: ServiceAccount
{{ include "trellis.metadata" (list . "trellis") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "trellis.clusterMetadata" (list . "trellis") }}
rules:
  # Parents. A finalizer is removed even from a kind that has since been switched off.
  {{- range include "trellis.parents" . | fromYaml }}
  {{- if include "trellis.inUse" (list $ .) }}
  - apiGroups: [{{ .group }}]
    resources: [{{ .resource }}]
    verbs: [get, list, watch, patch]
  {{- end }}
  {{- if and $on.derive .enabled }}
  - apiGroups: [{{ .group }}]
    resources: [{{ .resource }}/status]
    verbs: [patch]
  {{- end }}
  {{- end }}
  {{- range (include "trellis.declared" . | fromJson).items }}
  {{- if .derives }}
  - apiGroups: [{{ quote .group }}]
    resources: [{{ .resource }}]
    verbs: [get, list, watch, patch]
  {{- if or .isCustom .isNamespace }}
  - apiGroups: [{{ quote .group }}]
    resources: [{{ .resource }}/status]
    verbs: [patch]
  {{- end }}
  {{- end }}
  {{- end }}
  {{- range (include "trellis.formerParents" . | fromJson).items }}
  {{- $kind := include "trellis.declaredKind" (list $ .) | fromJson }}
  - apiGroups: [{{ quote $kind.group }}]
    resources: [{{ $kind.resource }}]
    verbs: [get, list, patch]
  {{- end }}
  {{- with get $sources "" }}
  # Inputs and sources of copies that have no namespace, or may be in any.
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- if (include "trellis.parents" . | fromYaml).shoots.enabled }}
  # What a Shoot is held against.
  - apiGroups: [core.gardener.cloud]
    resources: [cloudprofiles, namespacedcloudprofiles]
    verbs: [get, list, watch]
  {{- end }}
  # To see APIs come and go.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # To publish the CA and the path for validation.
  - apiGroups: [admissionregistration.k8s.io]
    {{- if eq .Values.certificates.mode "SelfManaged" }}
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    {{- else }}
    resources: [mutatingwebhookconfigurations]
    resourceNames: [trellis]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    {{- end }}
    resourceNames: [trellis]
    verbs: [get, list, watch, patch]
  {{- if $on.derive }}
  # To ask whether a requester is trusted.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # To know the state of each home.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To notice a grant whose definition was deleted, and with it the right to delete that grant.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [get, list, watch]
  {{- range $group, $resources := $companions }}
  # Companions.
  - apiGroups: [{{ quote $group }}]
    resources: {{ toJson $resources }}
    verbs: [get, list, watch, create, patch, delete]
  {{- end }}
  {{- $definitions := (include "trellis.definitions" . | fromJson).items }}
  {{- $further := list }}
  {{- range $definitions }}
  {{- if or .object .copy }}{{ $further = append $further (include "trellis.furtherRules" (list . $definitions) | trim) }}{{ end }}
  {{- end }}
  {{- range compact $further | uniq }}
  {{- . | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- $rules := list }}
  {{- range $name, $group := (.Files.Get "files/builtins.yaml" | fromYaml).groups }}
  {{- if get $on $name }}{{ $rules = concat $rules $group.rules }}{{ end }}
  {{- end }}
  {{- with uniq $rules }}
  # Others' objects that built-in companions are made from, or that Trellis keeps settings on.
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "trellis.clusterMetadata" (list . "trellis") }}
{{ include "trellis.binding" (list . "ClusterRole" "trellis" "trellis") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "trellis.metadata" (list . "trellis") }}
rules:
  {{- include "trellis.leaseRules" "get, list, watch, update" | nindent 2 }}
  {{- if eq .Values.certificates.mode "SelfManaged" }}
  # Its own CA.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [trellis-ca]
    verbs: [get, list, watch, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "trellis.metadata" (list . "trellis") }}
{{ include "trellis.binding" (list . "Role" "trellis" "trellis") }}
{{- range $namespace, $rules := omit $sources "" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "trellis.clusterMetadata" (list $ "trellis-inputs") }}
  namespace: {{ quote $namespace }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "trellis.clusterMetadata" (list $ "trellis-inputs") }}
  namespace: {{ quote $namespace }}
{{ include "trellis.binding" (list $ "Role" "trellis-inputs" "trellis") }}
{{- end }}
{{- if or $on.clusterIdentity $on.identityDelivery $on.seedIdentity }}
{{- $identityNamespace := .Values.config.clusterIdentityNamespace | default "kube-system" | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "trellis.clusterMetadata" (list . "trellis-cluster-identity") }}
  namespace: {{ $identityNamespace }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-identity]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "trellis.clusterMetadata" (list . "trellis-cluster-identity") }}
  namespace: {{ $identityNamespace }}
{{ include "trellis.binding" (list . "Role" "trellis-cluster-identity" "trellis") }}
{{- end }}
---
# Bound to nobody. Bind it to backup tools, and to whoever else may pass the guards.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "trellis.clusterMetadata" (list . "trellis-override") }}
rules:
  - apiGroups: [trellis.garden]
    resources: [companions]
    verbs: [override]
