# A kind of your own. Trellis needs nothing from it, but writes its condition if the status has room for one.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: teams.acme.example
spec:
  group: acme.example
  scope: Cluster
  names: {kind: Team, plural: teams}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Lead, type: string, jsonPath: .spec.lead}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="CompanionsReady")].status'}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [lead]
              properties:
                lead: {type: string}
                stages: {type: array, items: {type: string}}
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
