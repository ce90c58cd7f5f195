//! The CRDs, made from the types. They check shape only: the rules live in Trellis.

use serde_json::{Value, json};

use crate::{
    base::Resource,
    builtin::{BuiltinKind, KINDS},
    schema::openapi,
};

fn definition(BuiltinKind { resource, namespaced, crd, .. }: &BuiltinKind) -> Value {
    let Resource { kind: api, plural } = resource;
    let mut root = openapi(crd.shape);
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
