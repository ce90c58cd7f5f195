//! What Gardener's controller would write into a NamespacedCloudProfile's status.

use serde_json::Value;

use crate::base::{Object, set};

pub fn merged(parent: &Value, own: &Value) -> Value {
    let mut spec = parent.clone();
    for list in ["machineTypes", "volumeTypes"] {
        let entries = combine(&parent[list], &own[list], "name", |_, own| own.clone());
        set(&mut spec, &[list], entries);
    }
    // Kubernetes versions can be given more time, but none can be added.
    let (versions, extended) = (&parent["kubernetes"]["versions"], &own["kubernetes"]["versions"]);
    let mut versions_with_new = combine(versions, extended, "version", overlaid);
    versions_with_new.truncate(parent.items("/kubernetes/versions").len());
    set(&mut spec, &["kubernetes", "versions"], versions_with_new);
    set(&mut spec, &["machineImages"], images(parent, own));
    if let Some(limit) = own["limits"]["maxNodesTotal"].as_i64() {
        set(&mut spec, &["limits", "maxNodesTotal"], limit);
    }
    if own["providerConfig"].is_object() {
        set(
            &mut spec,
            &["providerConfig", "machineImages"],
            images(&parent["providerConfig"], &own["providerConfig"]),
        );
    }
    spec
}

fn images(parent: &Value, own: &Value) -> Vec<Value> {
    combine(&parent["machineImages"], &own["machineImages"], "name", |parent, own| {
        let mut image = overlaid(parent, own);
        set(&mut image, &["versions"], combine(&parent["versions"], &own["versions"], "version", overlaid));
        image
    })
}

fn overlaid(parent: &Value, own: &Value) -> Value {
    let mut entry = parent.clone();
    json_patch::merge(&mut entry, own);
    entry
}

/// The parent's entries, each joined with the own one of the same `key`, and then the other own ones.
fn combine(parent: &Value, own: &Value, key: &str, join: impl Fn(&Value, &Value) -> Value) -> Vec<Value> {
    let [parent, own] = [parent, own].map(|list| list.as_array().map_or(&[][..], Vec::as_slice));
    let mut unmatched: std::collections::BTreeMap<_, _> =
        own.iter().map(|entry| (entry[key].as_str(), entry)).collect();
    let mut entries: Vec<_> = parent
        .iter()
        .map(|entry| {
            unmatched.remove(&entry[key].as_str()).map_or_else(|| entry.clone(), |own| join(entry, own))
        })
        .collect();
    entries.extend(own.iter().filter(|entry| unmatched.contains_key(&entry[key].as_str())).cloned());
    entries
}
