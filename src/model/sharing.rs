//! Companions to which others may add fields and list entries.
//!
//! Server-side apply cannot do this, since most lists belong to one manager as a whole. So such a companion
//! carries an *outline* of what Trellis has set on it. The guard and repair both go by that, and so agree.

use serde_json::{Map, Value};

use crate::{
    base::{Object, Quantity, set},
    model::{drift, marks},
};

/// The fields of an object's body. Values are left out, since they may be a Secret's, except inside lists,
/// whose entries have no other identity.
pub fn outline(object: &Value) -> Value {
    fn of(value: &Value) -> Value {
        match value {
            Value::Object(fields) => fields.iter().map(|(key, field)| (key, of(field))).collect(),
            Value::Array(_) => value.clone(),
            _ => true.into(),
        }
    }
    drift::body(object).map(|(key, field)| (key, of(field))).collect()
}

/// The outline that a companion was last written with.
pub fn recorded(found: &Value) -> Option<Value> {
    serde_json::from_str(found.annotation(marks::OUTLINE)?).ok()
}

/// `found` has all that `wanted` has, and maybe more.
pub fn includes(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (_, Value::Null) => true,
        (Value::Object(_) | Value::Null, Value::Object(fields)) => {
            fields.iter().all(|(key, field)| includes(&found[key], field))
        }
        (Value::Array(_) | Value::Null, Value::Array(entries)) => {
            entries.iter().all(|entry| found.items("").iter().any(|there| includes(there, entry)))
        }
        // The API server drops such values.
        (Value::Null, _) => *wanted == false || *wanted == 0 || *wanted == "",
        _ => found == wanted,
    }
}

fn includes_but_for_spelling(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(key, field)| includes_but_for_spelling(&found[key], field))
        }
        (Value::Array(there), Value::Array(entries)) => {
            entries.iter().all(|entry| there.iter().any(|there| includes_but_for_spelling(there, entry)))
        }
        _ => {
            includes(found, wanted)
                || Quantity::from_json(found).is_some_and(|found| Some(found) == Quantity::from_json(wanted))
        }
    }
}

pub fn is_as_derived(found: &Value, wanted: &Value) -> bool {
    let keyed = |field| includes(&found["metadata"][field], &wanted["metadata"][field]);
    keyed("labels")
        && keyed("annotations")
        && drift::body(wanted).all(|(key, field)| includes(&found[key], field))
}

/// The path of the first thing that Trellis has set, and that an update changes or takes away.
pub fn first_harmed(old: &Value, new: &Value) -> Option<String> {
    fn harmed(outline: &Value, old: &Value, new: &Value) -> Option<String> {
        let has =
            |list: &Value, entry| list.items("").iter().any(|there| includes_but_for_spelling(there, entry));
        match outline {
            Value::Object(fields) => fields.iter().find_map(|(key, field)| {
                harmed(field, &old[key], &new[key]).map(|rest| format!(".{key}{rest}"))
            }),
            Value::Array(entries) => {
                entries.iter().any(|entry| has(old, entry) && !has(new, entry)).then(String::new)
            }
            _ => (old != new).then(String::new),
        }
    }
    Some(harmed(&recorded(old)?, old, new)?.trim_start_matches('.').into())
}

/// The merge patch that updates a companion to which others may add. `None` for any other, and for one whose earlier
/// form has no outline to tell what must go: server-side apply knows that.
pub fn update(found: &Value, wanted: &Value) -> Option<Value> {
    wanted.annotation(marks::OUTLINE)?;
    let digest = found.annotation(marks::DIGEST);
    let loses_nothing = digest.is_none_or(|digest| digest.ends_with(marks::NOT_YET_WRITTEN))
        || digest == wanted.annotation(marks::DIGEST);
    let earlier = recorded(found).or_else(|| loses_nothing.then(|| Map::new().into()))?;
    Some(patch(found, wanted, &earlier))
}

/// The merge patch that makes `found` include `wanted`. What `earlier` outlines and `wanted` lacks is removed.
pub fn patch(found: &Value, wanted: &Value, earlier: &Value) -> Value {
    let body =
        |object: &Value| drift::body(object).map(|(key, field)| (key, field.clone())).collect::<Value>();
    let found_body = body(found);
    let mut patch = difference(&found_body, &merged(&found_body, &body(wanted), earlier));
    for section in ["labels", "annotations"] {
        for key in marks::own_keys(found, section) {
            set(&mut patch, &["metadata", section, key], Value::Null);
        }
        for (key, value) in wanted["metadata"][section].as_object().into_iter().flatten() {
            set(&mut patch, &["metadata", section, key], value.clone());
        }
    }
    patch
}

/// Null stands for a field that is absent.
fn merged(found: &Value, wanted: &Value, earlier: &Value) -> Value {
    match (found, wanted) {
        (Value::Object(fields), Value::Object(_) | Value::Null)
            if wanted.is_object() || earlier.is_object() =>
        {
            let keys = fields.keys().chain(wanted.as_object().into_iter().flat_map(Map::keys));
            let fields = keys.map(|key| (key.clone(), merged(&found[key], &wanted[key], &earlier[key])));
            let fields: Map<_, _> = fields.filter(|(_, field)| !field.is_null()).collect();
            if fields.is_empty() && wanted.is_null() { Value::Null } else { fields.into() }
        }
        (Value::Array(there), Value::Array(_) | Value::Null) if wanted.is_array() || earlier.is_array() => {
            Some(merged_list(there, wanted.items(""), earlier.items("")))
                .filter(|list| !list.is_empty())
                .into()
        }
        (_, Value::Null) if earlier.is_null() => found.clone(),
        _ => wanted.clone(),
    }
}

/// Entries keep their places. One that has a `name` is changed where it stands, with what others added to it.
fn merged_list(found: &[Value], wanted: &[Value], earlier: &[Value]) -> Vec<Value> {
    let (mut list, mut unplaced) = (Vec::new(), Vec::from_iter(wanted));
    let is_same = |there: &Value, entry: &Value| includes_but_for_spelling(there, entry);
    let is_namesake = |there: &Value, entry: &Value| {
        entry["name"].is_string()
            && ["name", "kind", "namespace"]
                .iter()
                .all(|key| entry[key].is_null() || there[key] == entry[key])
    };
    for there in found {
        let by_name = || {
            let is_lacking = |entry: &Value| !found.iter().any(|there| is_same(there, entry));
            unplaced.iter().position(|entry| is_namesake(there, entry) && is_lacking(entry))
        };
        let was = earlier.iter().find(|entry| is_same(there, entry));
        match unplaced.iter().position(|entry| is_same(there, entry)).or_else(by_name) {
            Some(at) => list.push(merged(there, unplaced.remove(at), was.unwrap_or(&Value::Null))),
            None if was.is_some() && !wanted.iter().any(|entry| is_same(there, entry)) => {}
            None => list.push(there.clone()),
        }
    }
    list.into_iter().chain(unplaced.into_iter().cloned()).collect()
}

/// The merge patch from one value to another.
fn difference(before: &Value, after: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (before, after) else { return after.clone() };
    let changed = old.keys().chain(new.keys()).filter(|key| before[key] != after[key]);
    changed.map(|key| (key, difference(&before[key], &after[key]))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::model::testing::{annotated, with};

    fn written(body: &Value) -> Value {
        with(body.clone(), annotated(marks::OUTLINE, outline(body).to_string()))
    }

    #[test]
    fn a_change_of_the_definition_keeps_what_others_have_added() {
        let before = json!({"spec": {"a": 1, "gone": 1, "list": ["ours", "dropped"], "pods": [{"name": "x", "image": "1"}]}});
        let added = json!({"spec": {"b": 2, "list": ["theirs", "ours", "dropped"], "pods": [{"name": "x", "image": "1", "more": 1}]}});
        let found = with(written(&before), added);
        let wanted =
            json!({"spec": {"a": 3, "list": ["ours", "new"], "pods": [{"name": "x", "image": "2"}]}});
        assert_eq!(
            with(found.clone(), patch(&found, &wanted, &outline(&before)))["spec"],
            json!({"a": 3, "b": 2, "list": ["theirs", "ours", "new"], "pods": [{"name": "x", "image": "2", "more": 1}]})
        );
    }

    #[test]
    fn an_outline_holds_no_value_of_a_secret() {
        assert_eq!(
            outline(&json!({"kind": "Secret", "data": {"key": "aHVudGVyMg=="}})),
            json!({"data": {"key": true}})
        );
    }

    fn any_spec() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![Just(json!("x")), Just(json!("y"))];
        let list = prop::collection::vec(leaf.clone(), 1..3).prop_map(Value::from);
        let fields = (prop::option::of(leaf.clone()), prop::option::of(list), prop::option::of(leaf));
        fields.prop_map(|(a, list, b)| {
            with(json!({}), json!({"spec": {"a": a, "list": list, "inner": {"b": b}}}))
        })
    }

    proptest! {
        #[test]
        fn the_guard_admits_exactly_what_repair_leaves_alone(wanted in any_spec(), edited in any_spec()) {
            let old = written(&wanted);
            let new = json!({"metadata": old["metadata"], "spec": edited["spec"]});
            prop_assert_eq!(first_harmed(&old, &new).is_none(), is_as_derived(&new, &old));
            let repaired = with(new.clone(), patch(&new, &old, &outline(&wanted)));
            prop_assert!(is_as_derived(&repaired, &old));
        }
    }
}
