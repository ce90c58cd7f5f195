---
errors:
- field: metadata.labels[size]
  message: must be one of large, small (rule "known-size")
  type: FieldValueInvalid
refused: Namespace shop
