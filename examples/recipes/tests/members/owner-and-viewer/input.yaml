apiVersion: core.gardener.cloud/v1beta1
kind: Project
metadata:
  name: shop
spec:
  owner: {kind: User, name: lead}
  members:
    - {kind: Group, name: auditors, role: viewer}
