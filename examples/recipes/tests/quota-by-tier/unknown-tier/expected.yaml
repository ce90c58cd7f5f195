---
errors:
- field: metadata.labels[tier]
  message: must be small or large (rule "known-tier")
  type: FieldValueInvalid
refused: Project shop
