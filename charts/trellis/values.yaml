# Trellis's configuration file. Permissions, registrations and guards follow what it enables, and a
# change rolls the pods.
config: {}

# The CRDs of the kinds that `config` enables. Switch one off where someone else serves that API. An uninstall
# keeps them.
crds:
  # Install `projects.cloud.kubexcloud.com`.
  kubexcloudProjects: true
  # Install `projects.core.gardener.cloud`.
  gardenerProjects: true
  # Install `shoots.core.gardener.cloud`.
  shoots: true
  # Install `infrastructures.extensions.gardener.cloud`.
  infrastructures: true
  # Install `cloudprofiles.core.gardener.cloud`. `null` means the same as `shoots`.
  cloudProfiles: null
  # Install `namespacedcloudprofiles.core.gardener.cloud`. `null` means the same as `shoots`.
  namespacedCloudProfiles: null

# No image is published yet: build and push your own.
image:
  # The image's name, with its registry.
  repository: trellis
  # Empty means the chart's `appVersion`.
  tag: ""
  # `sha256:…`, to pin the image.
  digest: ""
  # `Always`, `IfNotPresent` or `Never`.
  pullPolicy: IfNotPresent
  # Names of Secrets with the registry's credentials.
  pullSecrets: []

# The two registrations.
webhook:
  # `https://HOST:PORT[/SECRET]` of a Trellis that runs elsewhere. The chart then makes no pods or hooks.
  url: ""
  # The CAs that the API server trusts for Trellis, in PEM. Only with certificates of your own.
  caBundle: ""
  # Annotations on both registrations, such as those of a CA injector.
  annotations: {}
  # A ConfigMap whose key `ca.crt` holds CAs. Callers then need a client certificate from one of them.
  clientCAConfigMap: ""

# The serving certificate.
certificates:
  # `SelfManaged`, `CertManager` or `ExistingSecret`.
  mode: SelfManaged
  # With `ExistingSecret`: a Secret with `tls.crt` and `tls.key` for `trellis.<namespace>.svc`.
  secretName: ""
  # With `CertManager`: an issuer that fills `ca.crt`. Empty means a CA that the chart sets up.
  issuerRef: {}

# ValidatingAdmissionPolicies, which hold while Trellis is down.
guards:
  # Tenants cannot delete a companion, or change what Trellis set on it.
  companions: true
  # Tenants cannot set or change Trellis's marks.
  marks: true
  # Tenants cannot give a Namespace the labels that let a Project or Shoot adopt it.
  projectLabels: true
  # Deleting a parent's CRD needs the annotation `confirmation.gardener.cloud/deletion=true`.
  crdDeletion: true
  # Deleting a parent that has homes, or one of its homes, needs that annotation too.
  parentDeletion: false
  # Only trusted users can pause a parent, or have its companions kept. Turn it on if tenants may edit parents.
  pauseAndKeep: false
  # Trellis can change nothing in its own registrations but the CA bundle and the path.
  registrations: true
  # Users who pass every guard but `crdDeletion`. An account is `system:serviceaccount:NAMESPACE:NAME`.
  exemptUsers: []
  # Groups that pass every guard but `crdDeletion`.
  exemptGroups: []

# What happens before `helm install` and `helm upgrade`.
configCheck:
  # Run `trellis check` on `config` as a hook, so that a mistake fails the command and changes nothing. `Auto` does
  # that if `config` is set and Helm sees nodes, so not in `helm template`. `Always` and `Never` do as they say.
  hook: Auto

# What happens before `helm uninstall`.
cleanup:
  # Run `trellis cleanup` as a pre-delete hook. `Auto` leaves it out of `helm template`, since
  # `kubectl apply` would run it at once. `Always` and `Never` do as they say.
  hook: Auto

# Every replica admits, and one reconciles. With more than one, the chart adds a disruption budget.
replicas: 2

# Requests and limits of the container. There is no CPU limit: throttling would delay every create.
resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 512Mi}}

# Use the node's network, where the API server cannot reach pods. Needs the privileged Pod Security level.
hostNetwork: false

# Where the pods listen.
listen:
  # `::` in an IPv6 cluster.
  address: 0.0.0.0
  # The port for reviews. `null` means 10250, or 10280 with `hostNetwork`, where the kubelet has 10250.
  webhookPort: null
  # The port for probes and metrics. `null` means 8080, or 10281 with `hostNetwork`.
  metricsPort: null

# Seconds that a stopping pod goes on serving, while the Service stops sending it calls.
shutdownDelaySeconds: 5

# A `RUST_LOG` filter, such as `info,trellis=debug`.
logLevel: info

# An existing PriorityClass. Empty means the chart's own, `trellis`.
priorityClassName: ""

# The pods' node selector.
nodeSelector: {}

# The pods' tolerations.
tolerations: []

# The pods' affinity.
affinity: {}

# Empty means over nodes and zones, as far as there are any.
topologySpreadConstraints: []

# More labels on the server's pods.
podLabels: {}

# More annotations on the server's pods.
podAnnotations: {}

# API Priority and Fairness.
flowControl:
  # Give Trellis's calls a priority level of their own, so that they never queue behind the requests
  # that wait for them.
  enabled: true
  # That level's share of the API server's concurrency.
  shares: 30

# Limits who can reach the pods. It has no effect with `hostNetwork`.
networkPolicy:
  # Make the NetworkPolicy.
  enabled: false
  # The peers that the API server's calls come from, such as `[{ipBlock: {cidr: 10.0.0.0/28}}]`.
  apiServer: []
  # The peers that may scrape metrics. Empty means all.
  metrics: []

# For the Prometheus Operator and Grafana.
monitoring:
  # Make a ServiceMonitor.
  serviceMonitor: false
  # Make a PrometheusRule with the alerts.
  alerts: false
  # Make a ConfigMap with the dashboard, labelled for Grafana's sidecar.
  dashboard: false
  # More labels on these three, for your Prometheus's selectors.
  labels: {}
