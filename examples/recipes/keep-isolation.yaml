# NetworkPolicies add up, so the role `edit` can undo a namespace's isolation with one policy of its own. This refuses
# a policy that lets traffic in from outside the namespace, unless the group `platform` writes it.
guards:
  # Otherwise a tenant could pause repair, or keep an object after its parent.
  pauseAndKeep: true
config:
  parents:
    NetworkPolicy.networking.k8s.io: {}
  rules:
    stays-isolated:
      parent: NetworkPolicy.networking.k8s.io
      when: "!request.userInfo.groups.exists(group, group in ['platform', 'system:masters'])"
      # A rule without peers admits everyone.
      expression: >-
        object.spec.?ingress.orValue([]).all(rule, rule.?from.orValue([]).size() > 0 &&
        rule.from.all(peer, !has(peer.namespaceSelector) && !has(peer.ipBlock)))
      field: spec.ingress
      message: may let in only pods of this namespace. Ask the platform team for more
