apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: office
  namespace: platform
  labels: {acme.example/trusted-ca: "true"}
data:
  ca.crt: |
    the certificate of office
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: partner
  namespace: platform
  labels: {acme.example/trusted-ca: "true"}
data:
  ca.crt: |
    the certificate of partner
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: retired
  namespace: platform
  labels: {}
data:
  ca.crt: |
    the certificate of retired
