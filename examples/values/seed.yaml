# A seed: it serves no Projects or Shoots, and gardenlet installs the Infrastructure CRD and makes
# the control planes. Trellis validates Infrastructures, and is the controller of those of type `local`.
crds:
  kubexcloudProjects: false
  gardenerProjects: false
  shoots: false
  infrastructures: false

config:
  projects:
    kubexcloud: false
    gardener: false
  shoots:
    enabled: false
  builtins:
    # gardenlet writes the seed's identity.
    seedIdentity: false
    # The AWS provider extension writes this ConfigMap.
    cloudProviderConfig: false

guards:
  # Gardener protects its own CRDs.
  crdDeletion: false
