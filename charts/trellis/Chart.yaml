apiVersion: v2
name: trellis
description: Defaults and validates Kubernetes objects, and creates what belongs with them before kubectl returns
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy is stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [admission, webhook, gardener, multi-tenancy]
annotations:
  artifacthub.io/license: Apache-2.0
