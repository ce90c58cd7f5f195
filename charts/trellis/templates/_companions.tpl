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

{{/* The `group`, `version` and `resource` of some objects. Takes (list WHERE API_VERSION KIND RESOURCE). */}}
{{- define "trellis.resourceOf" -}}
{{- $apiVersion := index . 1 }}
{{- $kind := index . 2 }}
{{- $group := contains "/" $apiVersion | ternary (splitList "/" $apiVersion | first) "" }}
{{- $resource := index . 3 | default (include "trellis.plural" $kind) }}
{{- if not (regexMatch "^[a-z0-9.-]*/[a-z0-9-]+$" (printf "%s/%s" $group $resource)) }}
{{- fail (printf "%s does not name one resource: check its apiVersion, kind and resource" (first .)) }}
{{- end }}
{{- toYaml (dict "group" $group "version" (splitList "/" $apiVersion | last) "resource" $resource) }}
{{- end }}

{{/* The same for a definition's object or copy. */}}
{{- define "trellis.definitionResource" -}}
{{- $object := .object | default .copy }}
{{- $apiVersion := dig "apiVersion" "" $object }}
{{- $kind := dig "kind" "" $object }}
{{- if or (not $apiVersion) (not $kind) (include "trellis.computed" (print $apiVersion $kind)) }}
{{- fail (printf "config.companions: the object of %q needs a literal apiVersion and kind" .name) }}
{{- end }}
{{- $resource := .resource | default (dig "resource" "" (.copy | default dict)) }}
{{- include "trellis.resourceOf" (list (printf "config.companions: %q" .name) $apiVersion $kind $resource) }}
{{- end }}

{{/* The rules for reading inputs and the sources of copies, by namespace. The key "" stands for the whole cluster. */}}
{{- define "trellis.sourceRules" -}}
{{- $config := include "trellis.config" . | fromJson }}
{{- $sources := list }}
{{- range $name, $input := $config.inputs }}
{{- $of := include "trellis.resourceOf" (list (print "config.inputs." $name) (toString .apiVersion) (toString .kind) .resource) | fromYaml }}
{{- $sources = append $sources (merge $of $input) }}
{{- end }}
{{- range (include "trellis.definitions" . | fromJson).items }}
{{- if and .copy (not .retired) (dig "derive" true $config) }}
{{- $listed := .copy.namespaces | default (empty .copy.into | ternary .namespaces list) }}
{{- $sources = append $sources (merge (include "trellis.definitionResource" . | fromYaml) (dict "namespaces" $listed) .copy) }}
{{- end }}
{{- end }}
{{- range (include "trellis.declared" . | fromJson).items }}
{{- if and .isNamespaced (or .namespaceSelector.matchLabels .namespaceSelector.matchExpressions) }}
{{- $sources = append $sources (dict "group" "" "resource" "namespaces") }}
{{- end }}
{{- end }}
{{- $rules := dict }}
{{- range $sources }}
{{- $rule := dict "apiGroups" (list .group) "resources" (list .resource) "verbs" (list "get" "list" "watch") }}
{{- if and .name (not (include "trellis.computed" .name)) }}{{ $_ := set $rule "resourceNames" (list (toString .name)) }}{{ end }}
{{- $namespaces := list (.namespace | default "" | toString) }}
{{- if include "trellis.computed" .namespace }}{{ $namespaces = .namespaces | default (list "") }}{{ end }}
{{- range $namespaces }}{{ $_ := set $rules . (append (get $rules . | default list) $rule | uniq) }}{{ end }}
{{- end }}
{{- toJson $rules }}
{{- end }}

{{/* The resources that hold companions, as a map from API group to names. */}}
{{- define "trellis.companionResources" -}}
{{- $on := include "trellis.features" . | fromYaml }}
{{- $used := list }}
{{- range $name, $group := (.Files.Get "files/builtins.yaml" | fromYaml).groups }}
{{- if get $on $name }}{{ $used = concat $used $group.writes }}{{ end }}
{{- end }}
{{- range (include "trellis.declared" . | fromJson).items }}
{{- if and .derives .hasHomes }}{{ $used = append $used "/namespaces" }}{{ end }}
{{- end }}
{{- range (include "trellis.definitions" . | fromJson).items }}
{{- if and $on.derive (or .object .copy) }}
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

{{/* What the API server asks of whoever writes a definition's object, besides the usual. Takes (list DEFINITION ALL). */}}
{{- define "trellis.furtherRules" -}}
{{- $all := last . }}
{{- with $definition := first . }}
{{- $of := include "trellis.definitionResource" . | fromYaml }}
{{- if and (not $of.group) (eq $of.resource "resourcequotas") }}
{{- /* A quota is enforced only once it has a status. */}}
- apiGroups: [""]
  resources: [resourcequotas/status]
  verbs: [patch]
{{- else if eq $of.group "rbac.authorization.k8s.io" }}
{{- if hasSuffix "bindings" $of.resource }}
{{- $role := dig "roleRef" dict (.object | default dict) }}
{{- if not (kindIs "map" $role) }}{{ $role = dict }}{{ end }}
{{- $names := .bind | default list }}
{{- if and $role.name (not (include "trellis.computed" $role.name)) }}
{{- $names = append $names (replace "$${" "${" $role.name) | uniq }}
{{- end }}
{{- if not $names }}
{{- fail (printf "config.companions: %q computes the name of its role: list the roles that it may bind under its key `bind`" .name) }}
{{- end }}
{{- /* RBAC cannot match the computed name of another definition's role. Trellis may write any such role already. */}}
{{- $bindsOwn := false }}
{{- range $entry := .bind }}
{{- range $all }}
{{- $isMeant := or (include "trellis.computed" $entry) (eq (toString .name) $entry) }}
{{- $makesRole := has (dig "kind" "" (.object | default .copy | default dict)) (list "Role" "ClusterRole") }}
{{- $bindsOwn = or $bindsOwn (and $isMeant $makesRole (eq .parent $definition.parent)) }}
{{- end }}
{{- end }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [{{ get (dict "Role" "roles" "ClusterRole" "clusterroles") (toString $role.kind) | default "clusterroles, roles" }}]
  {{- if not $bindsOwn }}
  resourceNames: {{ toJson $names }}
  {{- end }}
  verbs: [bind]
{{- else }}
{{- /* A create has no name when it is authorized, so this cannot be narrowed to one. */}}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [{{ $of.resource }}]
  verbs: [escalate]
{{- end }}
{{- end }}
{{- end }}
{{- end }}
