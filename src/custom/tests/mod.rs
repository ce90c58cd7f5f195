mod companions;
mod policy;

use serde_json::{Value, json};

use crate::{config::Config, kinds::kubexcloud_project::KIND};

/// A configuration whose `key` lists these entries, each for Projects and in YAML's flow style.
fn config(key: &str, entries: &[&str]) -> Config {
    let entries: String =
        entries.iter().map(|entry| format!("- {{parent: {}, {entry}}}\n", KIND.id)).collect();
    Config::parse(&format!("{key}:\n{entries}"), None).unwrap()
}

fn project() -> Value {
    json!({
        "apiVersion": KIND.api.api_version,
        "kind": "Project",
        "metadata": {
            "name": "demo",
            "labels": {"tier": "small"},
            "annotations": {"trellis.garden/created-by": "tenant"},
        },
        "spec": {"size": 3, "pools": [{"name": "a", "max": 9}, {"name": "b"}]},
    })
}
