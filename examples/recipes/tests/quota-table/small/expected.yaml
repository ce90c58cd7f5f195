---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: shop
    size: small
  name: shop
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: sized
  namespace: shop
spec:
  hard:
    pods: "10"
    requests.cpu: "2"
