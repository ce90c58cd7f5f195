clusterIdentity: my-garden
projects: {alsoAllow: [monitoring], allowCIDRs: [192.0.2.0/24], allowEntities: [ingress]}
shoots: {exposure: SNI, defaultDomain: example.com, internalDomain: seed.example.com}
seed: {provider: aws}
defaults:
  - {parent: Project.cloud.kubexcloud.com, field: "metadata.labels[tier]", value: small}
companions:
  - name: note
    parent: Project.cloud.kubexcloud.com
    home: {labels: {tier: "${object.metadata.labels.tier}"}}
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {creator: "${creator}"}}
