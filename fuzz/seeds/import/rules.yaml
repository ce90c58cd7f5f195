apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: ports}
spec:
  rules:
  - name: each
    match: {any: [{resources: {kinds: [Service], names: ["web-*"], namespaceSelector: {matchLabels: {tier: "?*"}}}}]}
    exclude: {any: [{resources: {namespaces: [platform]}}]}
    context:
    - {name: site, configMap: {namespace: platform, name: site}}
    - {name: zone, apiCall: {urlPath: "/api/v1/namespaces/{{ request.namespace }}", jmesPath: metadata.labels.zone, default: a}}
    preconditions: {all: [{key: "{{ request.object.spec.type || 'ClusterIP' }}", operator: AnyIn, value: [ClusterIP]}]}
    generate:
      synchronize: true
      foreach:
      - list: request.object.spec.ports[?port > `80`].name
        apiVersion: v1
        kind: ConfigMap
        name: "{{ request.name }}-{{ to_lower(element) }}"
        namespace: "{{ request.namespace }}"
        data: {data: {host: '{{ site.data."{{ zone }}" }}'}}
