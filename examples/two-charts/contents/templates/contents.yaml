apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: kxc-proj-shop
