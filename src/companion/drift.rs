//! Comparing a companion with what was derived, and the field ownership behind that.

use serde_json::{Value, json};

use crate::object::{Object, set};

/// The field manager of everything that Trellis derives.
pub const MANAGER: &str = "trellis";
/// Writes marks, finalizers and status, which a later apply by `MANAGER` must not take away.
pub const PATCH_MANAGER: &str = "trellis-patch";

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        _ => false,
    }
}

/// `found` has everything in `wanted`. It may have more fields, but its lists have no more items.
pub fn covers(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        // The API server drops empty values.
        (Value::Null, wanted) => is_empty(wanted),
        (Value::Object(_), Value::Object(wanted)) => {
            wanted.iter().all(|(key, value)| covers(&found[key], value))
        }
        (Value::Array(found), Value::Array(wanted)) => {
            found.len() == wanted.len()
                && found.iter().zip(wanted).all(|(found, wanted)| covers(found, wanted))
        }
        _ => found == wanted,
    }
}

/// The top-level fields that say what an object does, such as `spec` and `data`.
pub fn body(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let fields = object.as_object().into_iter().flatten();
    fields.filter(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status"))
}

pub fn body_covers(found: &Value, wanted: &Value) -> bool {
    body(wanted).all(|(key, value)| covers(&found[key], value))
}

const KEYED: [&str; 2] = ["labels", "annotations"];

/// Whether `found` is certain to be as derived. If not, only the API server can tell: it knows the
/// defaults, the canonical spellings and which lists merge.
pub fn is_as_derived(found: &Value, wanted: &Value) -> bool {
    let metadata = KEYED.iter().all(|field| covers(&found["metadata"][field], &wanted["metadata"][field]));
    // An extra field is a default if nobody else has written. Otherwise it may narrow a selector.
    let no_additions = || !is_shared(found) || body(wanted).all(|(key, value)| found[key] == *value);
    metadata && body_covers(found, wanted) && no_additions()
}

/// Two versions of an object differ in nothing that Trellis could have set.
pub fn is_same(before: &Value, after: &Value) -> bool {
    KEYED.iter().all(|field| before["metadata"][field] == after["metadata"][field])
        && body(before).eq(body(after))
}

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

#[cfg(test)]
mod tests {
    use super::*;

    fn managed(spec: Value, managers: &[&str]) -> Value {
        let entries: Vec<_> =
            managers.iter().map(|name| json!({"manager": name, "fieldsV1": {"f:spec": {}}})).collect();
        json!({"metadata": {"managedFields": entries}, "spec": spec})
    }

    #[test]
    fn defaults_are_no_drift_but_another_managers_addition_may_be() {
        let wanted = json!({"spec": {"podSelector": {}}});
        let narrowed = json!({"podSelector": {"matchLabels": {"app": "one"}}});
        for summarise in [false, true] {
            let as_derived = |mut found: Value| {
                if summarise {
                    summarise_managers(&mut found);
                }
                is_as_derived(&found, &wanted)
            };
            assert!(as_derived(managed(json!({"podSelector": {}, "defaulted": 1}), &[MANAGER])));
            assert!(as_derived(managed(json!({"podSelector": {}}), &["restore"])));
            assert!(!as_derived(managed(narrowed.clone(), &[MANAGER, "kubectl"])));
            assert!(!as_derived(managed(narrowed.clone(), &[])));
        }
    }

    #[test]
    fn a_longer_list_or_a_missing_value_is_drift() {
        assert!(!covers(&json!([1, 2]), &json!([1])));
        assert!(!covers(&json!({}), &json!({"a": ""})));
        assert!(covers(&json!({}), &json!({"a": [], "b": {}})));
    }

    #[test]
    fn created_fields_join_the_applied_ones() {
        let found = json!({"metadata": {"managedFields": [
            {"manager": "trellis", "operation": "Apply", "fieldsV1": {"f:data": {"f:a": {}}}},
            {"manager": "kubectl", "operation": "Update", "fieldsV1": {"f:data": {"f:c": {}}}},
            {"manager": "trellis", "operation": "Update", "fieldsV1": {"f:data": {"f:b": {}}}},
        ]}});
        let handed = ownership_for_apply(&found).unwrap();
        let entries = handed.items("/metadata/managedFields");
        assert_eq!(entries[0]["manager"], "kubectl");
        assert_eq!(
            entries[1],
            json!({"manager": "trellis", "operation": "Apply", "fieldsV1": {"f:data": {"f:a": {}, "f:b": {}}}})
        );
        assert_eq!(ownership_for_apply(&handed), None);
    }
}
