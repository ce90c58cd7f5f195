---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: shop
  name: shop
---
apiVersion: v1
data:
  bundle.crt: |-
    the certificate of office
    the certificate of partner
kind: ConfigMap
metadata:
  name: ca-bundle
  namespace: shop
