# Whoever creates a Project is admin of its namespace.
guards:
  # Otherwise a tenant could pause repair, or keep the namespace after its Project.
  pauseAndKeep: true
config:
  companions:
    creator-admin:
      parent: Project.cloud.kubexcloud.com
      # A Project that predates Trellis has no recorded creator.
      when: creator != ''
      # true: the binding is there when the create returns, so a pipeline's next step gets no 403.
      #   If another webhook then refuses the Project, its creator is admin of the new namespace
      #   until the sweep takes the binding away, after `pendingGrace`.
      # false: a refused Project grants nothing, and the binding follows a moment after the create.
      beforeStorage: true
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: creator-admin}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
        subjects:
          # This covers a service account too: its user name is system:serviceaccount:NAMESPACE:NAME.
          - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "${creator}"}
