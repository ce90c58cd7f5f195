apiVersion: acme.example/v1
kind: Team
metadata:
  name: web
spec:
  lead: web-lead
