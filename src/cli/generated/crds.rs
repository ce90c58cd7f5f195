//! The CRDs, made from the types. They check shape only: the rules live in Trellis.

use serde_json::{Value, json};

use crate::{
    base::Resource,
    builtin::{BuiltinKind, KINDS},
    schema::shape::{Shape, Unknown},
};

fn schema(shape: &Shape) -> Value {
    match shape {
        Shape::Text | Shape::Duration => json!({"type": "string"}),
        Shape::Bool => json!({"type": "boolean"}),
        Shape::Int32 => json!({"type": "integer", "format": "int32"}),
        Shape::Int64 => json!({"type": "integer", "format": "int64"}),
        Shape::Float => json!({"type": "number"}),
        Shape::IntOrString => json!({"x-kubernetes-int-or-string": true}),
        // A quantity may be a fraction such as 0.5, which int-or-string would refuse.
        Shape::Quantity | Shape::Any => json!({"x-kubernetes-preserve-unknown-fields": true}),
        Shape::List(item) => json!({"type": "array", "items": schema(item)}),
        Shape::Map(value) => json!({"type": "object", "additionalProperties": schema(value)}),
        Shape::Object(fields, unknown) => {
            let mut object = json!({"type": "object"});
            for field in *fields {
                let mut property = schema(field.shape);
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

fn definition(BuiltinKind { resource, namespaced, crd, .. }: &BuiltinKind) -> Value {
    let Resource { kind: api, plural } = resource;
    let mut root = schema(crd.shape);
    root["description"] = crd.description.into();
    for (name, r#type) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
        root["properties"][name] = json!({"type": r#type});
    }
    let ready = ("CompanionsReady", r#".status.conditions[?(@.type=="CompanionsReady")].status"#);
    let column = |(name, path): &(&str, &str)| json!({"name": name, "type": "string", "jsonPath": path});
    let mut columns: Vec<_> = crd.columns.iter().chain([&ready]).map(column).collect();
    columns.push(json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{}", api.group())},
        "spec": {
            "group": api.group(),
            "scope": if *namespaced { "Namespaced" } else { "Cluster" },
            "names": {
                "kind": api.kind,
                "listKind": format!("{}List", api.kind),
                "plural": plural,
                "singular": api.kind.to_lowercase(),
                "shortNames": [crd.short_name],
                "categories": ["trellis"],
            },
            "versions": [{
                "name": api.version(),
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": root},
            }],
        },
    })
}

#[test]
fn crds_match_the_types() {
    for kind in KINDS {
        let yaml = crate::base::yaml::to_yaml(&definition(kind));
        let content = format!("# Generated from src/builtin. Do not edit.\n{yaml}");
        super::check(&format!("charts/trellis/files/crds/{}.yaml", kind.crd.file), &content);
    }
}
