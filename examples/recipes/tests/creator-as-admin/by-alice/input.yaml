apiVersion: cloud.kubexcloud.com/v1alpha1
kind: Project
metadata:
  name: shop
  annotations:
    trellis.garden/created-by: alice
