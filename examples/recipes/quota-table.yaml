# A namespace with the label `size` gets the quota that the ConfigMap platform/sizes has under that key, such as
#   small: '{pods: "10", requests.cpu: "2"}'
# An edit of the table reaches every namespace, with no upgrade of the chart.
guards:
  # Otherwise a tenant could pause repair, or keep an object after its parent.
  pauseAndKeep: true
config:
  inputs:
    sizes: {apiVersion: v1, kind: ConfigMap, namespace: platform, name: sizes}
  rules:
    known-size:
      parent: Namespace
      when: has(object.metadata.labels.size)
      expression: object.metadata.labels.size in inputs.sizes.data
      field: metadata.labels[size]
      message: must be one of ${inputs.sizes.data.map(size, size).sort().join(', ')}
  companions:
    sized-quota:
      parent: Namespace
      when: has(object.metadata.labels.size)
      object:
        apiVersion: v1
        kind: ResourceQuota
        metadata: {name: sized}
        spec:
          hard: ${fromYaml(inputs.sizes.data[object.metadata.labels.size])}
