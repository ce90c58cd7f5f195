# Generated from src/builtin. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shoots.core.gardener.cloud
spec:
  group: core.gardener.cloud
  names:
    categories:
    - trellis
    kind: Shoot
    listKind: ShootList
    plural: shoots
    shortNames:
    - sht
    singular: shoot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".spec.provider.type"
      name: Provider
      type: string
    - jsonPath: ".spec.region"
      name: Region
      type: string
    - jsonPath: ".spec.kubernetes.version"
      name: Version
      type: string
    - jsonPath: ".status.technicalID"
      name: Home
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"CompanionsReady\")].status"
      name: CompanionsReady
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A Kubernetes cluster. It gets the control-plane namespace `shoot--<project>--<name>`.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The cluster that is wanted.
            properties:
              accessRestrictions:
                description: Limits on who may operate the cluster.
                items:
                  properties:
                    name:
                      description: The name.
                      type: string
                    options:
                      additionalProperties:
                        type: string
                      description: Options of the restriction.
                      type: object
                  type: object
                type: array
              addons:
                description: Add-ons for evaluation clusters. Deprecated, and refused from Kubernetes 1.35.
                properties:
                  kubernetesDashboard:
                    description: The Kubernetes dashboard.
                    properties:
                      authenticationMode:
                        description: Only `token`.
                        type: string
                      enabled:
                        description: Turns it on.
                        type: boolean
                    type: object
                  nginxIngress:
                    description: The nginx ingress controller.
                    properties:
                      config:
                        additionalProperties:
                          type: string
                        description: Entries for nginx's ConfigMap.
                        type: object
                      enabled:
                        description: Turns it on.
                        type: boolean
                      externalTrafficPolicy:
                        description: "`Cluster` (the default) or `Local`."
                        type: string
                      loadBalancerSourceRanges:
                        description: The CIDRs that may reach the load balancer.
                        items:
                          type: string
                        type: array
                    type: object
                type: object
              cloudProfile:
                description: The profile that lists the offered versions and machines. Required.
                properties:
                  kind:
                    description: "`CloudProfile` or `NamespacedCloudProfile`."
                    type: string
                  name:
                    description: The name.
                    type: string
                type: object
              cloudProfileName:
                description: "Deprecated, and refused from Kubernetes 1.34: use `cloudProfile`."
                type: string
              controlPlane:
                description: Availability and placement of the control plane.
                properties:
                  highAvailability:
                    description: Runs the control plane with several replicas.
                    properties:
                      failureTolerance:
                        description: The kind of failure to survive.
                        properties:
                          type:
                            description: "`node` or `zone`."
                            type: string
                        type: object
                    type: object
                  zones:
                    description: "The seed's zones for the control plane: three for tolerance `zone`, otherwise one."
                    items:
                      type: string
                    type: array
                type: object
              credentialsBindingName:
                description: The binding to the provider's credentials. Required with workers.
                type: string
              dns:
                description: The cluster's domain and DNS providers.
                properties:
                  domain:
                    description: The API server is reached at `api.<domain>`. It cannot be changed once set.
                    type: string
                  providers:
                    description: The DNS providers.
                    items:
                      properties:
                        credentialsRef:
                          description: The object that holds the credentials.
                          properties:
                            apiVersion:
                              description: The API group and version.
                              type: string
                            kind:
                              description: The kind.
                              type: string
                            name:
                              description: The name.
                              type: string
                          type: object
                        domains:
                          description: "Deprecated: the domains that the provider manages."
                          properties:
                            exclude:
                              description: What is excluded.
                              items:
                                type: string
                              type: array
                            include:
                              description: What is included.
                              items:
                                type: string
                              type: array
                          type: object
                        primary:
                          description: Whether it serves the Shoot's own domain. At most one does.
                          type: boolean
                        secretName:
                          description: "Deprecated, and refused from Kubernetes 1.35: use `credentialsRef`."
                          type: string
                        type:
                          description: The provider, such as `aws-route53`, or `unmanaged`.
                          type: string
                        zones:
                          description: "Deprecated: the hosted zones that the provider manages."
                          properties:
                            exclude:
                              description: What is excluded.
                              items:
                                type: string
                              type: array
                            include:
                              description: What is included.
                              items:
                                type: string
                              type: array
                          type: object
                      type: object
                    type: array
                type: object
              exposureClassName:
                description: The ExposureClass for the API server.
                type: string
              extensions:
                description: Gardener extensions to turn on or off.
                items:
                  properties:
                    disabled:
                      description: Turns it off.
                      type: boolean
                    providerConfig:
                      description: Settings that only the responsible extension reads.
                      x-kubernetes-preserve-unknown-fields: true
                    type:
                      description: The extension's name.
                      type: string
                  type: object
                type: array
              hibernation:
                description: Whether and when the cluster sleeps.
                properties:
                  enabled:
                    description: Whether the cluster should sleep now.
                    type: boolean
                  schedules:
                    description: Times to sleep and to wake.
                    items:
                      properties:
                        end:
                          description: When to wake, as a cron expression.
                          type: string
                        location:
                          description: The time zone, such as `Europe/Berlin`.
                          type: string
                        start:
                          description: When to sleep, as a cron expression.
                          type: string
                      type: object
                    type: array
                type: object
              kubernetes:
                description: The Kubernetes version and the settings of its components.
                properties:
                  clusterAutoscaler:
                    description: The cluster autoscaler.
                    properties:
                      autoscaling:
                        description: Bounds for this component's own autoscaling.
                        properties:
                          minAllowed:
                            additionalProperties:
                              x-kubernetes-preserve-unknown-fields: true
                            description: The least `cpu` and `memory` to request.
                            type: object
                        type: object
                      emitPerNodeGroupMetrics:
                        description: Adds metrics for each pool.
                        type: boolean
                      expander:
                        description: "How the pool to grow is chosen: `least-waste`, `most-pods`, `priority`, `random` or `least- nodes`, joined by commas."
                        type: string
                      ignoreDaemonsetsUtilization:
                        description: Leaves DaemonSets out of a node's load.
                        type: boolean
                      ignoreTaints:
                        description: "Refused from Kubernetes 1.32: use `startupTaints`."
                        items:
                          type: string
                        type: array
                      initialNodeGroupBackoffDuration:
                        description: The first pause after a pool failed to grow.
                        type: string
                      maxBinpackingTime:
                        description: How long one pool's packing may be computed.
                        type: string
                      maxDrainParallelism:
                        description: How many nodes may be drained at once.
                        format: int32
                        type: integer
                      maxEmptyBulkDelete:
                        description: "Refused from Kubernetes 1.33: use `maxScaleDownParallelism`."
                        format: int32
                        type: integer
                      maxGracefulTerminationSeconds:
                        description: How long to wait for a node's pods to end.
                        format: int32
                        type: integer
                      maxNodeGroupBackoffDuration:
                        description: The longest such pause.
                        type: string
                      maxNodeProvisionTime:
                        description: How long to wait for a new node.
                        type: string
                      maxScaleDownParallelism:
                        description: How many nodes may go at once.
                        format: int32
                        type: integer
                      newPodScaleUpDelay:
                        description: How old a pod must be to cause a new node.
                        type: string
                      nodeGroupBackoffResetTimeout:
                        description: How long after the last failure the pause starts over.
                        type: string
                      scaleDownDelayAfterAdd:
                        description: The pause in scaling down after a node was added.
                        type: string
                      scaleDownDelayAfterDelete:
                        description: The pause in scaling down after a node was removed.
                        type: string
                      scaleDownDelayAfterFailure:
                        description: The pause in scaling down after it failed.
                        type: string
                      scaleDownUnneededTime:
                        description: How long a node must be unneeded before it goes.
                        type: string
                      scaleDownUtilizationThreshold:
                        description: The load, from 0 to 1, under which a node may go.
                        type: number
                      scanInterval:
                        description: How often the cluster is examined.
                        type: string
                      startupTaints:
                        description: Keys of taints that mark a node as still starting.
                        items:
                          type: string
                        type: array
                      statusTaints:
                        description: Keys of taints that only report a node's state.
                        items:
                          type: string
                        type: array
                      verbosity:
                        description: The log level.
                        format: int32
                        type: integer
                    type: object
                  etcd:
                    description: The cluster's two etcds.
                    properties:
                      events:
                        description: The etcd that holds Events.
                        properties:
                          autoscaling:
                            description: Bounds for this component's own autoscaling.
                            properties:
                              minAllowed:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                description: The least `cpu` and `memory` to request.
                                type: object
                            type: object
                        type: object
                      main:
                        description: The etcd that holds everything but Events.
                        properties:
                          autoscaling:
                            description: Bounds for this component's own autoscaling.
                            properties:
                              minAllowed:
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                                description: The least `cpu` and `memory` to request.
                                type: object
                            type: object
                        type: object
                    type: object
                  kubeAPIServer:
                    description: The API server.
                    properties:
                      admissionPlugins:
                        description: Admission plugins to turn on, turn off or configure.
                        items:
                          properties:
                            config:
                              description: The plugin's configuration.
                              x-kubernetes-preserve-unknown-fields: true
                            disabled:
                              description: Turns it off.
                              type: boolean
                            kubeconfigSecretName:
                              description: The entry of `spec.resources` with the plugin's kubeconfig.
                              type: string
                            name:
                              description: The name.
                              type: string
                          type: object
                        type: array
                      apiAudiences:
                        description: The audiences that tokens may be issued for.
                        items:
                          type: string
                        type: array
                      auditConfig:
                        description: Audit logging.
                        properties:
                          auditPolicy:
                            description: The audit policy.
                            properties:
                              configMapRef:
                                description: The ConfigMap that holds it.
                                properties:
                                  apiVersion:
                                    description: The API group and version.
                                    type: string
                                  fieldPath:
                                    description: A part of the object.
                                    type: string
                                  kind:
                                    description: The kind.
                                    type: string
                                  name:
                                    description: The name.
                                    type: string
                                  namespace:
                                    description: The namespace.
                                    type: string
                                  resourceVersion:
                                    description: The resource version.
                                    type: string
                                  uid:
                                    description: The UID.
                                    type: string
                                type: object
                            type: object
                        type: object
                      autoscaling:
                        description: Bounds for this component's own autoscaling.
                        properties:
                          minAllowed:
                            additionalProperties:
                              x-kubernetes-preserve-unknown-fields: true
                            description: The least `cpu` and `memory` to request.
                            type: object
                        type: object
                      defaultNotReadyTolerationSeconds:
                        description: How long pods stay on a node that is not ready.
                        format: int64
                        type: integer
                      defaultUnreachableTolerationSeconds:
                        description: How long pods stay on a node that is unreachable.
                        format: int64
                        type: integer
                      enableAnonymousAuthentication:
                        description: "Deprecated, and refused from Kubernetes 1.35: use `structuredAuthentication`."
                        type: boolean
                      encryptionConfig:
                        description: Encryption of resources in etcd.
                        properties:
                          provider:
                            description: The cipher.
                            properties:
                              type:
                                description: "`aescbc` (the default), `aesgcm` or `secretbox`."
                                type: string
                            type: object
                          resources:
                            description: Resources to encrypt besides Secrets, as `<plural>.<group>`.
                            items:
                              type: string
                            type: array
                        type: object
                      eventTTL:
                        description: How long Events are kept, up to 24h.
                        type: string
                      featureGates:
                        additionalProperties:
                          type: boolean
                        description: Feature gates, by name.
                        type: object
                      logging:
                        description: Log levels.
                        properties:
                          httpAccessVerbosity:
                            description: The log level of the access log.
                            format: int32
                            type: integer
                          verbosity:
                            description: The log level.
                            format: int32
                            type: integer
                        type: object
                      requests:
                        description: Limits on concurrent requests.
                        properties:
                          maxMutatingInflight:
                            description: Writes at once, up to 2500.
                            format: int32
                            type: integer
                          maxNonMutatingInflight:
                            description: Reads at once, up to 5000.
                            format: int32
                            type: integer
                        type: object
                      runtimeConfig:
                        additionalProperties:
                          type: boolean
                        description: APIs to turn on or off.
                        type: object
                      serviceAccountConfig:
                        description: Service account tokens.
                        properties:
                          acceptedIssuers:
                            description: Further issuers whose tokens are accepted.
                            items:
                              type: string
                            type: array
                          extendTokenExpiration:
                            description: Extends the life of projected tokens.
                            type: boolean
                          issuer:
                            description: The `https` URL of the tokens' issuer.
                            type: string
                          maxTokenExpiration:
                            description: The longest life of a token, from 720h to 2160h.
                            type: string
                        type: object
                      structuredAuthentication:
                        description: The authentication configuration.
                        properties:
                          configMapName:
                            description: The ConfigMap that holds it.
                            type: string
                        type: object
                      structuredAuthorization:
                        description: The authorization configuration.
                        properties:
                          configMapName:
                            description: The ConfigMap that holds it.
                            type: string
                          kubeconfigs:
                            description: The kubeconfig of each authorization webhook.
                            items:
                              properties:
                                authorizerName:
                                  description: The authorizer's name in the configuration.
                                  type: string
                                secretName:
                                  description: The Secret that holds its kubeconfig.
                                  type: string
                              type: object
                            type: array
                        type: object
                      tlsMinVersion:
                        description: "`VersionTLS12` or `VersionTLS13`."
                        type: string
                      watchCacheSizes:
                        description: The sizes of the watch caches.
                        properties:
                          default:
                            description: "Deprecated, and refused from Kubernetes 1.35: the size for all other resources."
                            format: int32
                            type: integer
                          resources:
                            description: Sizes for single resources.
                            items:
                              properties:
                                apiGroup:
                                  description: The resource's API group.
                                  type: string
                                resource:
                                  description: The resource's plural.
                                  type: string
                                size:
                                  description: The size of its cache.
                                  format: int32
                                  type: integer
                              type: object
                            type: array
                        type: object
                    type: object
                  kubeControllerManager:
                    description: The controller manager.
                    properties:
                      featureGates:
                        additionalProperties:
                          type: boolean
                        description: Feature gates, by name.
                        type: object
                      horizontalPodAutoscaler:
                        description: The horizontal pod autoscaler.
                        properties:
                          cpuInitializationPeriod:
                            description: How long after a pod's start its CPU samples may be skipped.
                            type: string
                          downscaleStabilization:
                            description: How long a lower recommendation must last.
                            type: string
                          initialReadinessDelay:
                            description: How long after a pod's start its readiness counts as initial.
                            type: string
                          syncPeriod:
                            description: How often replicas are computed.
                            type: string
                          tolerance:
                            description: The smallest change of the ratio that causes scaling.
                            type: number
                        type: object
                      nodeCIDRMaskSize:
                        description: The prefix length of each node's pod range. Defaults to fit `maxPods`, and cannot be changed.
                        format: int32
                        type: integer
                      nodeCIDRMaskSizeIPv6:
                        description: The prefix length of each node's IPv6 pod range, from 64 to 124.
                        format: int32
                        type: integer
                      nodeMonitorGracePeriod:
                        description: How long a node may be silent before it counts as unhealthy.
                        type: string
                      podEvictionTimeout:
                        description: "Refused from Kubernetes 1.33: use the API server's toleration seconds."
                        type: string
                    type: object
                  kubeProxy:
                    description: The network proxy on each node.
                    properties:
                      enabled:
                        description: Turns it on.
                        type: boolean
                      featureGates:
                        additionalProperties:
                          type: boolean
                        description: Feature gates, by name.
                        type: object
                      mode:
                        description: "`IPTables` (the default), `NFTables` or `IPVS`."
                        type: string
                    type: object
                  kubeScheduler:
                    description: The scheduler.
                    properties:
                      featureGates:
                        additionalProperties:
                          type: boolean
                        description: Feature gates, by name.
                        type: object
                      kubeMaxPDVols:
                        description: "Deprecated, and refused from Kubernetes 1.35: the most volumes on a node."
                        type: string
                      profile:
                        description: "`balanced` (the default) or `bin-packing`."
                        type: string
                    type: object
                  kubelet:
                    description: The kubelet of every pool that has no settings of its own.
                    properties:
                      containerLogMaxFiles:
                        description: Log files kept for a container, from 2.
                        format: int32
                        type: integer
                      containerLogMaxSize:
                        description: The size at which a container's log is rotated.
                        x-kubernetes-preserve-unknown-fields: true
                      cpuCFSQuota:
                        description: Enforces CPU limits.
                        type: boolean
                      cpuManagerPolicy:
                        description: "`none` or `static`."
                        type: string
                      evictionHard:
                        description: Thresholds, as quantities or percentages, at which pods are evicted at once.
                        properties:
                          imageFSAvailable:
                            description: For free space on the image file system.
                            type: string
                          imageFSInodesFree:
                            description: For free inodes on the image file system.
                            type: string
                          memoryAvailable:
                            description: For free memory.
                            type: string
                          nodeFSAvailable:
                            description: For free space on the node's file system.
                            type: string
                          nodeFSInodesFree:
                            description: For free inodes on the node's file system.
                            type: string
                        type: object
                      evictionMaxPodGracePeriod:
                        description: The most seconds that a pod gets in a soft eviction.
                        format: int32
                        type: integer
                      evictionMinimumReclaim:
                        description: How much an eviction frees at least.
                        properties:
                          imageFSAvailable:
                            description: For free space on the image file system.
                            x-kubernetes-preserve-unknown-fields: true
                          imageFSInodesFree:
                            description: For free inodes on the image file system.
                            x-kubernetes-preserve-unknown-fields: true
                          memoryAvailable:
                            description: For free memory.
                            x-kubernetes-preserve-unknown-fields: true
                          nodeFSAvailable:
                            description: For free space on the node's file system.
                            x-kubernetes-preserve-unknown-fields: true
                          nodeFSInodesFree:
                            description: For free inodes on the node's file system.
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      evictionPressureTransitionPeriod:
                        description: How long pressure must be gone before the node says so.
                        type: string
                      evictionSoft:
                        description: Thresholds at which pods are evicted after a grace period.
                        properties:
                          imageFSAvailable:
                            description: For free space on the image file system.
                            type: string
                          imageFSInodesFree:
                            description: For free inodes on the image file system.
                            type: string
                          memoryAvailable:
                            description: For free memory.
                            type: string
                          nodeFSAvailable:
                            description: For free space on the node's file system.
                            type: string
                          nodeFSInodesFree:
                            description: For free inodes on the node's file system.
                            type: string
                        type: object
                      evictionSoftGracePeriod:
                        description: How long a soft threshold may be passed.
                        properties:
                          imageFSAvailable:
                            description: For free space on the image file system.
                            type: string
                          imageFSInodesFree:
                            description: For free inodes on the image file system.
                            type: string
                          memoryAvailable:
                            description: For free memory.
                            type: string
                          nodeFSAvailable:
                            description: For free space on the node's file system.
                            type: string
                          nodeFSInodesFree:
                            description: For free inodes on the node's file system.
                            type: string
                        type: object
                      failSwapOn:
                        description: Refuses to start on a node with swap.
                        type: boolean
                      featureGates:
                        additionalProperties:
                          type: boolean
                        description: Feature gates, by name.
                        type: object
                      imageGCHighThresholdPercent:
                        description: The disk usage at which images are removed.
                        format: int32
                        type: integer
                      imageGCLowThresholdPercent:
                        description: The disk usage at which removing them stops.
                        format: int32
                        type: integer
                      imageMaximumGCAge:
                        description: How long an unused image is kept at most. `0s` means no limit.
                        type: string
                      imageMinimumGCAge:
                        description: How long an unused image is kept at least.
                        type: string
                      imagePullCredentialsVerificationPolicy:
                        description: When credentials are checked for an image that is on the node. From Kubernetes 1.35.
                        type: string
                      kubeReserved:
                        description: Resources set aside for Kubernetes's own daemons.
                        properties:
                          cpu:
                            description: Reserved CPU.
                            x-kubernetes-preserve-unknown-fields: true
                          ephemeralStorage:
                            description: Reserved disk space.
                            x-kubernetes-preserve-unknown-fields: true
                          memory:
                            description: Reserved memory.
                            x-kubernetes-preserve-unknown-fields: true
                          pid:
                            description: Reserved process IDs.
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      maxParallelImagePulls:
                        description: How many images may be pulled at once.
                        format: int32
                        type: integer
                      maxPods:
                        description: The most pods on a node.
                        format: int32
                        type: integer
                      memorySwap:
                        description: "Swap for workloads. Needs `failSwapOn: false`."
                        properties:
                          swapBehavior:
                            description: "`NoSwap` or `LimitedSwap`."
                            type: string
                        type: object
                      podPidsLimit:
                        description: The most processes in a pod, from 100.
                        format: int64
                        type: integer
                      preloadedImagesVerificationAllowlist:
                        description: Images that the policy `NeverVerifyAllowlistedImages` exempts.
                        items:
                          type: string
                        type: array
                      protectKernelDefaults:
                        description: Fails on unexpected kernel settings instead of changing them.
                        type: boolean
                      registryBurst:
                        description: Image pulls in a burst.
                        format: int32
                        type: integer
                      registryPullQPS:
                        description: Image pulls per second.
                        format: int32
                        type: integer
                      seccompDefault:
                        description: Gives every pod the runtime's seccomp profile.
                        type: boolean
                      serializeImagePulls:
                        description: Pulls one image at a time.
                        type: boolean
                      singleProcessOOMKill:
                        description: Kills one process, not the container, when memory runs out.
                        type: boolean
                      streamingConnectionIdleTimeout:
                        description: How long a stream may be idle, from 30s to 4h.
                        type: string
                    type: object
                  version:
                    description: The Kubernetes version, such as `1.34.2`. It can rise by one minor version at a time.
                    type: string
                  verticalPodAutoscaler:
                    description: The vertical pod autoscaler.
                    properties:
                      cpuHistogramDecayHalfLife:
                        description: The time in which a CPU sample loses half its weight.
                        type: string
                      enabled:
                        description: Turns it on.
                        type: boolean
                      evictAfterOOMThreshold:
                        description: A pod that runs out of memory this soon after its start is evicted.
                        type: string
                      evictionRateBurst:
                        description: Evictions in a burst.
                        format: int32
                        type: integer
                      evictionRateLimit:
                        description: Evictions per second. -1 means no limit.
                        type: number
                      evictionTolerance:
                        description: The share of replicas that may be evicted at once.
                        type: number
                      featureGates:
                        additionalProperties:
                          type: boolean
                        description: Feature gates, by name.
                        type: object
                      maxAllowed:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: The most `cpu` and `memory` that is recommended.
                        type: object
                      memoryAggregationInterval:
                        description: The interval of which the memory peak is taken.
                        type: string
                      memoryAggregationIntervalCount:
                        description: How many such intervals are kept.
                        format: int64
                        type: integer
                      memoryHistogramDecayHalfLife:
                        description: The time in which a memory sample loses half its weight.
                        type: string
                      recommendationLowerBoundCPUPercentile:
                        description: The percentile of CPU usage for the lower bound.
                        type: number
                      recommendationLowerBoundMemoryPercentile:
                        description: The percentile of memory usage for the lower bound.
                        type: number
                      recommendationMarginFraction:
                        description: The safety margin on a recommendation.
                        type: number
                      recommendationUpperBoundCPUPercentile:
                        description: The percentile of CPU usage for the upper bound.
                        type: number
                      recommendationUpperBoundMemoryPercentile:
                        description: The percentile of memory usage for the upper bound.
                        type: number
                      recommenderInterval:
                        description: How often the recommender runs.
                        type: string
                      recommenderUpdateWorkerCount:
                        description: Workers that write recommendations.
                        format: int64
                        type: integer
                      targetCPUPercentile:
                        description: The percentile of CPU usage that is recommended.
                        type: number
                      targetMemoryPercentile:
                        description: The percentile of memory usage that is recommended.
                        type: number
                      updaterInterval:
                        description: How often the updater runs.
                        type: string
                    type: object
                type: object
              maintenance:
                description: When and what Gardener may update.
                properties:
                  autoRotation:
                    description: What is rotated in the window.
                    properties:
                      credentials:
                        description: Credentials to rotate.
                        properties:
                          etcdEncryptionKey:
                            description: The key that encrypts resources in etcd.
                            properties:
                              rotationPeriod:
                                description: From 30m to 2160h, or `0s` for never. Defaults to 168h.
                                type: string
                            type: object
                          observability:
                            description: The monitoring passwords.
                            properties:
                              rotationPeriod:
                                description: From 30m to 2160h, or `0s` for never. Defaults to 168h.
                                type: string
                            type: object
                          sshKeypair:
                            description: The nodes' SSH keys.
                            properties:
                              rotationPeriod:
                                description: From 30m to 2160h, or `0s` for never. Defaults to 168h.
                                type: string
                            type: object
                        type: object
                    type: object
                  autoUpdate:
                    description: What is updated without being asked.
                    properties:
                      kubernetesVersion:
                        description: Updates the Kubernetes patch version.
                        type: boolean
                      machineImageVersion:
                        description: Updates the machine images.
                        type: boolean
                    type: object
                  confineSpecUpdateRollout:
                    description: Rolls out changes of the spec only in the window.
                    type: boolean
                  timeWindow:
                    description: The daily window, from 30m to 6h long. Defaults to an hour chosen from the Shoot's name.
                    properties:
                      begin:
                        description: The start, as `HHMMSS+HHMM`.
                        type: string
                      end:
                        description: The end, as `HHMMSS+HHMM`.
                        type: string
                    type: object
                type: object
              monitoring:
                description: Monitoring of the control plane.
                properties:
                  alerting:
                    description: Where alerts go.
                    properties:
                      emailReceivers:
                        description: Email addresses.
                        items:
                          type: string
                        type: array
                    type: object
                type: object
              networking:
                description: The network plugin and address ranges.
                properties:
                  ipFamilies:
                    description: "`IPv4` (the default), `IPv6`, or both."
                    items:
                      type: string
                    type: array
                  nodes:
                    description: The CIDR of nodes.
                    type: string
                  pods:
                    description: The CIDR of pods. It cannot be changed once set.
                    type: string
                  providerConfig:
                    description: Settings that only the responsible extension reads.
                    x-kubernetes-preserve-unknown-fields: true
                  services:
                    description: The CIDR of Services. It cannot be changed once set.
                    type: string
                  type:
                    description: The network plugin, such as `calico`. Required with workers, and cannot be changed.
                    type: string
                type: object
              provider:
                description: The infrastructure provider and the worker pools.
                properties:
                  controlPlaneConfig:
                    description: The provider's settings for the control plane.
                    x-kubernetes-preserve-unknown-fields: true
                  infrastructureConfig:
                    description: The provider's settings for networks and zones.
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    description: The provider, such as `aws` or `local`. Required, and cannot be changed.
                    type: string
                  workers:
                    description: The worker pools. Without any, the cluster is only a control plane.
                    items:
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations for the pool's nodes.
                          type: object
                        caBundle:
                          description: PEM certificates that the nodes trust.
                          type: string
                        clusterAutoscaler:
                          description: The autoscaler's settings for this pool.
                          properties:
                            maxNodeProvisionTime:
                              description: How long to wait for a new node.
                              type: string
                            scaleDownGpuUtilizationThreshold:
                              description: The GPU load, from 0 to 1, under which a node may go.
                              type: number
                            scaleDownUnneededTime:
                              description: How long a node must be unneeded before it goes.
                              type: string
                            scaleDownUnreadyTime:
                              description: How long an unready node must be unneeded before it goes.
                              type: string
                            scaleDownUtilizationThreshold:
                              description: The load, from 0 to 1, under which a node may go.
                              type: number
                          type: object
                        controlPlane:
                          description: Makes this pool run the control plane of a self-hosted Shoot.
                          properties:
                            backup:
                              description: Where etcd is backed up.
                              properties:
                                credentialsRef:
                                  description: The object that holds the credentials.
                                  properties:
                                    apiVersion:
                                      description: The API group and version.
                                      type: string
                                    fieldPath:
                                      description: A part of the object.
                                      type: string
                                    kind:
                                      description: The kind.
                                      type: string
                                    name:
                                      description: The name.
                                      type: string
                                    namespace:
                                      description: The namespace.
                                      type: string
                                    resourceVersion:
                                      description: The resource version.
                                      type: string
                                    uid:
                                      description: The UID.
                                      type: string
                                  type: object
                                provider:
                                  description: The storage provider.
                                  type: string
                                providerConfig:
                                  description: Settings that only the responsible extension reads.
                                  x-kubernetes-preserve-unknown-fields: true
                                region:
                                  description: The storage region.
                                  type: string
                              type: object
                            exposure:
                              description: How the API server is reached.
                              properties:
                                dns:
                                  description: Exposure through DNS.
                                  type: object
                                extension:
                                  description: Exposure by an extension.
                                  properties:
                                    providerConfig:
                                      description: Settings that only the responsible extension reads.
                                      x-kubernetes-preserve-unknown-fields: true
                                    type:
                                      description: The extension's name.
                                      type: string
                                  type: object
                              type: object
                          type: object
                        cri:
                          description: The container runtime interface.
                          properties:
                            containerRuntimes:
                              description: Further runtimes, such as gVisor.
                              items:
                                properties:
                                  providerConfig:
                                    description: Settings that only the responsible extension reads.
                                    x-kubernetes-preserve-unknown-fields: true
                                  type:
                                    description: The runtime's name.
                                    type: string
                                type: object
                              type: array
                            name:
                              description: Only `containerd`.
                              type: string
                          type: object
                        dataVolumes:
                          description: Further disks.
                          items:
                            properties:
                              encrypted:
                                description: Encrypts the disk.
                                type: boolean
                              name:
                                description: The name.
                                type: string
                              size:
                                description: The size in `Gi`, such as `50Gi`.
                                type: string
                              type:
                                description: The provider's disk type.
                                type: string
                            type: object
                          type: array
                        kubeletDataVolumeName:
                          description: The data volume that holds the kubelet's state.
                          type: string
                        kubernetes:
                          description: The pool's own version and kubelet.
                          properties:
                            kubelet:
                              description: Replaces the Shoot's kubelet settings; the two are not merged.
                              properties:
                                containerLogMaxFiles:
                                  description: Log files kept for a container, from 2.
                                  format: int32
                                  type: integer
                                containerLogMaxSize:
                                  description: The size at which a container's log is rotated.
                                  x-kubernetes-preserve-unknown-fields: true
                                cpuCFSQuota:
                                  description: Enforces CPU limits.
                                  type: boolean
                                cpuManagerPolicy:
                                  description: "`none` or `static`."
                                  type: string
                                evictionHard:
                                  description: Thresholds, as quantities or percentages, at which pods are evicted at once.
                                  properties:
                                    imageFSAvailable:
                                      description: For free space on the image file system.
                                      type: string
                                    imageFSInodesFree:
                                      description: For free inodes on the image file system.
                                      type: string
                                    memoryAvailable:
                                      description: For free memory.
                                      type: string
                                    nodeFSAvailable:
                                      description: For free space on the node's file system.
                                      type: string
                                    nodeFSInodesFree:
                                      description: For free inodes on the node's file system.
                                      type: string
                                  type: object
                                evictionMaxPodGracePeriod:
                                  description: The most seconds that a pod gets in a soft eviction.
                                  format: int32
                                  type: integer
                                evictionMinimumReclaim:
                                  description: How much an eviction frees at least.
                                  properties:
                                    imageFSAvailable:
                                      description: For free space on the image file system.
                                      x-kubernetes-preserve-unknown-fields: true
                                    imageFSInodesFree:
                                      description: For free inodes on the image file system.
                                      x-kubernetes-preserve-unknown-fields: true
                                    memoryAvailable:
                                      description: For free memory.
                                      x-kubernetes-preserve-unknown-fields: true
                                    nodeFSAvailable:
                                      description: For free space on the node's file system.
                                      x-kubernetes-preserve-unknown-fields: true
                                    nodeFSInodesFree:
                                      description: For free inodes on the node's file system.
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                evictionPressureTransitionPeriod:
                                  description: How long pressure must be gone before the node says so.
                                  type: string
                                evictionSoft:
                                  description: Thresholds at which pods are evicted after a grace period.
                                  properties:
                                    imageFSAvailable:
                                      description: For free space on the image file system.
                                      type: string
                                    imageFSInodesFree:
                                      description: For free inodes on the image file system.
                                      type: string
                                    memoryAvailable:
                                      description: For free memory.
                                      type: string
                                    nodeFSAvailable:
                                      description: For free space on the node's file system.
                                      type: string
                                    nodeFSInodesFree:
                                      description: For free inodes on the node's file system.
                                      type: string
                                  type: object
                                evictionSoftGracePeriod:
                                  description: How long a soft threshold may be passed.
                                  properties:
                                    imageFSAvailable:
                                      description: For free space on the image file system.
                                      type: string
                                    imageFSInodesFree:
                                      description: For free inodes on the image file system.
                                      type: string
                                    memoryAvailable:
                                      description: For free memory.
                                      type: string
                                    nodeFSAvailable:
                                      description: For free space on the node's file system.
                                      type: string
                                    nodeFSInodesFree:
                                      description: For free inodes on the node's file system.
                                      type: string
                                  type: object
                                failSwapOn:
                                  description: Refuses to start on a node with swap.
                                  type: boolean
                                featureGates:
                                  additionalProperties:
                                    type: boolean
                                  description: Feature gates, by name.
                                  type: object
                                imageGCHighThresholdPercent:
                                  description: The disk usage at which images are removed.
                                  format: int32
                                  type: integer
                                imageGCLowThresholdPercent:
                                  description: The disk usage at which removing them stops.
                                  format: int32
                                  type: integer
                                imageMaximumGCAge:
                                  description: How long an unused image is kept at most. `0s` means no limit.
                                  type: string
                                imageMinimumGCAge:
                                  description: How long an unused image is kept at least.
                                  type: string
                                imagePullCredentialsVerificationPolicy:
                                  description: When credentials are checked for an image that is on the node. From Kubernetes 1.35.
                                  type: string
                                kubeReserved:
                                  description: Resources set aside for Kubernetes's own daemons.
                                  properties:
                                    cpu:
                                      description: Reserved CPU.
                                      x-kubernetes-preserve-unknown-fields: true
                                    ephemeralStorage:
                                      description: Reserved disk space.
                                      x-kubernetes-preserve-unknown-fields: true
                                    memory:
                                      description: Reserved memory.
                                      x-kubernetes-preserve-unknown-fields: true
                                    pid:
                                      description: Reserved process IDs.
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                maxParallelImagePulls:
                                  description: How many images may be pulled at once.
                                  format: int32
                                  type: integer
                                maxPods:
                                  description: The most pods on a node.
                                  format: int32
                                  type: integer
                                memorySwap:
                                  description: "Swap for workloads. Needs `failSwapOn: false`."
                                  properties:
                                    swapBehavior:
                                      description: "`NoSwap` or `LimitedSwap`."
                                      type: string
                                  type: object
                                podPidsLimit:
                                  description: The most processes in a pod, from 100.
                                  format: int64
                                  type: integer
                                preloadedImagesVerificationAllowlist:
                                  description: Images that the policy `NeverVerifyAllowlistedImages` exempts.
                                  items:
                                    type: string
                                  type: array
                                protectKernelDefaults:
                                  description: Fails on unexpected kernel settings instead of changing them.
                                  type: boolean
                                registryBurst:
                                  description: Image pulls in a burst.
                                  format: int32
                                  type: integer
                                registryPullQPS:
                                  description: Image pulls per second.
                                  format: int32
                                  type: integer
                                seccompDefault:
                                  description: Gives every pod the runtime's seccomp profile.
                                  type: boolean
                                serializeImagePulls:
                                  description: Pulls one image at a time.
                                  type: boolean
                                singleProcessOOMKill:
                                  description: Kills one process, not the container, when memory runs out.
                                  type: boolean
                                streamingConnectionIdleTimeout:
                                  description: How long a stream may be idle, from 30s to 4h.
                                  type: string
                              type: object
                            version:
                              description: At most the Shoot's version, and at most three minor versions below it.
                              type: string
                          type: object
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels for the pool's nodes.
                          type: object
                        machine:
                          description: The machine type and image.
                          properties:
                            architecture:
                              description: "`amd64` or `arm64`."
                              type: string
                            image:
                              description: The operating system.
                              properties:
                                name:
                                  description: The name.
                                  type: string
                                providerConfig:
                                  description: Settings that only the responsible extension reads.
                                  x-kubernetes-preserve-unknown-fields: true
                                version:
                                  description: The image's version.
                                  type: string
                              type: object
                            type:
                              description: The provider's machine type. Required.
                              type: string
                          type: object
                        machineControllerManager:
                          description: Timeouts and limits for the pool's machines.
                          properties:
                            autoPreserveFailedMachineMax:
                              description: How many failed machines are kept for inspection.
                              format: int32
                              type: integer
                            disableHealthTimeout:
                              description: Never replaces an unhealthy machine. Only for in-place pools.
                              type: boolean
                            inPlaceUpdateTimeout:
                              description: How long an in-place update may take.
                              type: string
                            machineCreationTimeout:
                              description: How long a machine may take to join.
                              type: string
                            machineDrainTimeout:
                              description: How long a machine may take to drain.
                              type: string
                            machineHealthTimeout:
                              description: How long a machine may be unhealthy before it is replaced.
                              type: string
                            machinePreserveTimeout:
                              description: How long a preserved machine is kept.
                              type: string
                            maxEvictRetries:
                              description: Attempts to evict a pod before it is deleted.
                              format: int32
                              type: integer
                            nodeConditions:
                              description: Conditions that make a machine unhealthy.
                              items:
                                type: string
                              type: array
                          type: object
                        maxSurge:
                          description: "Extra nodes during an update: a number or a percentage."
                          x-kubernetes-int-or-string: true
                        maxUnavailable:
                          description: "Missing nodes during an update: a number or a percentage."
                          x-kubernetes-int-or-string: true
                        maximum:
                          description: The most nodes.
                          format: int32
                          type: integer
                        minimum:
                          description: The fewest nodes.
                          format: int32
                          type: integer
                        name:
                          description: The pool's name, of at most 15 characters.
                          type: string
                        priority:
                          description: The pool's rank for the `priority` expander.
                          format: int32
                          type: integer
                        providerConfig:
                          description: Settings that only the responsible extension reads.
                          x-kubernetes-preserve-unknown-fields: true
                        sysctls:
                          additionalProperties:
                            type: string
                          description: Kernel settings.
                          type: object
                        systemComponents:
                          description: Whether system components may run here. At least one pool must allow it.
                          properties:
                            allow:
                              description: Allows system components.
                              type: boolean
                          type: object
                        taints:
                          description: Taints for the pool's nodes.
                          items:
                            properties:
                              effect:
                                description: "`NoSchedule`, `PreferNoSchedule` or `NoExecute`."
                                type: string
                              key:
                                description: The key.
                                type: string
                              timeAdded:
                                description: When the taint was added.
                                type: string
                              value:
                                description: The value.
                                type: string
                            type: object
                          type: array
                        updateStrategy:
                          description: "`AutoRollingUpdate` (the default), `AutoInPlaceUpdate` or `ManualInPlaceUpdate`."
                          type: string
                        volume:
                          description: The root disk.
                          properties:
                            encrypted:
                              description: Encrypts the disk.
                              type: boolean
                            name:
                              description: The name.
                              type: string
                            size:
                              description: The size in `Gi`, such as `50Gi`.
                              type: string
                            type:
                              description: The provider's disk type.
                              type: string
                          type: object
                        zones:
                          description: The zones that the pool is spread over.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                  workersSettings:
                    description: Settings for all pools.
                    properties:
                      sshAccess:
                        description: SSH access to the nodes.
                        properties:
                          enabled:
                            description: Turns it on.
                            type: boolean
                        type: object
                    type: object
                type: object
              purpose:
                description: "`evaluation` (the default), `testing`, `development` or `production`; in `garden` also `infrastructure`."
                type: string
              region:
                description: The provider's region. Required, and cannot be changed.
                type: string
              resources:
                description: Secrets and other objects that extensions refer to by name.
                items:
                  properties:
                    name:
                      description: The name that extensions use.
                      type: string
                    resourceRef:
                      description: The object, in the same namespace.
                      properties:
                        apiVersion:
                          description: The API group and version.
                          type: string
                        kind:
                          description: The kind.
                          type: string
                        name:
                          description: The name.
                          type: string
                      type: object
                  type: object
                type: array
              schedulerName:
                description: The scheduler that picks the seed. Defaults to `default-scheduler` and cannot be changed.
                type: string
              secretBindingName:
                description: "Deprecated, and refused from Kubernetes 1.34: use `credentialsBindingName`."
                type: string
              seedName:
                description: The seed that runs the control plane.
                type: string
              seedSelector:
                description: Limits the seeds that may be chosen.
                properties:
                  matchExpressions:
                    description: Conditions on labels that must all hold.
                    items:
                      properties:
                        key:
                          description: The key.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`."
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all match.
                    type: object
                  providerTypes:
                    description: The providers that the seed may run on.
                    items:
                      type: string
                    type: array
                type: object
              systemComponents:
                description: Settings of the components in `kube-system`.
                properties:
                  coreDNS:
                    description: The cluster's DNS server.
                    properties:
                      autoscaling:
                        description: How CoreDNS is scaled.
                        properties:
                          mode:
                            description: "`horizontal` (the default) or `cluster-proportional`."
                            type: string
                        type: object
                      rewriting:
                        description: Shortens lookups along the search path.
                        properties:
                          commonSuffixes:
                            description: Domain suffixes that are taken to be complete.
                            items:
                              type: string
                            type: array
                        type: object
                    type: object
                  nodeLocalDNS:
                    description: A DNS cache on each node.
                    properties:
                      disableForwardToUpstreamDNS:
                        description: Sends all queries through CoreDNS.
                        type: boolean
                      enabled:
                        description: Turns it on.
                        type: boolean
                      forceTCPToClusterDNS:
                        description: Uses TCP towards CoreDNS.
                        type: boolean
                      forceTCPToUpstreamDNS:
                        description: Uses TCP towards outside servers.
                        type: boolean
                    type: object
                type: object
              tolerations:
                description: The seed taints that this Shoot tolerates.
                items:
                  properties:
                    key:
                      description: The key.
                      type: string
                    value:
                      description: The value.
                      type: string
                  type: object
                type: array
            type: object
          status:
            description: What controllers report.
            properties:
              clusterIdentity:
                description: The cluster's identity. It never changes.
                type: string
              conditions:
                description: "`CompanionsReady` is Trellis's: it is `True` when all companions exist as derived."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    lastUpdateTime:
                      description: When the condition was last written.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    observedGeneration:
                      description: The generation that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              constraints:
                description: What may be done with the cluster at present. A Gardener writes them.
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    lastUpdateTime:
                      description: When the condition was last written.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    observedGeneration:
                      description: The generation that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              credentials:
                description: Rotation and encryption. A Gardener writes it.
                properties:
                  encryptionAtRest:
                    description: What is encrypted in etcd now.
                    properties:
                      provider:
                        description: The cipher.
                        properties:
                          type:
                            description: The cipher's name.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      resources:
                        description: The encrypted resources besides Secrets.
                        items:
                          type: string
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  rotation:
                    description: The state of each rotation.
                    properties:
                      certificateAuthorities:
                        description: Of the certificate authorities.
                        properties:
                          phase:
                            description: Such as `Preparing`, `Prepared`, `Completing` or `Completed`.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      etcdEncryptionKey:
                        description: Of the key that encrypts resources in etcd.
                        properties:
                          phase:
                            description: Such as `Preparing`, `Prepared`, `Completing` or `Completed`.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      serviceAccountKey:
                        description: Of the key that signs service account tokens.
                        properties:
                          phase:
                            description: Such as `Preparing`, `Prepared`, `Completing` or `Completed`.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              hibernated:
                description: Whether the cluster sleeps. A Gardener writes it.
                type: boolean
              inPlaceUpdates:
                description: In-place updates. A Gardener writes it.
                properties:
                  pendingWorkerUpdates:
                    description: The pools that wait for an update.
                    properties:
                      autoInPlaceUpdate:
                        description: Those that are updated without being asked.
                        items:
                          type: string
                        type: array
                      manualInPlaceUpdate:
                        description: Those that wait to be told.
                        items:
                          type: string
                        type: array
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              lastErrors:
                description: The latest errors. A Gardener writes them.
                items:
                  properties:
                    codes:
                      description: Gardener's error codes.
                      items:
                        type: string
                      type: array
                    description:
                      description: What went wrong, for people.
                      type: string
                    lastUpdateTime:
                      description: When this was last written.
                      type: string
                    taskID:
                      description: The task that failed.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              lastOperation:
                description: The latest operation. A Gardener writes it.
                properties:
                  description:
                    description: What happened, for people.
                    type: string
                  lastUpdateTime:
                    description: When this was last written.
                    type: string
                  progress:
                    description: In percent.
                    format: int32
                    type: integer
                  state:
                    description: Such as `Processing`, `Succeeded` or `Error`.
                    type: string
                  type:
                    description: "`Create`, `Reconcile`, `Delete`, `Migrate` or `Restore`."
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              technicalID:
                description: The name of the control-plane namespace.
                type: string
              uid:
                description: The UID that the Shoot had when it was first stored.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
    subresources:
      status: {}
