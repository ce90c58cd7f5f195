//! JSON as a tree.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

/// Parses what an API server sent. It stores deeper nesting than serde_json reads, so a part that
/// is too deep becomes null: one such object must not hide itself, nor its neighbours in a list.
pub fn decode(json: &[u8]) -> serde_json::Result<Value> {
    fn salvage(raw: &RawValue, levels: u8) -> Value {
        let text = raw.get();
        if let Ok(value) = serde_json::from_str(text) {
            return value;
        }
        let Some(levels) = levels.checked_sub(1) else { return Value::Null };
        if let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
            return fields.into_iter().map(|(key, raw)| (key, salvage(raw, levels))).collect();
        }
        let items = serde_json::from_str::<Vec<&RawValue>>(text);
        items.map_or(Value::Null, |items| items.into_iter().map(|raw| salvage(raw, levels)).collect())
    }
    serde_json::from_slice(json).or_else(|_| Ok(salvage(serde_json::from_slice(json)?, 6)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Object;

    #[test]
    fn a_part_that_is_too_deep_hides_nothing_else() {
        let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
        let list = format!(
            r#"{{"items":[{{"metadata":{{"name":"a"}},"spec":{deep}}},{{"metadata":{{"name":"b"}}}}]}}"#
        );
        let decoded = decode(list.as_bytes()).unwrap();
        assert_eq!(decoded.items("/items").iter().map(Object::name).collect::<Vec<_>>(), ["a", "b"]);
        assert!(decode(b"{").is_err());
    }
}
