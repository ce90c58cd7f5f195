---
apiVersion: cloud.kubexcloud.com/v1alpha1
kind: Project
metadata:
  annotations:
    trellis.garden/created-by: tenant
  labels:
    tier: large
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: project-lead:shop
rules:
- apiGroups:
  - cloud.kubexcloud.com
  resourceNames:
  - shop
  resources:
  - projects
  verbs:
  - get
  - patch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: project-lead:shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: project-lead:shop
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: tenant
