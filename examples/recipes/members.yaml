# A RoleBinding for each member of a Gardener Project: `admin` for admins and owners, `view` for viewers.
# Removing a member removes the binding.
guards:
  # Otherwise a tenant could pause repair, or keep the namespace after its Project.
  pauseAndKeep: true
config:
  companions:
    members:
      parent: Project.core.gardener.cloud
      forEach: >-
        object.?spec.members.orValue([])
        .map(member, {'member': member, 'roles': [?member.?role] + member.?roles.orValue([])})
        .map(entry, entry.roles.exists(role, role in ['admin', 'owner', 'viewer']), {
        'member': entry.member,
        'role': entry.roles.exists(role, role in ['admin', 'owner']) ? 'admin' : 'view'})
      # The role is computed, so the chart must be told which ones Trellis may bind.
      bind: [admin, view]
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          # The role is in the name because a binding's role cannot change. The member is hashed
          # because a user's name may hold characters that an object's name may not.
          name: >-
            member-${item.role}-${sha256([item.member.kind, item.member.?namespace.orValue(''),
            item.member.name].join('/')).substring(0, 16)}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "${item.role}"}
        subjects:
          - kind: ${item.member.kind}
            name: ${item.member.name}
            # An empty optional leaves the field out.
            namespace: ${item.member.?namespace}
            apiGroup: "${item.member.kind == 'ServiceAccount' ? null : 'rbac.authorization.k8s.io'}"
