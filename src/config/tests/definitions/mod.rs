mod companions;
mod policy;
mod tenants;

use serde_json::{Value, json};

use crate::{config::Config, model::ParentKind};

/// The kubexcloud Project of a configuration whose `key` lists these entries, each in YAML's flow style.
fn kind(key: &str, entries: &[&str]) -> std::sync::Arc<ParentKind> {
    // These tests use short, made-up fields.
    let unchecked = if key == "rules" { "" } else { "checkSchema: false, " };
    let entries: String = entries
        .iter()
        .map(|entry| format!("- {{parent: Project.cloud.kubexcloud.com, {unchecked}{entry}}}\n"))
        .collect();
    let catalog = Config::parse(&format!("{key}:\n{entries}"), None).unwrap().catalog();
    catalog.find("cloud.kubexcloud.com", "Project").unwrap().clone()
}

fn project() -> Value {
    json!({
        "apiVersion": "cloud.kubexcloud.com/v1alpha1",
        "kind": "Project",
        "metadata": {
            "name": "demo",
            "labels": {"tier": "small"},
            "annotations": {"trellis.garden/created-by": "tenant"},
        },
        "spec": {"size": 3, "pools": [{"name": "a", "max": 9}, {"name": "b"}]},
    })
}
