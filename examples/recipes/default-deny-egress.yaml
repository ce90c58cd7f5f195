# Pods may reach their own namespace and the cluster's DNS, and nothing else.
guards:
  # Otherwise a tenant could pause repair, or keep the namespace after its Project.
  pauseAndKeep: true
config:
  companions:
    default-deny-egress:
      parent: Project.cloud.kubexcloud.com
      object:
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata: {name: default-deny-egress}
        spec:
          podSelector: {}
          policyTypes: [Egress]
          egress:
            - to:
                - podSelector: {}
            - to:
                - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
                  podSelector: {matchLabels: {k8s-app: kube-dns}}
              ports:
                - {protocol: UDP, port: 53}
                - {protocol: TCP, port: 53}
