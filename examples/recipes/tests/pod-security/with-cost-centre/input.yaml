apiVersion: cloud.kubexcloud.com/v1alpha1
kind: Project
metadata:
  name: shop
  labels:
    cost-centre: "4711"
