{{- range $switch, $parent := include "trellis.parents" . | fromYaml }}
{{- if get $.Values.crds $switch }}
{{- $name := printf "%s.%s" $parent.resource $parent.group }}

{{- /* Look-ups only ever stop an install. They never change what is rendered. */}}
{{- $installed := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- if and $installed (ne (dig "metadata" "labels" "app.kubernetes.io/name" "" $installed) "trellis") }}
{{- fail (printf "the CRD %s is someone else's: set crds.%s=false to use it as it is" $name $switch) }}
{{- end }}
{{- $api := lookup "apiregistration.k8s.io/v1" "APIService" "" (printf "%s.%s" $parent.version $parent.group) }}
{{- if dig "spec" "service" "" $api }}
{{- fail (printf "another API server serves %s: set crds.%s=false to use it as it is" $name $switch) }}
{{- end }}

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
