{{- include "trellis.defaults" . -}}
{{- $kinds := include "trellis.parents" . | fromYaml }}
{{- $switches := deepCopy .Values.crds }}
{{- range $switch, $profile := dict "cloudProfiles" "CloudProfile" "namespacedCloudProfiles" "NamespacedCloudProfile" }}
{{- if kindIs "invalid" (index $switches $switch) }}{{ $_ := set $switches $switch $switches.shoots }}{{ end }}
{{- $entry := dict "kind" $profile "resource" (print (lower $profile) "s") "file" (print (kebabcase $profile) "s") }}
{{- $_ := set $kinds $switch (merge $entry (pick $kinds.shoots "group" "version" "enabled")) }}
{{- end }}
{{- range $switch, $parent := $kinds }}
{{- if and (get $switches $switch) (include "trellis.inUse" (list $ $parent)) }}
{{- $name := printf "%s.%s" $parent.resource $parent.group }}


{{- $installed := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- if and $parent.enabled $installed (ne (dig "metadata" "labels" "app.kubernetes.io/name" "" $installed) "trellis") }}
{{- fail (printf "the CRD %s is someone else's: set crds.%s=false to use it as it is" $name $switch) }}
{{- end }}
{{- $api := lookup "apiregistration.k8s.io/v1" "APIService" "" (printf "%s.%s" $parent.version $parent.group) }}
{{- if and $parent.enabled (dig "spec" "service" "" $api) }}
{{- fail (printf "another API server serves %s: set crds.%s=false to use it as it is" $name $switch) }}
{{- end }}

{{- /* One that is switched off and is someone else's is not Trellis's to keep. */}}
{{- if or $parent.enabled (not $installed) (eq (dig "metadata" "labels" "app.kubernetes.io/name" "" $installed) "trellis") }}
{{- $crd := $.Files.Get (printf "files/crds/%s.yaml" $parent.file) | fromYaml }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "trellis.clusterMetadata" (list $ $name) }}
  annotations:
    # Deleting a CRD deletes every object of its kind.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  {{- required (printf "files/crds/%s.yaml is missing" $parent.file) $crd.spec | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
