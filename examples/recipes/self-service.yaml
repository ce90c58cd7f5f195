# Whoever creates a Project may edit that Project and no other. Only the group `platform` may give one a tier above
# `small`. A trusted user hands a Project over by changing its annotation trellis.garden/created-by.
guards:
  # Otherwise a tenant could pause repair, or keep an object after its parent.
  pauseAndKeep: true
config:
  rules:
    platform-sets-tier:
      parent: Project.cloud.kubexcloud.com
      when: "!request.userInfo.groups.exists(group, group in ['platform', 'system:masters'])"
      expression: >-
        object.metadata.labels.?tier.orValue('small') in
        ['small', oldObject == null ? 'small' : oldObject.metadata.labels.?tier.orValue('small')]
      field: metadata.labels[tier]
      message: can be raised only by the platform team
  companions:
    own-project:
      parent: Project.cloud.kubexcloud.com
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: "project-lead:${object.metadata.name}"}
        rules:
          - apiGroups: [cloud.kubexcloud.com]
            resources: [projects]
            resourceNames: ["${object.metadata.name}"]
            verbs: [get, patch, update]
    project-lead:
      parent: Project.cloud.kubexcloud.com
      when: creator != ''
      bind: [own-project]
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: "project-lead:${object.metadata.name}"}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "project-lead:${object.metadata.name}"}
        subjects:
          - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "${creator}"}
