- id: trellis-check
  name: trellis check
  description: Validate Projects, Shoots and Infrastructures, with no cluster.
  entry: trellis check --skip-non-manifests
  language: rust
  files: \.(ya?ml|json)$
  # One run sees all changed files, so that a Shoot finds its Project.
  require_serial: true
