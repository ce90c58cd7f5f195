# Generated from values.yaml. Do not edit.
affinity: {}
certificates:
  issuerRef: {}
  mode: SelfManaged
  secretName: ""
cleanup:
  hook: Auto
config: {}
configCheck:
  hook: Auto
crds:
  cloudProfiles: null
  gardenerProjects: true
  infrastructures: true
  kubexcloudProjects: true
  namespacedCloudProfiles: null
  shoots: true
flowControl:
  enabled: true
  shares: 30
guards:
  companions: true
  crdDeletion: true
  exemptGroups: []
  exemptUsers: []
  marks: true
  parentDeletion: false
  pauseAndKeep: false
  projectLabels: true
  registrations: true
hostNetwork: false
image:
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []
  repository: trellis
  tag: ""
listen:
  address: "0.0.0.0"
  metricsPort: null
  webhookPort: null
logLevel: info
monitoring:
  alerts: false
  dashboard: false
  labels: {}
  serviceMonitor: false
networkPolicy:
  apiServer: []
  enabled: false
  metrics: []
nodeSelector: {}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
replicas: 2
resources:
  limits:
    memory: "512Mi"
  requests:
    cpu: "100m"
    memory: "64Mi"
shutdownDelaySeconds: 5
tolerations: []
topologySpreadConstraints: []
webhook:
  annotations: {}
  caBundle: ""
  clientCAConfigMap: ""
  url: ""
