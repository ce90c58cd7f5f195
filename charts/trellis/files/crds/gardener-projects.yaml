# Generated from src/builtin. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: projects.core.gardener.cloud
spec:
  group: core.gardener.cloud
  names:
    categories:
    - trellis
    kind: Project
    listKind: ProjectList
    plural: projects
    shortNames:
    - gproj
    singular: project
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".spec.namespace"
      name: Namespace
      type: string
    - jsonPath: ".spec.owner.name"
      name: Owner
      type: string
    - jsonPath: ".status.phase"
      name: Phase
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
        description: A team. It gets an isolated namespace for its Shoots.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The namespace, and who works in it.
            properties:
              createdBy:
                description: Who created the Project. It cannot be changed.
                properties:
                  apiGroup:
                    description: "`rbac.authorization.k8s.io`, or empty for a ServiceAccount."
                    type: string
                  kind:
                    description: "`User`, `Group` or `ServiceAccount`."
                    type: string
                  name:
                    description: The name of the user, group or account.
                    type: string
                  namespace:
                    description: The namespace of a ServiceAccount.
                    type: string
                type: object
              description:
                description: What the Project is about.
                type: string
              dualApprovalForDeletion:
                description: Resources whose deletion a second person must confirm.
                items:
                  properties:
                    includeServiceAccounts:
                      description: Whether service accounts need the second approval too.
                      type: boolean
                    resource:
                      description: Only `shoots`.
                      type: string
                    selector:
                      description: Which of them, by label.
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
                      type: object
                  type: object
                type: array
              members:
                description: The people and accounts that work in the Project.
                items:
                  properties:
                    apiGroup:
                      description: "`rbac.authorization.k8s.io`, or empty for a ServiceAccount."
                      type: string
                    kind:
                      description: "`User`, `Group` or `ServiceAccount`."
                      type: string
                    name:
                      description: The name of the user, group or account.
                      type: string
                    namespace:
                      description: The namespace of a ServiceAccount.
                      type: string
                    role:
                      description: "`owner`, `admin`, `viewer`, `uam`, `serviceaccountmanager` or `extension:<name>`. Defaults to `viewer`."
                      type: string
                    roles:
                      description: Further roles.
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              namespace:
                description: "The Project's namespace: `garden`, or a name that starts with `garden-`. Defaults to `garden-<name>` and cannot be changed."
                type: string
              owner:
                description: Who owns the Project. It can be replaced but not removed.
                properties:
                  apiGroup:
                    description: "`rbac.authorization.k8s.io`, or empty for a ServiceAccount."
                    type: string
                  kind:
                    description: "`User`, `Group` or `ServiceAccount`."
                    type: string
                  name:
                    description: The name of the user, group or account.
                    type: string
                  namespace:
                    description: The namespace of a ServiceAccount.
                    type: string
                type: object
              purpose:
                description: What the Project is used for.
                type: string
              tolerations:
                description: The seed taints that the Project's Shoots tolerate.
                properties:
                  defaults:
                    description: Tolerations for Shoots that give none. The whitelist must cover them.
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
                  whitelist:
                    description: Tolerations that Shoots may use.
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
              phase:
                description: "`Pending`, `Ready`, `Failed` or `Terminating`."
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
    subresources:
      status: {}
