apiVersion: v2
name: contents
version: 1.0.0
