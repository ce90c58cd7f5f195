{{/* "true" if a string of a definition holds an expression. */}}
{{- define "trellis.computed" -}}
{{- if toString . | replace "$${" "" | contains "${" }}true{{ end }}
{{- end }}

{{/* A kind's resource, by the usual English rules. */}}
{{- define "trellis.plural" -}}
{{- $kind := lower . }}
{{- if eq $kind "endpoints" }}{{ $kind }}
{{- else if regexMatch "(s|x|z|ch|sh)$" $kind }}{{ $kind }}es
{{- else if regexMatch "[^aeiou]y$" $kind }}{{ trimSuffix "y" $kind }}ies
{{- else }}{{ $kind }}s
{{- end }}
{{- end }}

{{/* The `group` and `resource` of a definition's object. */}}
{{- define "trellis.definitionResource" -}}
{{- $apiVersion := dig "object" "apiVersion" "" . }}
{{- $kind := dig "object" "kind" "" . }}
{{- if or (not $apiVersion) (not $kind) (include "trellis.computed" (print $apiVersion $kind)) }}
{{- fail (printf "config.companions: the object of %q needs a literal apiVersion and kind" .name) }}
{{- end }}
{{- $group := contains "/" $apiVersion | ternary (splitList "/" $apiVersion | first) "" }}
{{- $resource := .resource | default (include "trellis.plural" $kind) }}
{{- if not (regexMatch "^[a-z0-9.-]*/[a-z0-9-]+$" (printf "%s/%s" $group $resource)) }}
{{- fail (printf "config.companions: %q does not name one resource: check its apiVersion, kind and resource" .name) }}
{{- end }}
{{- toYaml (dict "group" $group "resource" $resource) }}
{{- end }}

{{/* The resources that hold companions, as a map from API group to names. */}}
{{- define "trellis.companionResources" -}}
{{- $on := include "trellis.features" . | fromYaml }}
{{- $used := list }}
{{- range $name, $group := (.Files.Get "files/builtins.yaml" | fromYaml).groups }}
{{- if get $on $name }}{{ $used = concat $used $group.writes }}{{ end }}
{{- end }}
{{- range (include "trellis.definitions" . | fromJson).items }}
{{- if and $on.derive .object }}
{{- $of := include "trellis.definitionResource" . | fromYaml }}
{{- $used = append $used (printf "%s/%s" $of.group $of.resource) }}
{{- end }}
{{- end }}
{{- $groups := dict }}
{{- range uniq $used | sortAlpha }}
{{- $parts := splitList "/" . }}
{{- $_ := set $groups (first $parts) (append (get $groups (first $parts) | default list) (last $parts)) }}
{{- end }}
{{- toYaml $groups }}
{{- end }}

{{/* What the API server asks of whoever writes a definition's role or binding. */}}
{{- define "trellis.grantRules" -}}
{{- $of := include "trellis.definitionResource" . | fromYaml }}
{{- if eq $of.group "rbac.authorization.k8s.io" }}
{{- if hasSuffix "bindings" $of.resource }}
{{- $role := dig "object" "roleRef" dict . }}
{{- if not (kindIs "map" $role) }}{{ $role = dict }}{{ end }}
{{- $names := .bind | default list }}
{{- if and $role.name (not (include "trellis.computed" $role.name)) }}
{{- $names = append $names (replace "$${" "${" $role.name) | uniq }}
{{- end }}
{{- if not $names }}
{{- fail (printf "config.companions: %q computes the name of its role: list the roles that it may bind under its key `bind`" .name) }}
{{- end }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [{{ get (dict "Role" "roles" "ClusterRole" "clusterroles") (toString $role.kind) | default "clusterroles, roles" }}]
  resourceNames: {{ toJson $names }}
  verbs: [bind]
{{- else }}
{{- /* A create has no name when it is authorized, so this cannot be narrowed to one. */}}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [{{ $of.resource }}]
  verbs: [escalate]
{{- end }}
{{- end }}
{{- end }}
