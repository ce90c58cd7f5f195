# Each Deployment with more than one replica gets a PodDisruptionBudget.
guards:
  # Otherwise a tenant could pause repair, or keep an object after its parent.
  pauseAndKeep: true
config:
  parents:
    Deployment.apps:
      # A budget that comes a moment late does no harm, so Deployments can be written while Trellis is down.
      failurePolicy: Ignore
  companions:
    disruption-budget:
      parent: Deployment.apps
      when: object.spec.?replicas.orValue(1) > 1
      object:
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: "${object.metadata.name}"}
        spec:
          maxUnavailable: 1
          selector: ${object.spec.selector}
