# Generated from src/builtin. Do not edit.
groups:
  apiServerService:
    rules: []
    seedProvider: null
    writes:
    - "/services"
  backup:
    rules: []
    seedProvider: aws
    writes:
    - "/secrets"
  cloudProviderConfig:
    rules: []
    seedProvider: null
    writes:
    - "/configmaps"
  clusterIdentity:
    rules: []
    seedProvider: null
    writes:
    - "/configmaps"
  identityDelivery:
    rules: []
    seedProvider: null
    writes:
    - "/secrets"
    - resources.gardener.cloud/managedresources
  isolationPolicy:
    rules: []
    seedProvider: null
    writes:
    - networking.k8s.io/networkpolicies
    - cilium.io/ciliumnetworkpolicies
  localInfrastructure:
    rules: []
    seedProvider: null
    writes:
    - networking.k8s.io/networkpolicies
    - "/services"
  projectNamespace:
    rules: []
    seedProvider: null
    writes:
    - "/namespaces"
  readvertiser:
    rules:
    - apiGroups:
      - ""
      resourceNames:
      - kube-apiserver
      resources:
      - services
      verbs:
      - get
    - apiGroups:
      - ""
      resourceNames:
      - aws-lb-readvertiser
      resources:
      - secrets
      verbs:
      - get
      - list
      - watch
    seedProvider: aws
    writes:
    - apps/deployments
  routing:
    rules:
    - apiGroups:
      - ""
      resourceNames:
      - kube-apiserver
      resources:
      - services
      verbs:
      - get
    seedProvider: null
    writes:
    - "/configmaps"
    - networking.istio.io/gateways
    - networking.istio.io/virtualservices
    - networking.istio.io/destinationrules
    - networking.istio.io/envoyfilters
  seedIdentity:
    rules: []
    seedProvider: null
    writes:
    - "/secrets"
    - resources.gardener.cloud/managedresources
  shootNamespace:
    rules: []
    seedProvider: null
    writes:
    - "/namespaces"
  workloads:
    rules:
    - apiGroups:
      - ""
      resourceNames:
      - cloudprovider
      resources:
      - secrets
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - ""
      resourceNames:
      - cloud-provider-config
      resources:
      - configmaps
      verbs:
      - get
      - list
      - watch
    - apiGroups:
      - apps
      resourceNames:
      - cloud-controller-manager
      - kube-controller-manager
      resources:
      - deployments
      verbs:
      - get
      - patch
    seedProvider: null
    writes: []
groupsWithoutParent:
- seedIdentity
parents:
  gardenerProjects:
    file: gardener-projects
    group: core.gardener.cloud
    groups:
    - projectNamespace
    - isolationPolicy
    kind: Project
    resource: projects
    switch:
    - projects
    - gardener
    version: v1beta1
  infrastructures:
    file: infrastructures
    group: extensions.gardener.cloud
    groups:
    - localInfrastructure
    - cloudProviderConfig
    kind: Infrastructure
    resource: infrastructures
    switch:
    - infrastructures
    - enabled
    version: v1alpha1
  kubexcloudProjects:
    file: kubexcloud-projects
    group: cloud.kubexcloud.com
    groups:
    - projectNamespace
    - isolationPolicy
    kind: Project
    resource: projects
    switch:
    - projects
    - kubexcloud
    version: v1alpha1
  shoots:
    file: shoots
    group: core.gardener.cloud
    groups:
    - shootNamespace
    - clusterIdentity
    - identityDelivery
    - apiServerService
    - routing
    - readvertiser
    - backup
    - workloads
    kind: Shoot
    resource: shoots
    switch:
    - shoots
    - enabled
    version: v1beta1
