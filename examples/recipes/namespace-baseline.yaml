# Every namespace gets a policy that denies traffic from outside it, a quota and default limits. Nothing can be
# created in a new namespace before they exist. Add your own system namespaces to the list below.
guards:
  # Otherwise a tenant could pause repair, or keep an object after its parent.
  pauseAndKeep: true
config:
  parents:
    Namespace:
      selector:
        matchExpressions:
          - {key: kubernetes.io/metadata.name, operator: NotIn, values: [default, platform]}
  companions:
    baseline-deny:
      parent: Namespace
      object:
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata: {name: default-deny}
        spec:
          podSelector: {}
          policyTypes: [Ingress]
          ingress:
            - from: [{podSelector: {}}]
    baseline-quota:
      parent: Namespace
      object:
        apiVersion: v1
        kind: ResourceQuota
        metadata: {name: baseline}
        spec:
          hard: {pods: "50", services.loadbalancers: "0"}
    baseline-limits:
      parent: Namespace
      object:
        apiVersion: v1
        kind: LimitRange
        metadata: {name: baseline}
        spec:
          limits:
            - type: Container
              defaultRequest: {cpu: 100m, memory: 128Mi}
              default: {memory: 512Mi}
