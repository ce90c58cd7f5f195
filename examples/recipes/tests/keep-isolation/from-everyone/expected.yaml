---
errors:
- field: spec.ingress
  message: may let in only pods of this namespace. Ask the platform team for more (rule "stays-isolated")
  type: FieldValueInvalid
refused: NetworkPolicy shop/mine
