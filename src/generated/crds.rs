//! The CRDs, made from the types. They check shape only: the rules live in Trellis.

use serde_json::{Value, json};

use crate::{
    kinds::{self, Kind},
    rules::shape::{Shape, Unknown},
};

struct Crd {
    kind: &'static Kind,
    file: &'static str,
    short_name: &'static str,
    description: &'static str,
    /// Names and paths.
    columns: &'static [(&'static str, &'static str)],
}

const CRDS: [Crd; kinds::KINDS.len()] = [
    Crd {
        kind: &kinds::kubexcloud_project::KIND,
        file: "kubexcloud-projects",
        short_name: "kxcproj",
        description: "A tenant. It gets the isolated namespace `kxc-proj-<name>`.",
        columns: &[],
    },
    Crd {
        kind: &kinds::gardener_project::KIND,
        file: "gardener-projects",
        short_name: "gproj",
        description: "A team. It gets an isolated namespace for its Shoots.",
        columns: &[
            ("Namespace", ".spec.namespace"),
            ("Owner", ".spec.owner.name"),
            ("Phase", ".status.phase"),
        ],
    },
    Crd {
        kind: &kinds::shoot::KIND,
        file: "shoots",
        short_name: "sht",
        description: "A Kubernetes cluster. It gets the control-plane namespace `shoot--<project>--<name>`.",
        columns: &[
            ("Provider", ".spec.provider.type"),
            ("Region", ".spec.region"),
            ("Version", ".spec.kubernetes.version"),
            ("Home", ".status.technicalID"),
        ],
    },
    Crd {
        kind: &kinds::infrastructure::KIND,
        file: "infrastructures",
        short_name: "infra",
        description: "The networks and other resources that a Shoot needs from its provider.",
        columns: &[
            ("Type", ".spec.type"),
            ("Region", ".spec.region"),
            ("Status", ".status.lastOperation.state"),
        ],
    },
];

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

fn definition(crd: &Crd) -> Value {
    let Kind { api, plural, namespaced, shape, .. } = crd.kind;
    let mut root = schema(shape);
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
    for crd in &CRDS {
        let yaml = crate::manifest::to_yaml(&definition(crd));
        let content = format!("# Generated from src/kinds. Do not edit.\n{yaml}");
        super::check(&format!("charts/trellis/files/crds/{}.yaml", crd.file), &content);
    }
}
