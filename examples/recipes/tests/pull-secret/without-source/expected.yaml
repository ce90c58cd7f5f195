---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: shop
  name: shop
---
apiVersion: v1
imagePullSecrets:
- name: registry
kind: ServiceAccount
metadata:
  name: default
  namespace: shop
---
warned: Namespace shop
warnings:
- "definition \"pull-secret\" waits: Secret platform/registry does not exist"
