//! Decoding JSON into declared types, and saying exactly where it does not fit them.

use serde_json::Value;

use super::shape::{Field, MAX_ENTRIES, Shape, Shaped, Unknown};
use crate::base::{Cause, Cursor, Duration, MAX_VIOLATIONS, Quantity, Quoted, Violation, closest};

/// The error is the offset of what does not fit.
fn read<T: Shaped>(json: &str) -> Result<T, usize> {
    let mut value = T::default();
    Cursor::whole(json, |json| value.read(json)).map(|()| value)
}

/// `prefix` is the path of `json` in the user's file. The error is never empty.
pub fn decode<T: Shaped>(prefix: &str, json: &str) -> Result<T, Vec<Violation>> {
    read(json).map_err(|offset| {
        let unreadable =
            |why| vec![Violation::new(or_root(prefix), Cause::Invalid, format!("cannot be read: {why}"))];
        match salvage(prefix, json, T::SHAPE) {
            Ok((_, faults)) if !faults.is_empty() => faults,
            // A key that is given twice can hide the fault.
            Ok(_) => unreadable(format!("the value before byte {offset} does not fit its field")),
            Err(error) => unreadable(error.to_string()),
        }
    })
}

/// Decodes what can be decoded, and tells what was left out.
pub fn decode_leniently<T: Shaped>(json: &str) -> (T, Vec<Violation>) {
    if let Ok(object) = read(json) {
        return (object, Vec::new());
    }
    let (rest, faults) = salvage("", json, T::SHAPE).unwrap_or_default();
    (read(&rest.to_string()).unwrap_or_default(), faults)
}

fn salvage(prefix: &str, json: &str, shape: &Shape) -> serde_json::Result<(Value, Vec<Violation>)> {
    let (mut value, mut faults) = (serde_json::from_str(json)?, Vec::new());
    remove_faults(&mut value, shape, prefix, &mut faults);
    Ok((value, faults))
}

fn or_root(path: &str) -> &str {
    if path.is_empty() { "object" } else { path }
}

fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}

fn note(found: &mut Vec<Violation>, path: &str, message: impl FnOnce() -> String) {
    if found.len() < MAX_VIOLATIONS {
        found.push(Violation::new(or_root(path), Cause::Invalid, message()));
    }
}

/// Returns whether `value` itself can stay.
fn remove_faults(value: &mut Value, shape: &Shape, path: &str, faults: &mut Vec<Violation>) -> bool {
    match (shape, &mut *value) {
        (Shape::List(_), Value::Array(items)) if items.len() > MAX_ENTRIES => {
            note(faults, path, || format!("has {} entries: use at most {MAX_ENTRIES}", items.len()));
            return false;
        }
        (Shape::List(item), Value::Array(items)) => {
            let mut indices = 0..;
            let mut next_path = || format!("{path}[{}]", indices.next().unwrap_or(0));
            items.retain_mut(|value| remove_faults(value, item, &next_path(), faults));
        }
        (Shape::Map(entry), Value::Object(entries)) => entries.retain(|key, value| {
            value.is_null() || remove_faults(value, entry, &format!("{path}[{key}]"), faults)
        }),
        (Shape::Object(fields, unknown), Value::Object(entries)) => {
            entries.retain(|key, value| match fields.iter().find(|field| field.name == key) {
                Some(field) => value.is_null() || remove_faults(value, field.shape, &join(path, key), faults),
                None if *unknown == Unknown::Refused => {
                    note(faults, &join(path, key), || unknown_field(key, fields));
                    false
                }
                None => true,
            })
        }
        _ => {
            if let Some(wanted) = wanted_instead(value, shape) {
                note(faults, path, || mismatch(value, shape, wanted));
                return false;
            }
        }
    }
    true
}

fn wanted_instead(value: &Value, shape: &Shape) -> Option<&'static str> {
    let is_int32 = value.as_i64().is_some_and(|number| i32::try_from(number).is_ok());
    let (fits, wanted) = match shape {
        Shape::Text => (value.is_string(), "a string"),
        Shape::Bool => (value.is_boolean(), "true or false"),
        Shape::Int32 => (is_int32, "a whole number that fits 32 bits"),
        Shape::Int64 => (value.is_i64(), "a whole number that fits 64 bits"),
        Shape::Float => (value.is_number(), "a number"),
        Shape::Duration => (value.as_str().and_then(Duration::parse).is_some(), Duration::WANTED),
        Shape::Quantity => (Quantity::from_json(value).is_some(), Quantity::WANTED),
        Shape::IntOrString => (is_int32 || value.is_string(), "a whole number or a percentage"),
        Shape::Any => return None,
        Shape::List(_) => (false, "a list"),
        Shape::Map(_) | Shape::Object(..) => (false, "an object"),
    };
    (!fits).then_some(wanted)
}

fn mismatch(value: &Value, shape: &Shape, wanted: &str) -> String {
    match (value, shape) {
        (Value::Bool(_) | Value::Number(_), Shape::Text) => {
            format!("must be {wanted}, but reads as {value}: put it in quotes")
        }
        (Value::String(text), _) => format!("must be {wanted}, not the string {}", Quoted(text)),
        (Value::Array(_), _) => format!("must be {wanted}, not a list"),
        (Value::Object(_), _) => format!("must be {wanted}, not an object"),
        _ => format!("must be {wanted}, not {value}"),
    }
}

/// The fields that kubectl's strict validation would refuse.
pub fn unknown_fields(value: &Value, shape: &Shape) -> Vec<Violation> {
    let mut found = Vec::new();
    find_unknown(value, shape, "", &mut found);
    found
}

fn find_unknown(value: &Value, shape: &Shape, path: &str, found: &mut Vec<Violation>) {
    match (shape, value) {
        (Shape::List(item @ Shape::Object(..)), Value::Array(items)) => {
            for (index, value) in items.iter().enumerate() {
                find_unknown(value, item, &format!("{path}[{index}]"), found);
            }
        }
        (Shape::Object(fields, unknown), Value::Object(entries)) if *unknown != Unknown::Kept => {
            for (key, value) in entries {
                match fields.iter().find(|field| field.name == key) {
                    Some(field) if value.is_object() || value.is_array() => {
                        find_unknown(value, field.shape, &join(path, key), found);
                    }
                    Some(_) => {}
                    None => note(found, &join(path, key), || unknown_field(key, fields)),
                }
            }
        }
        _ => {}
    }
}

fn unknown_field(key: &str, fields: &[Field]) -> String {
    match closest(key, fields.iter().map(|field| field.name)) {
        Some(name) => format!("unknown field: did you mean \"{name}\"?"),
        None => "unknown field: remove it, or check its indentation".into(),
    }
}
