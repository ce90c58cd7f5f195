apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata: {name: basics}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [namespaces]}]
  matchConditions: [{name: owned, expression: "object.metadata.labels.exists(k, k.startsWith('team'))"}]
  variables: [{name: source, expression: "resource.Get('v1', 'secrets', 'platform', 'pull')"}]
  generate:
  - expression: generator.Apply(object.metadata.name, [variables.source])
  - template:
      interpolate: cel
      value: "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: (( object.metadata.name ))}}"
