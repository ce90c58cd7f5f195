//! The Kubernetes objects in a document.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    base::{ApiKind, Object, Quoted, names::is_made_of},
    model::{Catalog, ParentKind},
};

pub enum Found {
    Parent(Arc<ParentKind>, Value),
    Other(Value),
    /// It has no `apiVersion` or no `kind`.
    NoManifest,
    /// It was meant to be a parent. Passing over it would let it go unchecked.
    Misspelt {
        field: &'static str,
        message: String,
    },
}

/// Unpacks lists. Each object comes with the path that its fields begin with, such as `items[2].`.
pub fn objects(catalog: &Catalog, value: Value) -> Vec<(String, Found)> {
    let mut found = Vec::new();
    unpack(catalog, value, String::new(), &mut found);
    found
}

fn unpack(catalog: &Catalog, mut value: Value, prefix: String, found: &mut Vec<(String, Found)>) {
    // To kubectl, whatever has `items` is a list.
    let Some(items) = value.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take) else {
        return found.push((prefix, classify(catalog, value)));
    };
    let item_kind = value.text("/kind").and_then(|kind| kind.strip_suffix("List")).unwrap_or("");
    for (index, mut item) in items.into_iter().enumerate() {
        // The items of a typed list, such as a ShootList, need not repeat its type.
        if let Value::Object(fields) = &mut item
            && !item_kind.is_empty()
        {
            fields.entry("apiVersion").or_insert_with(|| value["apiVersion"].clone());
            fields.entry("kind").or_insert_with(|| item_kind.into());
        }
        unpack(catalog, item, format!("{prefix}items[{index}]."), found);
    }
}

fn classify(catalog: &Catalog, value: Value) -> Found {
    let (api_version, kind) = (value.text("/apiVersion").unwrap_or(""), value.text("/kind").unwrap_or(""));
    if let Some(known) =
        catalog.kinds.iter().find(|known| known.api().api_version == api_version && known.api().kind == kind)
    {
        return Found::Parent(known.clone(), value);
    }
    let is_near = |given: &str, known: &str| {
        given.len() < 100
            && strsim::osa_distance(given.trim().to_lowercase().as_str(), &known.to_lowercase()) <= 2
    };
    let group = api_version.split('/').next().unwrap_or("");
    let is_meant = |known: &&Arc<ParentKind>| {
        let api = known.api();
        match (is_near(group, api.group()), is_near(kind, &api.kind)) {
            // Kubernetes's own groups and kinds are near each other, as `Job` and `Pod` are.
            _ if known.is_declared() => {
                ApiKind::new(api_version, kind).group() == api.group() && api.kind.eq_ignore_ascii_case(kind)
            }
            (true, near_kind) => near_kind || kind.is_empty(),
            (false, _) => api.kind == kind && !api_version.contains('/'),
        }
    };
    match catalog.kinds.iter().find(is_meant).map(|known| known.api()) {
        Some(meant) => {
            let (field, given, wanted) = if meant.kind == kind {
                ("apiVersion", api_version, &meant.api_version)
            } else {
                ("kind", kind, &meant.kind)
            };
            Found::Misspelt {
                field,
                message: format!("{field} is {}: did you mean {wanted}?", Quoted(given)),
            }
        }
        None if api_version.is_empty() || kind.is_empty() => Found::NoManifest,
        None if !is_made_of(kind, "-") => impossible("kind", kind),
        None if !is_made_of(api_version, "-./") => impossible("apiVersion", api_version),
        None => Found::Other(value),
    }
}

fn impossible(field: &'static str, given: &str) -> Found {
    Found::Misspelt {
        field,
        message: format!("{field} is {}, with a character that it cannot have", Quoted(given)),
    }
}
