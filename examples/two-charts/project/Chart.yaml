apiVersion: v2
name: project
version: 1.0.0
