# Pod Security labels on each Project's namespace from the moment it exists, and the Project's
# cost centre if it has one.
guards:
  # Otherwise a tenant could pause repair, or keep the namespace after its Project.
  pauseAndKeep: true
config:
  companions:
    pod-security:
      parent: Project.cloud.kubexcloud.com
      home:
        labels:
          pod-security.kubernetes.io/enforce: baseline
          pod-security.kubernetes.io/warn: restricted
          cost-centre: ${object.metadata.labels[?'cost-centre']}
