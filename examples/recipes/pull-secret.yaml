# Every namespace gets a copy of the Secret platform/registry, and its default account pulls images with that copy.
# When the source is rotated, the copies follow.
guards:
  # Otherwise a tenant could pause repair, or keep an object after its parent.
  pauseAndKeep: true
config:
  companions:
    pull-secret:
      parent: Namespace
      copy: {apiVersion: v1, kind: Secret, namespace: platform, name: registry}
    default-account:
      parent: Namespace
      # Tenants may attach pull secrets of their own.
      shared: true
      object:
        apiVersion: v1
        kind: ServiceAccount
        metadata: {name: default}
        imagePullSecrets: [{name: registry}]
