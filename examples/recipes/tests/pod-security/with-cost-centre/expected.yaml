---
apiVersion: cloud.kubexcloud.com/v1alpha1
kind: Project
metadata:
  labels:
    cost-centre: "4711"
  name: shop
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app: kxc
    cost-centre: "4711"
    pod-security.kubernetes.io/enforce: baseline
    pod-security.kubernetes.io/warn: restricted
    project_cr: shop
  name: kxc-proj-shop
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-from-same-namespace-and-ingress
  namespace: kxc-proj-shop
spec:
  ingress:
  - from:
    - podSelector: {}
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: kube-system
  podSelector: {}
  policyTypes:
  - Ingress
---
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata:
  name: allow-from-same-namespace-and-ingress
  namespace: kxc-proj-shop
specs:
- endpointSelector: {}
  ingress:
  - fromEndpoints:
    - matchLabels:
        k8s:io.kubernetes.pod.namespace: kxc-proj-shop
- endpointSelector: {}
  ingress:
  - fromEndpoints:
    - matchLabels:
        k8s:io.kubernetes.pod.namespace: kube-system
