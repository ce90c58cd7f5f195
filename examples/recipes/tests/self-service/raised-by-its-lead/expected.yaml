---
errors:
- field: metadata.labels[tier]
  message: can be raised only by the platform team (rule "platform-sets-tier")
  type: FieldValueInvalid
refused: Project shop
