# Each Team of examples/teams gets an Argo CD AppProject, which may deploy only to that Team's namespaces.
guards:
  # Otherwise a tenant could pause repair, or keep an object after its parent.
  pauseAndKeep: true
config:
  parents:
    Team.acme.example:
      clusterScoped: true
      homes: object.spec.stages.map(stage, object.metadata.name + '-' + stage)
  companions:
    argocd-project:
      parent: Team.acme.example
      object:
        apiVersion: argoproj.io/v1alpha1
        kind: AppProject
        metadata: {name: "team-${object.metadata.name}", namespace: argocd}
        spec:
          sourceRepos: ["https://git.example.com/${object.metadata.name}/*"]
          destinations: >-
            ${object.spec.stages.map(stage,
            {'server': 'https://kubernetes.default.svc', 'namespace': object.metadata.name + '-' + stage})}
