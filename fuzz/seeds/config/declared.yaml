parents:
  Team.acme.example: {clusterScoped: true, homes: "object.spec.stages.map(s, 'a-' + s)"}
inputs:
  t: {apiVersion: v1, kind: ConfigMap, namespace: p, selector: {matchLabels: {a: b}}}
companions:
  c: {parent: Namespace, copy: {apiVersion: v1, kind: Secret, namespace: p, name: s, as: t}}
  d: {parent: Team.acme.example, shared: true, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: d}, data: {k: "${string(size(inputs.t))}"}}}
  e: {parent: Team.acme.example, after: [d], repair: false, object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${home}"}}}
rules:
  r: {parent: Namespace, expression: "fromYaml('a: 1').a == 1", field: metadata.name, message: m}
exceptions:
  x: {parents: [Namespace/web], rules: [r], reason: old, until: "2027-01-01"}
