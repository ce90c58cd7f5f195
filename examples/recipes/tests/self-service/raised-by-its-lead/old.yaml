apiVersion: cloud.kubexcloud.com/v1alpha1
kind: Project
metadata:
  name: shop
  labels: {tier: small}
  annotations: {trellis.garden/created-by: tenant}
