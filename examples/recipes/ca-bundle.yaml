# Every namespace gets one ConfigMap with all trusted CAs. Each CA is a ConfigMap in `platform` that has the label
# below and the key ca.crt.
guards:
  # Otherwise a tenant could pause repair, or keep an object after its parent.
  pauseAndKeep: true
config:
  inputs:
    authorities:
      apiVersion: v1
      kind: ConfigMap
      namespace: platform
      selector:
        matchLabels: {acme.example/trusted-ca: "true"}
  companions:
    ca-bundle:
      parent: Namespace
      object:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: ca-bundle}
        data:
          bundle.crt: ${inputs.authorities.map(ca, ca.data['ca.crt'].trim()).join('\n')}
