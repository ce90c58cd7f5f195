//! The fields in which a live object differs from what is derived.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;
use serde_json::Value;

use crate::{
    base::{NAME_LABEL, Object, ObjectRef, Quantity, SECRET, managed_fields::MANAGER},
    model::{drift::covers, marks::is_mark},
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
                if path.is_empty() && key == "apiVersion"
                    || path.starts_with("metadata.") && is_automatic(key)
                {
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
        (Value::Array(live), Value::Array(wanted)) => {
            let gone = live.iter().filter(|item| !wanted.iter().any(|other| covers(item, other)));
            let new = wanted.iter().filter(|item| !live.iter().any(|other| covers(other, item)));
            let pairs = gone
                .map(|item| (item.clone(), Value::Null))
                .chain(new.map(|item| (Value::Null, item.clone())));
            changes.extend(pairs.map(|(from, to)| FieldChange { path: format!("{path}[]"), from, to }));
        }
        _ if covers(live, wanted) || is_respelt(path, live, wanted) => {}
        _ => changes.push(FieldChange { path: path.into(), from: live.clone(), to: wanted.clone() }),
    }
}

fn is_automatic(key: &str) -> bool {
    is_mark(key) || key == NAME_LABEL
}

/// The API server stores `1000m` as `1`.
fn is_respelt(path: &str, live: &Value, wanted: &Value) -> bool {
    let holds_quantities = [".hard.", ".limits", ".requests."].iter().any(|part| path.contains(part));
    holds_quantities
        && Quantity::from_json(live).is_some_and(|live| Some(live) == Quantity::from_json(wanted))
}

impl fmt::Display for FieldChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [&self.from, &self.to].map(|value| match value.to_string() {
            _ if value.is_null() => "(unset)".into(),
            _ if value == HIDDEN => HIDDEN.into(),
            text if text.chars().count() > SHOWN_CHARS => format!("{text:.SHOWN_CHARS$}..."),
            text => text,
        });
        // A create makes Trellis the owner of the API server's defaults too, and those come back.
        let may_return = self.to.is_null() && self.path.starts_with("spec.") && !self.path.ends_with("[]");
        write!(f, "{}: {from} -> {}", self.path, if may_return { "(unset, or its default)" } else { &to })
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
    fn a_list_shows_the_items_that_come_and_go_and_a_respelt_quantity_is_no_change() {
        let live = json!({"spec": {"hard": {"cpu": "1", "pods": "5"}, "from": ["a", "b"]}});
        let wanted = json!({"spec": {"hard": {"cpu": "1000m", "pods": 5}, "from": ["b", "c", "d"]}});
        let shown: Vec<_> = changes(&live, &wanted).iter().map(ToString::to_string).collect();
        assert_eq!(
            shown,
            [
                r#"spec.from[]: "a" -> (unset)"#,
                r#"spec.from[]: (unset) -> "c""#,
                r#"spec.from[]: (unset) -> "d""#
            ]
        );
    }

    #[test]
    fn a_secret_shows_keys_but_no_values() {
        let expected =
            ["data.a: (hidden) -> (hidden)", "data.b: (hidden) -> (unset)", "data.c: (unset) -> (hidden)"];
        assert_eq!(shown("Secret")[..3], expected);
    }
}
