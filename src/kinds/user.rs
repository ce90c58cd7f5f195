//! Joining the user's defaults and rules with the built-in ones. Without any, no JSON tree is built.

use json_patch::{AddOperation, PatchOperation, ReplaceOperation, jsonptr::Pointer};
use serde_json::Value;

use super::{Kind, Subject, review::only_new};
use crate::{
    custom,
    verdict::{Cause, Verdict, Violation},
};

pub fn patched(json: &str, patch: &[PatchOperation]) -> Result<Value, Violation> {
    let unreadable = |error: String| {
        Violation::new("object", Cause::Invalid, format!("cannot be read: {error}")).binding()
    };
    let mut value = serde_json::from_str(json).map_err(|error| unreadable(error.to_string()))?;
    json_patch::patch_unsafe(&mut value, patch).map_err(|error| unreadable(error.to_string()))?;
    Ok(value)
}

/// Built-in defaults follow from other fields, as the node mask does from `maxPods`. So the user's
/// values go into the client's object, and the built-in defaults are worked out again from that.
pub fn with_defaults(
    kind: &Kind,
    subject: &Subject,
    mut patch: Vec<PatchOperation>,
) -> Result<Vec<PatchOperation>, Violation> {
    let builtin = patch.len();
    custom::add_defaults(kind, subject, &mut patch)?;
    let Some(users) = patch.get(builtin..).filter(|users| !users.is_empty()) else { return Ok(patch) };
    let original = patched(subject.object, &[])?;
    let mut own = original.clone();
    let all_fit = users.iter().all(|operation| match operation {
        PatchOperation::Add(AddOperation { path, value })
        | PatchOperation::Replace(ReplaceOperation { path, value }) => graft(&mut own, path, value).is_some(),
        _ => false,
    });
    let layered = patched(subject.object, &patch)?;
    let object = if all_fit { &own } else { &layered }.to_string();
    let mut defaulted = patched(&object, &kind.builtin_defaults(&Subject { object: &object, ..*subject })?)?;
    // Some built-in defaults apply only to an absent object, such as `cri`. A user's default for
    // one field of it does not switch them off.
    add_missing(&mut defaulted, layered);
    Ok(json_patch::diff(&original, &defaulted).0)
}

fn add_missing(target: &mut Value, source: Value) {
    match (target, source) {
        (Value::Object(fields), Value::Object(source)) => {
            source
                .into_iter()
                .for_each(|(key, value)| add_missing(fields.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(items), Value::Array(source)) => {
            items.iter_mut().zip(source).for_each(|(item, value)| add_missing(item, value));
        }
        (absent @ Value::Null, value) => *absent = value,
        _ => {}
    }
}

/// Sets a value, making the objects on the way. It fails at a list entry that is not there.
fn graft(mut target: &mut Value, path: &Pointer, value: &Value) -> Option<()> {
    for token in path.tokens() {
        if target.is_null() && token.to_index().is_err() {
            *target = serde_json::Map::new().into();
        }
        target = match target {
            Value::Object(fields) => fields.entry(token.decoded()).or_insert(Value::Null),
            Value::Array(items) => items.get_mut(token.decoded().parse::<usize>().ok()?)?,
            _ => return None,
        };
    }
    value.clone_into(target);
    Some(())
}

pub fn verdict(kind: &Kind, subject: &Subject) -> Verdict {
    if subject.config.rules.is_empty() && subject.config.defaults.is_empty() {
        return (kind.rules.verdict)(subject);
    }
    let object = match kind.defaulted(subject) {
        Ok(defaulted) => defaulted.to_string(),
        Err(violation) => {
            let mut verdict = (kind.rules.verdict)(subject);
            if !verdict.violations.contains(&violation) {
                verdict.violations.push(violation);
            }
            return verdict;
        }
    };
    let subject = &Subject { object: &object, ..*subject };
    let mut verdict = (kind.rules.verdict)(subject);
    let stored = |old| {
        let unchanged = Subject { object: old, ..*subject };
        let defaulted = kind.defaulted(&unchanged).map(|defaulted| defaulted.to_string());
        custom::violations(kind, &Subject { object: defaulted.as_deref().unwrap_or(old), ..unchanged })
    };
    verdict
        .violations
        .extend(only_new(custom::violations(kind, subject), || subject.old.map(stored).unwrap_or_default()));
    verdict
}
