# A configuration with each way in which declared kinds, inputs and copies call for a permission.
parents:
  Team.acme.example: {clusterScoped: true, homes: "[object.metadata.name]"}
  Deployment.apps: {namespaceSelector: {matchLabels: {managed: "true"}}}
  StorageClass.storage.k8s.io: {}
  Cactus.acme.example: {resource: cacti, version: v2}
formerParents:
  - {kind: Crew.acme.example}
inputs:
  tiers: {apiVersion: v1, kind: ConfigMap, namespace: platform, name: tiers}
  sites: {apiVersion: v1, kind: Service, namespace: sites, selector: {matchLabels: {role: site}}}
  chosen: {apiVersion: v1, kind: LimitRange, namespace: "${object.metadata.name}", namespaces: [a, b], name: limits}
  class: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, name: "${object.metadata.name}"}
rules:
  spines: {parent: Cactus.acme.example, expression: "true", field: spec, message: never}
companions:
  pull:
    parent: Namespace
    copy: {apiVersion: v1, kind: Secret, namespace: platform, name: mirror, as: pull}
  budget:
    parent: Deployment.apps
    object: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: "${object.metadata.name}"}}
  reader:
    parent: Team.acme.example
    object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "${object.metadata.name}"}}
  readers:
    parent: Team.acme.example
    bind: [reader]
    object:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: readers}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "${object.metadata.name}"}
