# Each object goes into a namespace that the one before it has just made. One apply is enough.
apiVersion: cloud.kubexcloud.com/v1alpha1
kind: Project
metadata:
  name: sample
---
apiVersion: core.gardener.cloud/v1beta1
kind: Project
metadata:
  name: dev
spec:
  description: The development team
---
apiVersion: core.gardener.cloud/v1beta1
kind: CloudProfile
metadata:
  name: local
spec:
  type: local
  regions:
    - name: local
  kubernetes:
    versions:
      - {version: 1.34.1, classification: preview}
      - {version: 1.33.5}
      - {version: 1.33.0, classification: deprecated}
  machineTypes:
    - {name: local, cpu: "2", memory: 8Gi}
  machineImages:
    - name: local
      versions:
        - version: 1.0.0
---
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  name: web
  namespace: garden-dev
spec:
  cloudProfile:
    name: local
  credentialsBindingName: local
  region: local
  kubernetes:
    version: "1.33"
  networking:
    type: calico
    nodes: 10.250.0.0/16
  provider:
    type: local
    workers:
      - name: main
        machine:
          type: local
        minimum: 1
        maximum: 2
---
apiVersion: extensions.gardener.cloud/v1alpha1
kind: Infrastructure
metadata:
  name: web
  namespace: shoot--dev--web
spec:
  type: local
  region: local
  secretRef:
    name: cloudprovider
    namespace: shoot--dev--web
