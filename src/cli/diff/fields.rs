//! The fields in which a live object differs from what is derived.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;
use serde_json::Value;

use crate::{
    companion::drift::{MANAGER, covers},
    custom::is_mark,
    object::{Object, ObjectRef, SECRET},
};

const HIDDEN: &str = "(hidden)";
const SHOWN_CHARS: usize = 200;

/// Null means that the field is not set.
#[derive(Serialize)]
pub struct FieldChange {
    path: String,
    from: Value,
    to: Value,
}

pub fn changes(live: &Value, wanted: &Value) -> Vec<FieldChange> {
    let ours = live.items("/metadata/managedFields").iter().filter(|entry| entry["manager"] == MANAGER);
    let owned: Vec<_> = ours.map(|entry| &entry["fieldsV1"]).collect();
    let mut changes = Vec::new();
    compare("", live, wanted, &owned, &mut changes);
    if ObjectRef::of(wanted).kind == SECRET {
        let values = changes.iter_mut().flat_map(|change| [&mut change.from, &mut change.to]);
        values.filter(|value| !value.is_null()).for_each(|value| *value = HIDDEN.into());
    }
    changes
}

/// The change is one that the API server is known to refuse, so the object is made anew.
pub fn is_immutable(live: &Value, wanted: &Value) -> bool {
    let differs = |key| wanted.get(key).is_some_and(|value| !covers(&live[key], value));
    differs("roleRef") || live["immutable"] == true && (differs("data") || differs("binaryData"))
}

/// `owned` is the part of Trellis's `managedFields` for this place. What it has and `wanted` lacks goes.
fn compare(path: &str, live: &Value, wanted: &Value, owned: &[&Value], changes: &mut Vec<FieldChange>) {
    let owned_keys = owned.iter().filter_map(|fields| fields.as_object()).flatten();
    let owned_keys: BTreeSet<_> = owned_keys.filter_map(|(key, _)| key.strip_prefix("f:")).collect();
    match (live, wanted) {
        (Value::Object(_) | Value::Null, _)
            if wanted.is_object() || wanted.is_null() && !owned_keys.is_empty() =>
        {
            let wanted_keys = wanted.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
            for key in wanted_keys.chain(owned_keys).collect::<BTreeSet<_>>() {
                if path.is_empty() && key == "apiVersion" || path.starts_with("metadata.") && is_mark(key) {
                    continue;
                }
                let owned: Vec<_> =
                    owned.iter().filter_map(|fields| fields.get(format!("f:{key}"))).collect();
                let path = if path.is_empty() { key.into() } else { format!("{path}.{key}") };
                compare(&path, &live[key], &wanted[key], &owned, changes);
            }
        }
        (Value::Array(live), Value::Array(wanted)) if live.len() == wanted.len() => {
            for (index, (live, wanted)) in live.iter().zip(wanted).enumerate() {
                compare(&format!("{path}[{index}]"), live, wanted, &[], changes);
            }
        }
        _ if covers(live, wanted) => {}
        _ => changes.push(FieldChange { path: path.into(), from: live.clone(), to: wanted.clone() }),
    }
}

impl fmt::Display for FieldChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [&self.from, &self.to].map(|value| match value.to_string() {
            _ if value.is_null() => "(unset)".into(),
            _ if value == HIDDEN => HIDDEN.into(),
            text if text.chars().count() > SHOWN_CHARS => format!("{text:.SHOWN_CHARS$}..."),
            text => text,
        });
        write!(f, "{}: {from} -> {to}", self.path)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(kind: &str) -> Vec<String> {
        let labels = json!({"f:gone": {}, "f:app.kubernetes.io/managed-by": {}});
        let owned = json!({"f:metadata": {"f:labels": labels}, "f:data": {".": {}, "f:a": {}, "f:b": {}}});
        let live = json!({
            "apiVersion": "v1",
            "kind": kind,
            "metadata": {
                "name": "x",
                "labels": {"gone": "1", "theirs": "1", "app.kubernetes.io/managed-by": "trellis"},
                "managedFields": [{"manager": MANAGER, "fieldsV1": owned}],
            },
            "data": {"a": "old", "b": "old", "same": "1", "theirs": "1"},
        });
        let wanted = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "x"}, "data": {"a": "new", "c": "new", "same": "1"}});
        changes(&live, &wanted).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn only_trellis_s_own_fields_are_changed_added_or_removed() {
        let expected = [
            r#"data.a: "old" -> "new""#,
            r#"data.b: "old" -> (unset)"#,
            r#"data.c: (unset) -> "new""#,
            r#"metadata.labels.gone: "1" -> (unset)"#,
        ];
        assert_eq!(shown("ConfigMap"), expected);
    }

    #[test]
    fn a_secret_shows_keys_but_no_values() {
        let expected =
            ["data.a: (hidden) -> (hidden)", "data.b: (hidden) -> (unset)", "data.c: (unset) -> (hidden)"];
        assert_eq!(shown("Secret")[..3], expected);
    }
}
