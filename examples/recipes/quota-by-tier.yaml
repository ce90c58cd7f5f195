# A ResourceQuota and default container limits, sized by the Project's label `tier`.
# A Project without the label gets `small`; any other tier than these two is refused.
guards:
  # Otherwise a tenant could pause repair, or keep the namespace after its Project.
  pauseAndKeep: true
config:
  defaults:
    tier:
      parent: Project.cloud.kubexcloud.com
      field: metadata.labels[tier]
      value: small
  rules:
    known-tier:
      parent: Project.cloud.kubexcloud.com
      expression: object.metadata.labels.?tier.orValue('small') in ['small', 'large']
      field: metadata.labels[tier]
      message: must be small or large
  companions:
    quota:
      parent: Project.cloud.kubexcloud.com
      object:
        apiVersion: v1
        kind: ResourceQuota
        metadata: {name: quota}
        spec:
          # A Project that predates this recipe has no label, and counts as small.
          hard: >-
            ${object.metadata.labels.?tier.orValue('small') == 'large'
            ? {'pods': '200', 'requests.cpu': '64', 'requests.memory': '256Gi'}
            : {'pods': '20', 'requests.cpu': '4', 'requests.memory': '16Gi'}}
    limits:
      parent: Project.cloud.kubexcloud.com
      object:
        apiVersion: v1
        kind: LimitRange
        metadata: {name: limits}
        spec:
          limits:
            - type: Container
              defaultRequest: {cpu: 100m, memory: 128Mi}
              default:
                memory: "${object.metadata.labels.?tier.orValue('small') == 'large' ? '2Gi' : '512Mi'}"
