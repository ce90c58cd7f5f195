//! A shape as an OpenAPI schema, for the CRDs and for checking what users write about a kind.

use serde_json::{Value, json};

use super::shape::{Shape, Unknown};

pub fn openapi(shape: &Shape) -> Value {
    match shape {
        Shape::Text | Shape::Duration => json!({"type": "string"}),
        Shape::Bool => json!({"type": "boolean"}),
        Shape::Int32 => json!({"type": "integer", "format": "int32"}),
        Shape::Int64 => json!({"type": "integer", "format": "int64"}),
        Shape::Float => json!({"type": "number"}),
        Shape::IntOrString => json!({"x-kubernetes-int-or-string": true}),
        // A quantity may be a fraction such as 0.5, which int-or-string would refuse.
        Shape::Quantity | Shape::Any => json!({"x-kubernetes-preserve-unknown-fields": true}),
        Shape::List(item) => json!({"type": "array", "items": openapi(item)}),
        Shape::Map(value) => json!({"type": "object", "additionalProperties": openapi(value)}),
        Shape::Object(fields, unknown) => {
            let mut object = json!({"type": "object"});
            for field in *fields {
                let mut property = openapi(field.shape);
                property["description"] = field.description.trim().into();
                object["properties"][field.name] = property;
            }
            if *unknown == Unknown::Kept {
                object["x-kubernetes-preserve-unknown-fields"] = true.into();
            }
            object
        }
    }
}
