# A garden: no nodes, and Gardener's API server serves Projects and Shoots. Gardener makes each
# Project's namespace and each Shoot's control plane. Trellis validates, and adds your own companions.
webhook:
  # Where Trellis runs, in the runtime cluster. Choose a path of your own.
  url: https://trellis.garden.svc:443/replace-this-path

crds:
  kubexcloudProjects: false
  gardenerProjects: false
  shoots: false
  infrastructures: false

config:
  # Gardener has the last word on what is valid.
  mode: Warn
  projects:
    kubexcloud: false
  infrastructures:
    enabled: false
  shoots:
    # A control plane's namespace exists only in a seed, so your companions go to the Shoot's own.
    home: Own
  builtins:
    projectNamespace: false
    isolationPolicy: false
    shootNamespace: false
    clusterIdentity: false
    identityDelivery: false
    seedIdentity: false
    apiServerService: false
    routing: false
    readvertiser: false
    backup: false
    workloads: false
