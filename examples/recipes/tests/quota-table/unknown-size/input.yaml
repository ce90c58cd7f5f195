apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {size: huge}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sizes
  namespace: platform
data:
  small: '{pods: "10", requests.cpu: "2"}'
  large: '{pods: "100", requests.cpu: "32"}'
