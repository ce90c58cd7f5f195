//! The configuration's JSON schema, and holding a document against its keys.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use super::Config;
use crate::{
    base::{Problems, set},
    builtin,
    model::Group,
};

impl Config {
    /// Draft 7, with no references and no alternatives. It does not say that null is allowed.
    pub fn schema() -> Value {
        let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        let mut schema = settings.into_generator().into_root_schema_for::<Self>().to_value();
        simplify(&mut schema);
        // Which groups there are is known only here, above both the built-ins and the definitions.
        let kinds = builtin::kinds(&builtin::Settings::default().into());
        let groups = kinds.iter().flat_map(|kind| &kind.groups).filter(|group| group.is_replaceable);
        let mut names: Vec<_> = groups.map(Group::name).collect();
        names.dedup();
        set(&mut schema, &["properties", "companions", "items", "properties", "replaces", "enum"], names);
        schema
    }
}

fn simplify(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return *schema = Map::new().into() };
    keywords.retain(|keyword, _| keyword != "format" && keyword != "$schema");
    // An `Option` is its type or null.
    if let Some(Value::Array(alternatives)) = keywords.remove("anyOf")
        && let Some(Value::Object(first)) = alternatives.into_iter().next()
    {
        first.into_iter().for_each(|(keyword, value)| _ = keywords.entry(keyword).or_insert(value));
    }
    if let Some(types @ Value::Array(_)) = keywords.get_mut("type") {
        *types = types[0].clone();
    }
    if let Some(Value::Array(choices)) = keywords.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    keywords.get_mut("items").into_iter().for_each(simplify);
    keywords
        .get_mut("additionalProperties")
        .filter(|values| values.is_object())
        .into_iter()
        .for_each(simplify);
    let properties = keywords.get_mut("properties").and_then(Value::as_object_mut);
    properties.into_iter().flat_map(Map::values_mut).for_each(simplify);
}

/// Reports every unknown key and every value of the wrong type, and drops the keys that are null,
/// which is how Helm and people leave a key unset.
pub fn tidy(value: &mut Value, schema: &Value, path: &str, problems: &mut Problems) {
    if let Some(wanted) = mismatch(value, schema) {
        return problems.add(path, format!("must be {wanted}"));
    }
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                tidy(item, &schema["items"], &format!("{path}[{index}]"), problems);
            }
        }
        Value::Object(fields) => tidy_fields(fields, schema, path, problems),
        _ => {}
    }
}

fn tidy_fields(fields: &mut Map<String, Value>, schema: &Value, path: &str, problems: &mut Problems) {
    let at = |key: &str| if path.is_empty() { key.into() } else { format!("{path}.{key}") };
    let known = schema["properties"].as_object();
    let before = problems.0.len();
    fields.retain(|key, value| {
        match known.map_or(Ok(&schema["additionalProperties"]), |known| known.get(key).ok_or(known)) {
            // Dropping the label would make the selector match more than was meant.
            Ok(_) if value.is_null() && path.ends_with("matchLabels") => {
                problems.add(&at(key), "has no value: give one, or use matchExpressions with Exists");
            }
            Ok(_) if value.is_null() => return false,
            Ok(schema) => tidy(value, schema, &at(key), problems),
            Err(known) => problems.add(&at(key), format!("unknown key: {}", advice(key, known.keys()))),
        }
        true
    });
    // A required key that is misspelt has been reported already.
    let required = schema["required"].as_array().filter(|_| problems.0.len() == before);
    for key in required.into_iter().flatten().filter_map(Value::as_str) {
        problems.refuse_if(!fields.contains_key(key), &at(key), "is required");
    }
}

fn advice<'a>(wrong: &str, known: impl Iterator<Item = &'a String>) -> String {
    let known: Vec<_> = known.map(String::as_str).collect();
    match crate::base::closest(wrong, known.iter().copied()) {
        Some(near) => format!("did you mean {near}?"),
        None => format!("the keys here are {}", known.join(", ")),
    }
}

/// What the value should have been.
fn mismatch(value: &Value, schema: &Value) -> Option<String> {
    if let Some(choices) = schema["enum"].as_array() {
        let names: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
        return (!choices.contains(value)).then(|| format!("one of {}", names.join(", ")));
    }
    let (fits, wanted) = match schema["type"].as_str()? {
        "string" if schema["title"] == "duration" => {
            (value.is_string(), "a duration, such as 90s, 2m or 1h30m")
        }
        "string" if value.is_array() || value.is_object() => {
            (false, "a string. If it is an expression, put it in quotes")
        }
        "string" => (value.is_string(), "a string: put it in quotes"),
        "boolean" => (value.is_boolean(), "true or false, without quotes"),
        "integer" => (value.is_u64(), "a whole number that is not negative, without quotes"),
        "array" => (value.is_array(), "a list"),
        "object" => (value.is_object(), "a map"),
        _ => return None,
    };
    (!fits).then(|| wanted.into())
}
