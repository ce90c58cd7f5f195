apiVersion: v1
kind: List
items:
- apiVersion: core.gardener.cloud/v1beta1
  kind: Project
  metadata: {name: dev}
  spec:
    owner: &lead {kind: User, name: team-lead}
    members: [{<<: *lead, roles: [admin, "extension:a"]}]
    description: |
      Shop
---
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  name: web
  namespace: garden-dev
  annotations: {gardener.cloud/operation: reconcile;rollout-workers=a}
spec:
  cloudProfile: {name: aws}
  credentialsBindingName: aws
  region: eu-west-1
  kubernetes:
    version: 1.34.3
    kubelet: {maxPods: 0144, failSwapOn: no, evictionHard: {memoryAvailable: 5%}, kubeReserved: {cpu: 0.1}}
    clusterAutoscaler: {scanInterval: 1m}
  networking: {type: calico, nodes: 10.8.0.0/16, pods: 100.96.0.0/11}
  hibernation: {schedules: [{start: 0 20 * * 1-5, location: Europe/Rome}]}
  maintenance: {timeWindow: {begin: 220000+0100, end: 230000+0100}}
  provider:
    type: aws
    infrastructureConfig:
      apiVersion: aws.provider.extensions.gardener.cloud/v1alpha1
      kind: InfrastructureConfig
      networks:
        vpc: {cidr: 10.8.0.0/16}
        zones: [{name: eu-west-1a, workers: 10.8.0.0/20, public: 10.8.16.0/20}]
    workers:
    - {name: a, machine: {type: m5.large}, maximum: 3, maxSurge: 25%, zones: [eu-west-1a], volume: {type: gp3, size: 20Gi}}
