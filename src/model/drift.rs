//! Comparing a companion with what was derived.

use serde_json::Value;

use crate::{
    base::{Object, managed_fields},
    model::{marks, sharing},
};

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

/// The grant `found` has a subject or a rule that `wanted` lacks.
pub fn grants_more(found: &Value, wanted: &Value) -> bool {
    ["/subjects", "/rules"].iter().any(|list| {
        found.items(list).iter().any(|item| !wanted.items(list).iter().any(|named| covers(item, named)))
    })
}

const KEYED: [&str; 2] = ["labels", "annotations"];

/// Whether `found` is certain to be as derived. If not, only the API server can tell: it knows the
/// defaults, the canonical spellings and which lists merge.
pub fn is_as_derived(found: &Value, wanted: &Value) -> bool {
    if wanted.annotation(marks::OUTLINE).is_some() {
        return sharing::is_as_derived(found, wanted);
    }
    let metadata = KEYED.iter().all(|field| covers(&found["metadata"][field], &wanted["metadata"][field]));
    // An extra field is a default if nobody else has written. Otherwise it may narrow a selector.
    let no_additions =
        || !managed_fields::is_shared(found) || body(wanted).all(|(key, value)| found[key] == *value);
    metadata && body_covers(found, wanted) && no_additions()
}

/// Two versions of an object differ in nothing that Trellis could have set.
pub fn is_same(before: &Value, after: &Value) -> bool {
    KEYED.iter().all(|field| before["metadata"][field] == after["metadata"][field])
        && body(before).eq(body(after))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::base::{
        Object,
        managed_fields::{MANAGER, ownership_for_apply, summarise_managers},
    };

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
    fn a_grant_that_only_gains_a_subject_grants_nothing_too_much() {
        let naming = |names: &[&str]| json!({"subjects": names.iter().map(|name| json!({"name": name})).collect::<Value>()});
        assert!(grants_more(&naming(&["alice", "bob"]), &naming(&["bob", "carol"])));
        assert!(!grants_more(&naming(&["bob"]), &naming(&["bob", "carol"])));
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
