//! Who owns which field of an object, by its `managedFields`.

use serde_json::{Value, json};

use crate::base::{Object, set};

/// The field manager of everything that Trellis derives.
pub const MANAGER: &str = "trellis";
/// Writes marks, finalizers and status, which a later apply by `MANAGER` must not take away.
pub const PATCH_MANAGER: &str = "trellis-patch";

/// Someone besides Trellis may have written the body.
pub fn is_shared(object: &Value) -> bool {
    let Some(entries) = object["metadata"]["managedFields"].as_array() else { return false };
    let writes_body = |entry: &Value| {
        let mut fields = entry["fieldsV1"].as_object().into_iter().flatten();
        fields.any(|(field, _)| field != "f:metadata" && field != "f:status")
    };
    let ours = |entry: &Value| entry["manager"] == MANAGER;
    !entries.iter().any(ours) || entries.iter().any(|entry| !ours(entry) && writes_body(entry))
}

/// The field managers that own the field at `path`. An empty path gives all managers of the object.
pub fn managers_of<'a>(object: &'a Value, path: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let owns = |entry: &&Value| {
        path.iter().try_fold(&entry["fieldsV1"], |fields, key| fields.get(format!("f:{key}"))).is_some()
    };
    object.items("/metadata/managedFields").iter().filter(owns).filter_map(|entry| entry.text("/manager"))
}

/// Shrinks `managedFields`, the larger half of most objects, to what `is_shared` reads from it.
pub fn summarise_managers(object: &mut Value) {
    if is_shared(object) || object["metadata"]["managedFields"].is_null() {
        set(object, &["metadata", "managedFields"], json!([]));
    } else if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
}

/// A create records its fields under the operation `Update`, and an apply removes only fields that
/// an earlier `Apply` set. This merge patch hands them over. `None` if there is nothing to hand over.
pub fn ownership_for_apply(found: &Value) -> Option<Value> {
    let ours = |entry: &&Value| entry["manager"] == MANAGER && entry["subresource"].is_null();
    let (own, mut entries): (Vec<_>, Vec<_>) = found.items("/metadata/managedFields").iter().partition(ours);
    let mut merged = (*own.iter().find(|entry| entry["operation"] == "Update")?).clone();
    for entry in own {
        json_patch::merge(&mut merged, entry);
    }
    set(&mut merged, &["operation"], "Apply");
    entries.push(&merged);
    Some(json!({"metadata": {"managedFields": entries}}))
}

/// The merge patch after which `PATCH_MANAGER` owns nothing. The fields keep their values. `None` if it owns nothing
/// already, or is the only manager: the API server ignores an empty list.
pub fn disowning(found: &Value) -> Option<Value> {
    let (own, others): (Vec<_>, Vec<_>) =
        found.items("/metadata/managedFields").iter().partition(|entry| entry["manager"] == PATCH_MANAGER);
    (!own.is_empty() && !others.is_empty()).then(|| json!({"metadata": {"managedFields": others}}))
}
