# Trellis's configuration file. Permissions and registrations follow what it enables, and a change
# rolls the pods.
config: {}

# The parents' CRDs. Switch one off where someone else serves that API. An uninstall keeps them.
crds:
  # `projects.cloud.kubexcloud.com`
  kubexcloudProjects: true
  # `projects.core.gardener.cloud`
  gardenerProjects: true
  # `shoots.core.gardener.cloud`
  shoots: true
  # `infrastructures.extensions.gardener.cloud`
  infrastructures: true

webhook:
  # `https://HOST:PORT[/SECRET]` of a Trellis that runs elsewhere. The chart then makes no pods.
  url: ""
  # The CAs that the API server trusts for Trellis, in PEM. Only for certificates of your own.
  caBundle: ""
