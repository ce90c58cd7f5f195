apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mine
  namespace: shop
spec:
  podSelector: {}
  ingress:
    - {}
