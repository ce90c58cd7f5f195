# Trellis only reads this kind, so the schema keeps whatever Gardener's own has.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cloudprofiles.core.gardener.cloud
spec:
  group: core.gardener.cloud
  scope: Cluster
  names:
    kind: CloudProfile
    listKind: CloudProfileList
    plural: cloudprofiles
    singular: cloudprofile
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Type, type: string, jsonPath: .spec.type}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: What a provider offers to Shoots, such as versions, images, machine types and regions.
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
