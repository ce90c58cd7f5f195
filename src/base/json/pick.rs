//! A few fields of a large object.

use serde_json::Value;

use super::Cursor;
use crate::base::set;

/// Each is the keys that lead to a field. None may lie inside another.
pub type FieldPaths = &'static [&'static [&'static str]];

/// The text of each field, or `None` where it is absent. It takes one reading and builds no tree.
/// The whole result is `None` if `json` is seen to be no object.
pub fn pick(json: &str, paths: FieldPaths) -> Option<Vec<Option<&str>>> {
    let mut found = vec![None; paths.len()];
    Cursor::whole(json, |json| pick_below(json, &[], paths, &mut found)).ok()?;
    Some(found)
}

fn pick_below<'a>(
    json: &mut Cursor<'a>,
    above: &[&str],
    paths: FieldPaths,
    found: &mut [Option<&'a str>],
) -> Option<()> {
    json.object(&mut |json, key| {
        let leads_here = |path: &&[&str]| path.get(above.len()) == Some(&key) && path.starts_with(above);
        let Some(index) = paths.iter().position(leads_here) else { return json.unchecked_value().map(drop) };
        match paths.get(index)?.split_at_checked(above.len() + 1)? {
            (_, []) => *found.get_mut(index)? = Some(json.unchecked_value()?),
            (here, _) if json.peek() == Some(b'{') => pick_below(json, here, paths, found)?,
            _ => _ = json.unchecked_value()?,
        }
        Some(())
    })
}

/// A copy of `object` with only those fields.
pub fn narrowed(object: &Value, paths: FieldPaths) -> Value {
    let mut copy = Value::Null;
    for path in paths {
        if let Some(value) = path.iter().try_fold(object, |value, key| value.get(key)) {
            set(&mut copy, path, value.clone());
        }
    }
    copy
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PATHS: FieldPaths = &[&["spec", "dns"], &["spec", "provider", "type"], &["status", "type"]];

    #[test]
    fn a_field_is_found_only_at_its_own_path() {
        let provider = json!({"type": "aws", "workers": [{"type": "large"}]});
        let object =
            json!({"dns": 1, "spec": {"dns": {"a": "}"}, "provider": provider, "type": 2}, "status": "x"});
        assert_eq!(
            pick(&object.to_string(), PATHS),
            Some(vec![Some(r#"{"a":"}"}"#), Some(r#""aws""#), None])
        );
        assert_eq!(
            narrowed(&object, PATHS),
            json!({"spec": {"dns": {"a": "}"}, "provider": {"type": "aws"}}})
        );
        assert_eq!(pick(r#"{"spec": {"dns": 1}"#, PATHS), None);
    }
}
