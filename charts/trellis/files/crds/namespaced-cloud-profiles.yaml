# Trellis only reads this kind, so the schema keeps whatever Gardener's own has.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: namespacedcloudprofiles.core.gardener.cloud
spec:
  group: core.gardener.cloud
  scope: Namespaced
  names:
    kind: NamespacedCloudProfile
    listKind: NamespacedCloudProfileList
    plural: namespacedcloudprofiles
    singular: namespacedcloudprofile
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Parent, type: string, jsonPath: .spec.parent.name}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: Additions to a CloudProfile, for the Shoots of one namespace.
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
