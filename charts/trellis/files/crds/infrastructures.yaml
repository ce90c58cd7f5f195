# Generated from src/builtin. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: infrastructures.extensions.gardener.cloud
spec:
  group: extensions.gardener.cloud
  names:
    categories:
    - trellis
    kind: Infrastructure
    listKind: InfrastructureList
    plural: infrastructures
    shortNames:
    - infra
    singular: infrastructure
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".spec.type"
      name: Type
      type: string
    - jsonPath: ".spec.region"
      name: Region
      type: string
    - jsonPath: ".status.lastOperation.state"
      name: Status
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"CompanionsReady\")].status"
      name: CompanionsReady
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The networks and other resources that a Shoot needs from its provider.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What the provider is to set up.
            properties:
              class:
                description: The class of extension that is responsible.
                type: string
              providerConfig:
                description: Settings that only the provider reads.
                x-kubernetes-preserve-unknown-fields: true
              region:
                description: The provider's region. Required, and cannot be changed.
                type: string
              secretRef:
                description: The Secret with the provider's credentials. Required.
                properties:
                  name:
                    description: The Secret's name.
                    type: string
                  namespace:
                    description: The Secret's namespace.
                    type: string
                type: object
              sshPublicKey:
                description: The public SSH key for the nodes, in base64.
                type: string
              type:
                description: The provider. `local` and `aws` have companions. Required, and cannot be changed.
                type: string
            type: object
          status:
            description: What controllers report.
            properties:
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
              egressCIDRs:
                description: The CIDRs that outgoing traffic comes from.
                items:
                  type: string
                type: array
              lastError:
                description: Why the latest operation failed.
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
              lastOperation:
                description: The latest operation and how far it got.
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
              networking:
                description: The address ranges in use.
                properties:
                  nodes:
                    description: The CIDRs of nodes.
                    items:
                      type: string
                    type: array
                  pods:
                    description: The CIDRs of pods.
                    items:
                      type: string
                    type: array
                  services:
                    description: The CIDRs of Services.
                    items:
                      type: string
                    type: array
                type: object
              nodesCIDR:
                description: The CIDR of the nodes.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              providerStatus:
                description: What the provider set up, such as a VPC and its subnets.
                x-kubernetes-preserve-unknown-fields: true
              resources:
                description: Objects that `state` refers to.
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
              state:
                description: What the provider needs to restore it elsewhere.
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
    subresources:
      status: {}
