{{/* The parts of one entry under `parents` or `formerParents`. Takes (list $ ENTRY). */}}
{{- define "trellis.declaredKind" -}}
{{- $table := (first .).Files.Get "files/builtins.yaml" | fromYaml }}
{{- $entry := last . }}
{{- $parts := splitList "." (toString $entry.kind) }}
{{- $kind := first $parts }}
{{- $group := rest $parts | join "." }}
{{- $resource := $entry.resource | default (include "trellis.plural" $kind) }}
{{- $version := $entry.version | default "v1" }}
{{- if not (regexMatch "^[a-z0-9.-]*/[a-z0-9]+/[a-z0-9-]+$" (printf "%s/%s/%s" $group $version $resource)) }}
{{- fail (printf "config.parents: %q does not name one resource: check its kind, version and resource" $entry.kind) }}
{{- end }}
{{- $isOfKubernetes := or (not (contains "." $group)) (and (hasSuffix ".k8s.io" $group) (not (has $group $table.addOnGroups))) }}
{{- toJson (dict
  "id" $entry.kind "kind" $kind "group" $group "version" $version "resource" $resource
  "name" (trimSuffix "." (printf "%s.%s" $resource $group))
  "isCustom" (not $isOfKubernetes)
  "isNamespace" (eq $entry.kind "Namespace")
  "isNamespaced" (not (or $entry.clusterScoped (has (printf "%s.%s" $kind $group) $table.clusterScoped)))
  "hasHomes" (not (empty $entry.homes))
  "selector" ($entry.selector | default dict)
  "namespaceSelector" ($entry.namespaceSelector | default dict)
  "failurePolicy" ($entry.failurePolicy | default "Fail")
  "asFormer" (pick $entry "kind" "version" "resource" "clusterScoped")) }}
{{- end }}

{{/* The kinds that a configuration declares, under the key `items`. Takes (list $ NORMALISED_CONFIG). */}}
{{- define "trellis.declaredIn" -}}
{{- $ := first . }}
{{- $config := last . }}
{{- $defined := dict }}
{{- $judged := dict }}
{{- range $config.companions }}{{ $_ := set $defined (toString .parent) true }}{{ end }}
{{- range concat ($config.rules | default list) ($config.defaults | default list) }}{{ $_ := set $judged (toString .parent) true }}{{ end }}
{{- $entries := $config.parents | default list }}
{{- $isImplied := or $defined.Namespace $judged.Namespace }}
{{- range $entries }}{{ $isImplied = and $isImplied (ne (toString .kind) "Namespace") }}{{ end }}
{{- if $isImplied }}{{ $entries = append $entries (dict "kind" "Namespace") }}{{ end }}
{{- $items := list }}
{{- range $entries }}
{{- $kind := include "trellis.declaredKind" (list $ .) | fromJson }}
{{- $_ := set $kind "hasCompanions" (or $kind.hasHomes (hasKey $defined $kind.id)) }}
{{- $_ := set $kind "derives" (and (dig "derive" true $config) $kind.hasCompanions) }}
{{- $items = append $items (set $kind "hasPolicies" (hasKey $judged $kind.id)) }}
{{- end }}
{{- toJson (dict "items" $items) }}
{{- end }}

{{- define "trellis.declared" -}}
{{- include "trellis.declaredIn" (list . (include "trellis.config" . | fromJson)) }}
{{- end }}

{{/*
The entries of `formerParents`, under the key `items`: those that the values have, the kinds that this upgrade takes
away, and those of earlier upgrades for as long as one of their objects has the finalizer.
*/}}
{{- define "trellis.formerParents" -}}
{{- $items := (include "trellis.config" . | fromJson).formerParents | default list }}
{{- $known := list }}
{{- range $items }}{{ $known = append $known .kind }}{{ end }}
{{- range (include "trellis.declared" . | fromJson).items }}
{{- if .derives }}{{ $known = append $known .id }}{{ end }}
{{- end }}
{{- $file := dig "data" "config.yaml" "" (lookup "v1" "ConfigMap" .Release.Namespace "trellis") }}
{{- $installed := include "trellis.normalised" (fromYaml $file) | fromJson }}
{{- range (include "trellis.declaredIn" (list . $installed) | fromJson).items }}
{{- if and .derives .isCustom (not (has .id $known)) }}
{{- $items = append $items .asFormer }}
{{- $known = append $known .id }}
{{- end }}
{{- end }}
{{- range $entry := $installed.formerParents }}
{{- $kind := include "trellis.declaredKind" (list $ $entry) | fromJson }}
{{- $apiVersion := printf "%s/%s" $kind.group $kind.version }}
{{- if and (not (has $kind.id $known)) ($.Capabilities.APIVersions.Has (printf "%s/%s" $apiVersion $kind.kind)) }}
{{- $isHeld := false }}
{{- range (lookup $apiVersion $kind.kind "" "").items }}
{{- $isHeld = or $isHeld (has "trellis.garden/companions" (.metadata.finalizers | default list)) }}
{{- end }}
{{- if $isHeld }}{{ $items = append $items $entry }}{{ end }}
{{- end }}
{{- end }}
{{- toJson (dict "items" $items) }}
{{- end }}

{{/* One webhook for a declared kind. Takes (dict "root" $ "endpoint" … "kind" … "name" … "operations" … "failurePolicy" …). */}}
{{- define "trellis.declaredWebhook" -}}
{{- $kind := .kind -}}
- name: {{ .name }}.parents.trellis.garden
  {{- include "trellis.webhook" (list .root .endpoint .failurePolicy) | nindent 2 }}
  rules:
    - apiGroups: [{{ quote $kind.group }}]
      apiVersions: [{{ $kind.version }}]
      resources: [{{ $kind.resource }}]
      operations: [{{ .operations }}]
  {{- with $kind.selector }}
  objectSelector: {{ toJson . }}
  {{- end }}
  {{- if or $kind.isNamespaced $kind.isNamespace }}
  namespaceSelector: {{ include "trellis.tenantNamespaces" (list .root $kind.namespaceSelector) }}
  {{- end }}
  matchConditions:
    {{- include "trellis.notTrellis" .root | nindent 4 }}
    - name: not-kubernetes
      expression: "!{{ ternary "object.metadata.?name" "request.?namespace" $kind.isNamespace }}.orValue('').startsWith('kube-')"
    # Lets a finalizer be removed while Trellis is down.
    - name: changes-content
      expression: >-
        request.operation != 'UPDATE' ||
        object.exists(field, !(field in ['metadata', 'status']) && object[?field] != oldObject[?field]) ||
        oldObject.exists(field, field != 'status' && !(field in object)) ||
        ['labels', 'annotations', 'ownerReferences'].exists(field, object.metadata[?field] != oldObject.metadata[?field])
{{- end }}

{{/* A selector without the namespaces that must work while Trellis is down. Takes (list $ SELECTOR). */}}
{{- define "trellis.tenantNamespaces" -}}
{{- $selector := deepCopy (last .) }}
{{- $spared := list "kube-system" "kube-public" "kube-node-lease" (first .).Release.Namespace | uniq }}
{{- $notSpared := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" $spared }}
{{- toJson (set $selector "matchExpressions" (append ($selector.matchExpressions | default list) $notSpared)) }}
{{- end }}

{{/* Takes (list $ "mutate"|"validate"). */}}
{{- define "trellis.declaredWebhooks" -}}
{{- $ := first . }}
{{- $endpoint := last . }}
{{- range (include "trellis.declared" $ | fromJson).items }}
{{- $hook := dict "root" $ "endpoint" $endpoint "kind" . "name" .name "operations" "CREATE, UPDATE" "failurePolicy" .failurePolicy }}
{{- /* With no rule to enforce, an existing Namespace can be changed while Trellis is down. */}}
{{- if and .isNamespace (not .hasPolicies) }}
{{ include "trellis.declaredWebhook" (merge (dict "operations" "CREATE") $hook) }}
{{ include "trellis.declaredWebhook" (merge (dict "name" "namespace-updates" "operations" "UPDATE" "failurePolicy" "Ignore") $hook) }}
{{- else }}
{{ include "trellis.declaredWebhook" $hook }}
{{- end }}
{{- end }}
{{- end }}

{{/* Holds each create in a new Namespace until its companions exist. A ready Namespace has lost the label. */}}
{{- define "trellis.gateWebhook" -}}
{{- range (include "trellis.declared" . | fromJson).items }}
{{- if and .isNamespace .derives -}}
- name: gate.trellis.garden
  {{- include "trellis.webhook" (list $ "gate" .failurePolicy) | nindent 2 }}
  rules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      resources: ["*"]
      scope: Namespaced
      operations: [CREATE]
  namespaceSelector: {{ include "trellis.tenantNamespaces" (list $ (dict "matchLabels" (dict "trellis.garden/preparing" "true"))) }}
  matchConditions:
    {{- include "trellis.notTrellis" $ | nindent 4 }}
    - name: not-kubernetes
      expression: "!request.namespace.startsWith('kube-')"
    - name: is-work
      expression: >-
        !(request.resource.resource + '.' + request.resource.?group.orValue('') in {{ include "trellis.nobodysWork" $ }})
    - name: is-no-first-object
      expression: >-
        !({{ include "trellis.isKubernetes" $ }} && {{ include "trellis.isFirstObject" $ }})
{{- end }}
{{- end }}
{{- end }}
