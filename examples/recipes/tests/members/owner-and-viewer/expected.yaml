---
apiVersion: core.gardener.cloud/v1beta1
kind: Project
metadata:
  name: shop
spec:
  members:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: auditors
    role: viewer
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: lead
    role: admin
    roles:
    - owner
  namespace: garden-shop
  owner:
    apiGroup: rbac.authorization.k8s.io
    kind: User
    name: lead
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    namespace.gardener.cloud/created-by-project-controller: "true"
  labels:
    gardener.cloud/role: project
    project.gardener.cloud/name: shop
  name: garden-shop
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-from-same-namespace-and-ingress
  namespace: garden-shop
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
  namespace: garden-shop
specs:
- endpointSelector: {}
  ingress:
  - fromEndpoints:
    - matchLabels:
        k8s:io.kubernetes.pod.namespace: garden-shop
- endpointSelector: {}
  ingress:
  - fromEndpoints:
    - matchLabels:
        k8s:io.kubernetes.pod.namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: member-view-7f7e421fddba4cfa
  namespace: garden-shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: auditors
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: member-admin-6fee62e2a0604712
  namespace: garden-shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: admin
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: lead
