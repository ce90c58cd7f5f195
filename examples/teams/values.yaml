# Each Team gets one namespace for each of its stages. Its lead may edit in all of them.
config:
  parents:
    Team.acme.example:
      clusterScoped: true
      homes: object.spec.stages.map(stage, object.metadata.name + '-' + stage)
  defaults:
    stages:
      parent: Team.acme.example
      field: spec.stages
      value: [dev, test, prod]
  rules:
    known-stages:
      parent: Team.acme.example
      expression: object.spec.stages.all(stage, stage in ['dev', 'test', 'prod'])
      field: spec.stages
      message: must be some of dev, test and prod
  companions:
    team-label:
      parent: Team.acme.example
      home:
        labels: {acme.example/team: "${object.metadata.name}"}
    lead:
      parent: Team.acme.example
      # The lead can work as soon as the create returns.
      beforeStorage: true
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: lead}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
        subjects:
          - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "${object.spec.lead}"}
guards:
  # Otherwise whoever may edit a Team could pause its repair, or keep its namespaces after it.
  pauseAndKeep: true
