---
apiVersion: acme.example/v1
kind: Team
metadata:
  name: web
spec:
  lead: web-lead
  stages:
  - dev
  - prod
---
apiVersion: v1
kind: Namespace
metadata:
  name: web-dev
---
apiVersion: v1
kind: Namespace
metadata:
  name: web-prod
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: team-web
  namespace: argocd
spec:
  destinations:
  - namespace: web-dev
    server: https://kubernetes.default.svc
  - namespace: web-prod
    server: https://kubernetes.default.svc
  sourceRepos:
  - https://git.example.com/web/*
