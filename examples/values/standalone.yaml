# One cluster with no Gardener. Trellis serves all four kinds and owns every companion.
config:
  projects:
    alsoAllow: [monitoring]
  builtins:
    # Both need Gardener's resource manager. Off, Trellis can write no Secret outside its namespace.
    identityDelivery: false
    seedIdentity: false

guards:
  parentDeletion: true
