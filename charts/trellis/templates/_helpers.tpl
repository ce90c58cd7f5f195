{{/* Names are fixed: the registrations are cluster-wide, so a cluster has one Trellis. */}}

{{- define "trellis.labels" -}}
app.kubernetes.io/name: trellis
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of a cluster-scoped object. Takes (list $ NAME). */}}
{{- define "trellis.clusterMetadata" -}}
metadata:
  name: {{ index . 1 }}
  labels:
    {{- include "trellis.labels" (first .) | nindent 4 }}
{{- end }}

{{/* The metadata of an object in Trellis's namespace. Takes (list $ NAME). */}}
{{- define "trellis.metadata" -}}
{{ include "trellis.clusterMetadata" . }}
  namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{- define "trellis.user" -}}
system:serviceaccount:{{ .Release.Namespace }}:trellis
{{- end }}

{{/* Removes the null entries of a map, and of the maps in it: to Trellis, null means unset. */}}
{{- define "trellis.dropNulls" -}}
{{- range $key, $value := . }}
{{- if kindIs "invalid" $value }}{{ $_ := unset $ $key }}
{{- else if kindIs "map" $value }}{{ include "trellis.dropNulls" $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Fills the first map's missing keys from the second. Takes (list MAP DEFAULTS). */}}
{{- define "trellis.fill" -}}
{{- $given := first . }}
{{- range $key, $default := last . }}
{{- $value := index $given $key }}
{{- if eq $key "resources" }}
{{- else if kindIs "invalid" $value }}{{ $_ := set $given $key $default }}
{{- else if and (kindIs "map" $value) (kindIs "map" $default) }}{{ include "trellis.fill" (list $value $default) }}
{{- end }}
{{- end }}
{{- end }}

{{/*
Helm deletes a key that is given no value, and its default with it. This puts the default back, so that `guards:`
alone does not switch every guard off. Only `resources` can be emptied that way. Every template calls it first.
*/}}
{{- define "trellis.defaults" -}}
{{- include "trellis.fill" (list .Values (.Files.Get "files/defaults.yaml" | fromYaml)) }}
{{- end }}

{{/* A configuration with no nulls, in which a list that was written as a map is a list. */}}
{{- define "trellis.normalised" -}}
{{- $config := deepCopy (. | default dict) }}
{{- include "trellis.dropNulls" $config }}
{{- range $section, $field := dict "parents" "kind" "companions" "name" "rules" "name" "defaults" "name" }}
{{- $entries := get $config $section }}
{{- if kindIs "map" $entries }}
{{- $items := list }}
{{- range $key, $entry := $entries }}{{ $items = append $items (merge $entry (dict $field $key)) }}{{ end }}
{{- $_ := set $config $section $items }}
{{- end }}
{{- end }}
{{- toJson $config }}
{{- end }}

{{/* The configuration, for templates that look into it. It is worked out once, since it can be large. */}}
{{- define "trellis.config" -}}
{{- if not (hasKey .Values "_config") }}{{ $_ := set .Values "_config" (include "trellis.normalised" .Values.config) }}{{ end }}
{{- .Values._config }}
{{- end }}

{{/* The configuration, as Trellis is given it. */}}
{{- define "trellis.configFile" -}}
{{- with (include "trellis.formerParents" . | fromJson).items }}
{{- toYaml (set (deepCopy $.Values.config) "formerParents" .) }}
{{- else }}
{{- toYaml .Values.config }}
{{- end }}
{{- end }}

{{/* The parent kinds, by the name of their switch under `crds`. */}}
{{- define "trellis.parents" -}}
{{- $config := include "trellis.config" . | fromJson }}
{{- $parents := (.Files.Get "files/builtins.yaml" | fromYaml).parents }}
{{- range $parents }}
{{- $_ := set . "enabled" (or (not .switch) (dig (first .switch) (last .switch) true $config)) }}
{{- end }}
{{- toYaml $parents }}
{{- end }}

{{/*
"true" if the chart is to serve a kind of parent: it is on, or was on once, so that its parents may still have
finalizers. Takes (list $ PARENT).
*/}}
{{- define "trellis.inUse" -}}
{{- $ := first . }}
{{- $parent := last . }}
{{- if $parent.enabled }}true
{{- else if lookup "v1" "Namespace" "" "kube-system" }}
{{- $had := false }}
{{- range dig "rules" list (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "trellis") }}
{{- $had = or $had (and (has $parent.group .apiGroups) (has $parent.resource .resources) (has "patch" .verbs)) }}
{{- end }}
{{- if $had }}true{{ end }}
{{- else if or $.Release.IsUpgrade ($.Capabilities.APIVersions.Has (printf "%s/%s/%s" $parent.group $parent.version $parent.kind)) }}true
{{- end }}
{{- end }}

{{/* The definitions whose kind of parent is in use, under the key `items`. */}}
{{- define "trellis.definitions" -}}
{{- $unused := list }}
{{- range include "trellis.parents" . | fromYaml }}
{{- if not (include "trellis.inUse" (list $ .)) }}{{ $unused = append $unused (printf "%s.%s" .kind .group) }}{{ end }}
{{- end }}
{{- $items := list }}
{{- range dig "companions" list (include "trellis.config" . | fromJson) }}
{{- if not (has .parent $unused) }}{{ $items = append $items . }}{{ end }}
{{- end }}
{{- toJson (dict "items" $items) }}
{{- end }}

{{/* What the configuration has Trellis do: each group of built-in companions by its name, and a few more. */}}
{{- define "trellis.features" -}}
{{- $config := include "trellis.config" . | fromJson }}
{{- $builtins := .Files.Get "files/builtins.yaml" | fromYaml }}
{{- $parents := include "trellis.parents" . | fromYaml }}
{{- $derive := dig "derive" true $config }}
{{- $provider := dig "seed" "provider" "" $config }}
{{- $reachable := $builtins.groupsWithoutParent }}
{{- range $parents }}
{{- if .enabled }}{{ $reachable = concat $reachable .groups }}{{ end }}
{{- end }}
{{- $on := dict "derive" $derive "shoots" (and $derive $parents.shoots.enabled) }}
{{- range $name, $group := $builtins.groups }}
{{- $fitsSeed := eq ($group.seedProvider | default $provider) $provider }}
{{- $byDefault := or (ne $name "seedIdentity") $parents.shoots.enabled }}
{{- $_ := set $on $name (and $derive (has $name $reachable) $fitsSeed (dig "builtins" $name $byDefault $config)) }}
{{- end }}
{{- $onAws := and $on.shoots (eq $provider "aws") }}
{{- $balanced := eq (dig "shoots" "exposure" "" $config) "LoadBalancer" }}
{{- $_ := set $on "hasReadvertiser" (and $on.readvertiser $balanced (ne (dig "aws" "readvertiserImage" "" $config) "")) }}
{{- $_ := set $on "hasBackup" (and $onAws (ne (dig "aws" "backup" "secretName" "" $config) "")) }}
{{- toYaml $on }}
{{- end }}

{{/* The body of a binding. Takes (list $ ROLE_KIND ROLE ACCOUNT). */}}
{{- define "trellis.binding" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ index . 2 }}
subjects:
  - kind: ServiceAccount
    name: {{ index . 3 }}
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/* RBAC cannot narrow a create to one name. Takes the verbs on the Lease. */}}
{{- define "trellis.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [trellis]
  verbs: [{{ . }}]
{{- end }}
