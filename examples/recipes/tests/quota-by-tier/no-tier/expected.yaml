---
apiVersion: cloud.kubexcloud.com/v1alpha1
kind: Project
metadata:
  labels:
    tier: small
  name: shop
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app: kxc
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
---
apiVersion: v1
kind: LimitRange
metadata:
  name: limits
  namespace: kxc-proj-shop
spec:
  limits:
  - default:
      memory: "512Mi"
    defaultRequest:
      cpu: "100m"
      memory: "128Mi"
    type: Container
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: quota
  namespace: kxc-proj-shop
spec:
  hard:
    pods: "20"
    requests.cpu: "4"
    requests.memory: "16Gi"
