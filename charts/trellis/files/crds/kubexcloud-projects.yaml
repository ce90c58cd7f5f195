# Generated from src/builtin. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: projects.cloud.kubexcloud.com
spec:
  group: cloud.kubexcloud.com
  names:
    categories:
    - trellis
    kind: Project
    listKind: ProjectList
    plural: projects
    shortNames:
    - kxcproj
    singular: project
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"CompanionsReady\")].status"
      name: CompanionsReady
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A tenant. It gets the isolated namespace `kxc-proj-<name>`.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: "It has no fields: the name says everything."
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
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
    subresources:
      status: {}
