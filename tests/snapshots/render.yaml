---
apiVersion: cloud.kubexcloud.com/v1alpha1
kind: Project
metadata:
  annotations:
    trellis.garden/created-by: tenant
  labels:
    tier: small
  name: sample
  uid: fixed
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    trellis.garden/companion: Namespace/kxc-proj-sample
    trellis.garden/definition: builtin:projectNamespace
    trellis.garden/digest: cfb03b6f-f815a189138c2eff
    trellis.garden/labels: app,project_cr,tier
    trellis.garden/parent: Project.cloud.kubexcloud.com/sample
    trellis.garden/parent-uid: fixed
  labels:
    app: kxc
    app.kubernetes.io/managed-by: trellis
    project_cr: sample
    tier: small
  name: kxc-proj-sample
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  annotations:
    trellis.garden/companion: NetworkPolicy.networking.k8s.io/kxc-proj-sample/allow-from-same-namespace-and-ingress
    trellis.garden/definition: builtin:isolationPolicy
    trellis.garden/digest: "99249e36-a00ceac3a9ca86a5"
    trellis.garden/parent: Project.cloud.kubexcloud.com/sample
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
  name: allow-from-same-namespace-and-ingress
  namespace: kxc-proj-sample
spec:
  ingress:
  - from:
    - podSelector: {}
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: kube-system
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
    - ipBlock:
        cidr: "192.0.2.0/24"
  podSelector: {}
  policyTypes:
  - Ingress
---
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata:
  annotations:
    trellis.garden/companion: CiliumNetworkPolicy.cilium.io/kxc-proj-sample/allow-from-same-namespace-and-ingress
    trellis.garden/definition: builtin:isolationPolicy
    trellis.garden/digest: "8b6a924a-0725ddeceb6bb950"
    trellis.garden/parent: Project.cloud.kubexcloud.com/sample
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
  name: allow-from-same-namespace-and-ingress
  namespace: kxc-proj-sample
specs:
- endpointSelector: {}
  ingress:
  - fromEndpoints:
    - matchLabels:
        k8s:io.kubernetes.pod.namespace: kxc-proj-sample
- endpointSelector: {}
  ingress:
  - fromEndpoints:
    - matchLabels:
        k8s:io.kubernetes.pod.namespace: kube-system
- endpointSelector: {}
  ingress:
  - fromEndpoints:
    - matchLabels:
        k8s:io.kubernetes.pod.namespace: monitoring
- endpointSelector: {}
  ingress:
  - fromCIDR:
    - "192.0.2.0/24"
- endpointSelector: {}
  ingress:
  - fromEntities:
    - ingress
---
apiVersion: v1
data:
  creator: tenant
kind: ConfigMap
metadata:
  annotations:
    trellis.garden/companion: ConfigMap/kxc-proj-sample/note
    trellis.garden/definition: note
    trellis.garden/digest: "823b1207-00434312e6aa9ac7"
    trellis.garden/parent: Project.cloud.kubexcloud.com/sample
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
  name: note
  namespace: kxc-proj-sample
---
apiVersion: core.gardener.cloud/v1beta1
kind: Project
metadata:
  annotations:
    trellis.garden/created-by: tenant
  name: dev
  uid: fixed
spec:
  createdBy:
    apiGroup: rbac.authorization.k8s.io
    kind: User
    name: tenant
  description: The development team
  members:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: tenant
    role: admin
    roles:
    - owner
  namespace: garden-dev
  owner:
    apiGroup: rbac.authorization.k8s.io
    kind: User
    name: tenant
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    namespace.gardener.cloud/created-by-project-controller: "true"
    namespace.gardener.cloud/project: fixed
    trellis.garden/annotations: namespace.gardener.cloud/created-by-project-controller,namespace.gardener.cloud/project
    trellis.garden/companion: Namespace/garden-dev
    trellis.garden/definition: builtin:projectNamespace
    trellis.garden/digest: "64470701-44d46dc246065ec5"
    trellis.garden/labels: gardener.cloud/role,project.gardener.cloud/name
    trellis.garden/parent: Project.core.gardener.cloud/dev
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
    gardener.cloud/role: project
    project.gardener.cloud/name: dev
  name: garden-dev
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  annotations:
    trellis.garden/companion: NetworkPolicy.networking.k8s.io/garden-dev/allow-from-same-namespace-and-ingress
    trellis.garden/definition: builtin:isolationPolicy
    trellis.garden/digest: "415a591d-473ebeaf7c80f47e"
    trellis.garden/parent: Project.core.gardener.cloud/dev
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
  name: allow-from-same-namespace-and-ingress
  namespace: garden-dev
spec:
  ingress:
  - from:
    - podSelector: {}
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: kube-system
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
    - ipBlock:
        cidr: "192.0.2.0/24"
  podSelector: {}
  policyTypes:
  - Ingress
---
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata:
  annotations:
    trellis.garden/companion: CiliumNetworkPolicy.cilium.io/garden-dev/allow-from-same-namespace-and-ingress
    trellis.garden/definition: builtin:isolationPolicy
    trellis.garden/digest: "2dd345c5-ed3f3536c8c4c4ea"
    trellis.garden/parent: Project.core.gardener.cloud/dev
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
  name: allow-from-same-namespace-and-ingress
  namespace: garden-dev
specs:
- endpointSelector: {}
  ingress:
  - fromEndpoints:
    - matchLabels:
        k8s:io.kubernetes.pod.namespace: garden-dev
- endpointSelector: {}
  ingress:
  - fromEndpoints:
    - matchLabels:
        k8s:io.kubernetes.pod.namespace: kube-system
- endpointSelector: {}
  ingress:
  - fromEndpoints:
    - matchLabels:
        k8s:io.kubernetes.pod.namespace: monitoring
- endpointSelector: {}
  ingress:
  - fromCIDR:
    - "192.0.2.0/24"
- endpointSelector: {}
  ingress:
  - fromEntities:
    - ingress
---
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  annotations:
    trellis.garden/created-by: tenant
  name: web
  namespace: garden-dev
  uid: fixed
spec:
  cloudProfile:
    kind: CloudProfile
    name: local
  credentialsBindingName: local
  dns:
    domain: web.dev.example.com
  kubernetes:
    kubeAPIServer:
      defaultNotReadyTolerationSeconds: 300
      defaultUnreachableTolerationSeconds: 300
      encryptionConfig:
        provider:
          type: aescbc
      eventTTL: "1h0m0s"
      logging:
        verbosity: 2
      requests:
        maxMutatingInflight: 200
        maxNonMutatingInflight: 400
    kubeControllerManager:
      nodeCIDRMaskSize: 24
      nodeMonitorGracePeriod: "40s"
    kubeProxy:
      enabled: true
      mode: IPTables
    kubeScheduler:
      profile: balanced
    kubelet:
      failSwapOn: true
      imageGCHighThresholdPercent: 50
      imageGCLowThresholdPercent: 40
      imageMaximumGCAge: "0s"
      imageMinimumGCAge: "2m0s"
      kubeReserved:
        cpu: "80m"
        memory: "1Gi"
        pid: "20k"
      serializeImagePulls: true
    version: "1.33.5"
    verticalPodAutoscaler:
      cpuHistogramDecayHalfLife: "24h0m0s"
      enabled: true
      evictAfterOOMThreshold: "10m0s"
      evictionRateBurst: 1
      evictionRateLimit: -1
      evictionTolerance: 0.5
      memoryAggregationInterval: "24h0m0s"
      memoryAggregationIntervalCount: 8
      memoryHistogramDecayHalfLife: "24h0m0s"
      recommendationLowerBoundCPUPercentile: 0.5
      recommendationLowerBoundMemoryPercentile: 0.5
      recommendationMarginFraction: 0.15
      recommendationUpperBoundCPUPercentile: 0.95
      recommendationUpperBoundMemoryPercentile: 0.95
      recommenderInterval: "1m0s"
      recommenderUpdateWorkerCount: 10
      targetCPUPercentile: 0.9
      targetMemoryPercentile: 0.9
      updaterInterval: "1m0s"
  maintenance:
    autoRotation:
      credentials:
        etcdEncryptionKey:
          rotationPeriod: "672h0m0s"
    autoUpdate:
      kubernetesVersion: true
      machineImageVersion: true
    timeWindow:
      begin: "180000+0000"
      end: "190000+0000"
  networking:
    ipFamilies:
    - IPv4
    nodes: "10.250.0.0/16"
    type: calico
  provider:
    type: local
    workers:
    - cri:
        name: containerd
      machine:
        architecture: amd64
        image:
          name: local
          version: "1.0.0"
        type: local
      maxSurge: 1
      maxUnavailable: 0
      maximum: 2
      minimum: 1
      name: main
      systemComponents:
        allow: true
      updateStrategy: AutoRollingUpdate
    workersSettings:
      sshAccess:
        enabled: true
  purpose: evaluation
  region: local
  schedulerName: default-scheduler
  systemComponents:
    coreDNS:
      autoscaling:
        mode: horizontal
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    high-availability-config.resources.gardener.cloud/failure-tolerance-type: ""
    shoot.gardener.cloud/uid: fixed
    trellis.garden/annotations: high-availability-config.resources.gardener.cloud/failure-tolerance-type,shoot.gardener.cloud/uid
    trellis.garden/companion: Namespace/shoot--dev--web
    trellis.garden/definition: builtin:shootNamespace
    trellis.garden/digest: "2782b986-fd8fd0f0aaf22ae3"
    trellis.garden/labels: backup.gardener.cloud/provider,gardener.cloud/role,high-availability-config.resources.gardener.cloud/consider,networking.shoot.gardener.cloud/provider,pod-security.kubernetes.io/enforce,seed.gardener.cloud/provider,shoot.gardener.cloud/provider
    trellis.garden/parent: Shoot.core.gardener.cloud/garden-dev/web
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
    backup.gardener.cloud/provider: aws
    gardener.cloud/role: shoot
    high-availability-config.resources.gardener.cloud/consider: "true"
    networking.shoot.gardener.cloud/provider: calico
    pod-security.kubernetes.io/enforce: privileged
    seed.gardener.cloud/provider: aws
    shoot.gardener.cloud/provider: local
  name: shoot--dev--web
---
apiVersion: v1
data:
  cluster-identity: shoot--dev--web-fixed-my-garden
  origin: shoot
immutable: true
kind: ConfigMap
metadata:
  annotations:
    trellis.garden/companion: ConfigMap/shoot--dev--web/cluster-identity
    trellis.garden/definition: builtin:clusterIdentity
    trellis.garden/digest: "23fe7188-4c761ae08ade3e36"
    trellis.garden/parent: Shoot.core.gardener.cloud/garden-dev/web
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
  name: cluster-identity
  namespace: shoot--dev--web
---
apiVersion: v1
data:
  configmap__kube-system__cluster-identity.yaml: YXBpVmVyc2lvbjogdjEKZGF0YToKICBjbHVzdGVyLWlkZW50aXR5OiBzaG9vdC0tZGV2LS13ZWItZml4ZWQtbXktZ2FyZGVuCiAgb3JpZ2luOiBzaG9vdAppbW11dGFibGU6IHRydWUKa2luZDogQ29uZmlnTWFwCm1ldGFkYXRhOgogIG5hbWU6IGNsdXN0ZXItaWRlbnRpdHkKICBuYW1lc3BhY2U6IGt1YmUtc3lzdGVtCg==
kind: Secret
metadata:
  annotations:
    trellis.garden/companion: Secret/shoot--dev--web/managedresource-shoot-core-cluster-identity
    trellis.garden/definition: builtin:identityDelivery
    trellis.garden/digest: c9570b18-80988dbaf5ad8d04
    trellis.garden/parent: Shoot.core.gardener.cloud/garden-dev/web
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
  name: managedresource-shoot-core-cluster-identity
  namespace: shoot--dev--web
type: Opaque
---
apiVersion: resources.gardener.cloud/v1alpha1
kind: ManagedResource
metadata:
  annotations:
    trellis.garden/companion: ManagedResource.resources.gardener.cloud/shoot--dev--web/shoot-core-cluster-identity
    trellis.garden/definition: builtin:identityDelivery
    trellis.garden/digest: "413029eb-16d037ee447dc6a4"
    trellis.garden/labels: origin
    trellis.garden/parent: Shoot.core.gardener.cloud/garden-dev/web
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
    origin: gardener
  name: shoot-core-cluster-identity
  namespace: shoot--dev--web
spec:
  injectLabels:
    shoot.gardener.cloud/no-cleanup: "true"
  keepObjects: false
  secretRefs:
  - name: managedresource-shoot-core-cluster-identity
---
apiVersion: v1
data:
  host: api.web.dev.example.com
  shoot: garden-dev/web
kind: ConfigMap
metadata:
  annotations:
    trellis.garden/companion: ConfigMap/trellis-system/host-527dd83b713e479e906b5dc93db9c0bcf861a8944aff4f0f3d559ebb85999612
    trellis.garden/definition: builtin:routing
    trellis.garden/digest: "4dbd1c81-f208770a709c8656"
    trellis.garden/parent: Shoot.core.gardener.cloud/garden-dev/web
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
  name: host-527dd83b713e479e906b5dc93db9c0bcf861a8944aff4f0f3d559ebb85999612
  namespace: trellis-system
---
apiVersion: v1
data:
  host: api.web.dev.internal.seed.example.com
  shoot: garden-dev/web
kind: ConfigMap
metadata:
  annotations:
    trellis.garden/companion: ConfigMap/trellis-system/host-6b02a78ab3530cf5477a3b8b40558bbab3a1a67a322cb0c08ef51caa4d5e1b8a
    trellis.garden/definition: builtin:routing
    trellis.garden/digest: "960657d6-5f64eb511c246dab"
    trellis.garden/parent: Shoot.core.gardener.cloud/garden-dev/web
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
  name: host-6b02a78ab3530cf5477a3b8b40558bbab3a1a67a322cb0c08ef51caa4d5e1b8a
  namespace: trellis-system
---
apiVersion: networking.istio.io/v1beta1
kind: Gateway
metadata:
  annotations:
    trellis.garden/companion: Gateway.networking.istio.io/shoot--dev--web/kube-apiserver
    trellis.garden/definition: builtin:routing
    trellis.garden/digest: "60902b66-d58fa2d89a1a5db5"
    trellis.garden/labels: app,role
    trellis.garden/parent: Shoot.core.gardener.cloud/garden-dev/web
    trellis.garden/parent-uid: fixed
  labels:
    app: kubernetes
    app.kubernetes.io/managed-by: trellis
    role: apiserver
  name: kube-apiserver
  namespace: shoot--dev--web
spec:
  selector:
    istio: ingressgateway
  servers:
  - hosts:
    - api.web.dev.example.com
    - api.web.dev.internal.seed.example.com
    port:
      name: tls
      number: 443
      protocol: TLS
    tls:
      mode: PASSTHROUGH
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  annotations:
    trellis.garden/companion: VirtualService.networking.istio.io/shoot--dev--web/kube-apiserver
    trellis.garden/definition: builtin:routing
    trellis.garden/digest: "2585b9ad-9bc4b27847c213b4"
    trellis.garden/labels: app,role
    trellis.garden/parent: Shoot.core.gardener.cloud/garden-dev/web
    trellis.garden/parent-uid: fixed
  labels:
    app: kubernetes
    app.kubernetes.io/managed-by: trellis
    role: apiserver
  name: kube-apiserver
  namespace: shoot--dev--web
spec:
  exportTo:
  - istio-ingress
  gateways:
  - kube-apiserver
  hosts:
  - api.web.dev.example.com
  - api.web.dev.internal.seed.example.com
  tls:
  - match:
    - port: 443
      sniHosts:
      - api.web.dev.example.com
      - api.web.dev.internal.seed.example.com
    route:
    - destination:
        host: kube-apiserver.shoot--dev--web.svc.cluster.local
        port:
          number: 443
---
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata:
  annotations:
    trellis.garden/companion: DestinationRule.networking.istio.io/shoot--dev--web/kube-apiserver
    trellis.garden/definition: builtin:routing
    trellis.garden/digest: e7c284b1-13ae852d241377cb
    trellis.garden/labels: app,role
    trellis.garden/parent: Shoot.core.gardener.cloud/garden-dev/web
    trellis.garden/parent-uid: fixed
  labels:
    app: kubernetes
    app.kubernetes.io/managed-by: trellis
    role: apiserver
  name: kube-apiserver
  namespace: shoot--dev--web
spec:
  exportTo:
  - istio-ingress
  host: kube-apiserver.shoot--dev--web.svc.cluster.local
  trafficPolicy:
    connectionPool:
      tcp:
        maxConnections: 5000
        tcpKeepalive:
          interval: "75s"
          time: "7200s"
    tls:
      mode: DISABLE
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    networking.istio.io/exportTo: istio-ingress
    trellis.garden/annotations: networking.istio.io/exportTo
    trellis.garden/companion: Service/shoot--dev--web/kube-apiserver
    trellis.garden/definition: builtin:apiServerService
    trellis.garden/digest: db2d8384-0b2aab0b2e59a4cd
    trellis.garden/labels: app,core.gardener.cloud/apiserver-exposure,role
    trellis.garden/parent: Shoot.core.gardener.cloud/garden-dev/web
    trellis.garden/parent-uid: fixed
  labels:
    app: kubernetes
    app.kubernetes.io/managed-by: trellis
    core.gardener.cloud/apiserver-exposure: gardener-managed
    role: apiserver
  name: kube-apiserver
  namespace: shoot--dev--web
spec:
  ports:
  - name: kube-apiserver
    port: 443
    protocol: TCP
    targetPort: 443
  selector:
    app: kubernetes
    role: apiserver
  type: ClusterIP
---
apiVersion: extensions.gardener.cloud/v1alpha1
kind: Infrastructure
metadata:
  annotations:
    trellis.garden/created-by: tenant
  name: web
  namespace: shoot--dev--web
  uid: fixed
spec:
  region: local
  secretRef:
    name: cloudprovider
    namespace: shoot--dev--web
  type: local
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  annotations:
    trellis.garden/companion: NetworkPolicy.networking.k8s.io/shoot--dev--web/allow-to-worker-nodes
    trellis.garden/definition: builtin:localInfrastructure
    trellis.garden/digest: "51826455-be8a5e78f169f350"
    trellis.garden/parent: Infrastructure.extensions.gardener.cloud/shoot--dev--web/web
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
  name: allow-to-worker-nodes
  namespace: shoot--dev--web
spec:
  egress:
  - to:
    - podSelector:
        matchLabels:
          app: machine
  podSelector:
    matchLabels:
      networking.gardener.cloud/to-shoot-networks: allowed
  policyTypes:
  - Egress
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    trellis.garden/companion: Service/shoot--dev--web/vpn-shoot
    trellis.garden/definition: builtin:localInfrastructure
    trellis.garden/digest: "4589abfe-7c3955f88cc19cc1"
    trellis.garden/parent: Infrastructure.extensions.gardener.cloud/shoot--dev--web/web
    trellis.garden/parent-uid: fixed
  labels:
    app.kubernetes.io/managed-by: trellis
  name: vpn-shoot
  namespace: shoot--dev--web
spec:
  ports:
  - name: vpn
    port: 4314
    protocol: TCP
    targetPort: 30123
  selector:
    app: machine
  type: ClusterIP
# waiting: Shoot garden-dev/web: SNI routing waits for the gateway's Namespace istio-ingress
# 
