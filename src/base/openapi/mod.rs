//! Holding an object against an OpenAPI schema, as the API server would.

mod kubernetes;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

pub use self::kubernetes::{RELEASE, kinds, of_kubernetes};
use super::{Object, Quantity, Quoted, closest};

/// Stands for a text that an expression will give. Only its type is checked.
pub const SOME_TEXT: &str = "\0";

#[derive(Clone, Copy)]
pub struct Schema<'a>(pub &'a Value);

/// No message quotes a value that could be a Secret's.
#[derive(Debug, PartialEq, Eq)]
pub struct Mistake {
    pub path: String,
    pub message: String,
}

/// The kind and the schema of each version that a CustomResourceDefinition serves.
pub fn of_crd(crd: &Value) -> impl Iterator<Item = (String, &Value)> {
    let served = crd.items("/spec/versions").iter().filter(|version| version["served"] != false);
    served.map(|version| {
        let api_version =
            [crd.text("/spec/group"), version.text("/name")].map(Option::unwrap_or_default).join("/");
        (api_version, &version["schema"]["openAPIV3Schema"])
    })
}

fn joined(path: &str, key: &str) -> String {
    if path.is_empty() { key.into() } else { format!("{path}.{key}") }
}

impl<'a> Schema<'a> {
    fn of(schema: &'a Value) -> Self {
        schema.text("/$ref").and_then(kubernetes::definition).unwrap_or(Self(schema))
    }

    /// The schema of a field, or with `None` that of any item. `Ok(None)` if anything may stand there.
    pub fn child(self, key: Option<&str>) -> Result<Option<Self>, String> {
        let (fields, values) = (self.0["properties"].as_object(), &self.0["additionalProperties"]);
        let is_open = self.0["x-kubernetes-preserve-unknown-fields"] == true || *values == true;
        match (key, fields) {
            (None, _) => {
                Ok([&self.0["items"], values].into_iter().find(|schema| schema.is_object()).map(Self::of))
            }
            (Some(key), Some(fields)) if fields.contains_key(key) => Ok(Some(Self::of(&fields[key]))),
            _ if values.is_object() => Ok(Some(Self::of(values))),
            _ if is_open || self.0["type"].is_null() => Ok(None),
            (Some(_), _) if self.0["type"] != "object" => {
                Err("unknown field: what holds it is no map".into())
            }
            (Some(_), _) if self.0["x-kubernetes-embedded-resource"] == true => Ok(None),
            (Some(key), fields) => {
                Err(unknown_field(key, fields.into_iter().flatten().map(|(name, _)| name.as_str())))
            }
        }
    }

    /// The mistakes in a whole object. Its type and its metadata are checked elsewhere. A null counts as absent.
    pub fn mistakes(self, object: &Value) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        self.check_fields(object, "", &mut mistakes);
        mistakes
    }

    pub fn check(self, value: &Value, path: &str, mistakes: &mut Vec<Mistake>) {
        if value.is_null() {
            return;
        } else if let Some(message) = self.wrong_type(value).or_else(|| self.wrong_value(value)) {
            return mistakes.push(Mistake { path: path.into(), message });
        }
        if let (Value::Array(items), Ok(Some(schema))) = (value, self.child(None)) {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| schema.check(item, &format!("{path}[{index}]"), mistakes));
        } else if value.is_object() {
            self.check_fields(value, path, mistakes);
        }
    }

    fn check_fields(self, object: &Value, path: &str, mistakes: &mut Vec<Mistake>) {
        let is_header =
            |key: &str| path.is_empty() && matches!(key, "apiVersion" | "kind" | "metadata" | "status");
        let before = mistakes.len();
        for (key, value) in object.as_object().into_iter().flatten().filter(|(key, _)| !is_header(key)) {
            match self.child(Some(key)) {
                Ok(schema) => {
                    schema.into_iter().for_each(|schema| schema.check(value, &joined(path, key), mistakes))
                }
                Err(message) => mistakes.push(Mistake { path: joined(path, key), message }),
            }
        }
        // A required field that is misspelt has been reported already.
        let required = if mistakes.len() == before { self.0.items("/required") } else { &[] };
        for key in required.iter().filter_map(Value::as_str) {
            if object.get(key).is_none() && self.0["properties"][key]["default"].is_null() && !is_header(key)
            {
                mistakes.push(Mistake { path: joined(path, key), message: "is required".into() });
            }
        }
    }

    fn wrong_type(self, value: &Value) -> Option<String> {
        let (fits, wanted) = match self.0["type"].as_str() {
            _ if self.0["format"] == "quantity" => (value.is_string() || value.is_number(), Quantity::WANTED),
            _ if self.0["x-kubernetes-int-or-string"] == true => {
                (value.is_string() || value.is_i64(), "a whole number or a string")
            }
            Some("string") if value.is_object() || value.is_array() => (false, "a string"),
            Some("string") => (value.is_string(), "a string: put it in quotes, or use string()"),
            Some("integer") => (value.is_i64(), "a whole number: remove the quotes, or use int()"),
            Some("number") => (value.is_number(), "a number"),
            Some("boolean") => (value.is_boolean(), "true or false, without quotes"),
            Some("array") => (value.is_array(), "a list"),
            Some("object") => (value.is_object(), "a map"),
            _ => return None,
        };
        (!fits).then(|| format!("must be {wanted}"))
    }

    fn wrong_value(self, value: &Value) -> Option<String> {
        let schema = self.0;
        let size = value.as_str().map(|text| text.chars().count()).or(value.as_array().map(Vec::len));
        let (amount, bounds) = match size {
            _ if value == SOME_TEXT => return None,
            Some(size) if value.is_string() => (Some(size as f64), ["minLength", "maxLength"]),
            Some(size) => (Some(size as f64), ["minItems", "maxItems"]),
            None => (value.as_f64(), ["minimum", "maximum"]),
        };
        let [least, most] = bounds.map(|key| schema[key].as_f64().zip(amount));
        let breach = [least.map(|(least, amount)| amount < least), most.map(|(most, amount)| amount > most)];
        if let Some((key, _)) = bounds.iter().zip(breach).find(|(_, breach)| *breach == Some(true)) {
            return Some(format!("breaks the schema's {key} of {}", schema[key]));
        }
        let (text, choices) = (value.as_str()?, schema.items("/enum"));
        let choices = || choices.iter().filter_map(Value::as_str);
        if !text.is_empty() && choices().next().is_some() && choices().all(|choice| choice != text) {
            return Some(match closest(text, choices()) {
                Some(near) => format!("{} is unknown: did you mean {near:?}?", Quoted(text)),
                None => format!("must be one of {}", choices().collect::<Vec<_>>().join(", ")),
            });
        }
        let misses = |pattern: &&str| regex::Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(text));
        match schema.text("/format") {
            Some("quantity") if Quantity::from_json(value).is_none() => {
                Some(format!("{} is not {}", Quoted(text), Quantity::WANTED))
            }
            Some("byte") if BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).is_err() => {
                Some("must be base64".into())
            }
            _ => schema.text("/pattern").filter(misses).map(|pattern| format!("must match {pattern}")),
        }
    }
}

pub fn unknown_field<'a>(key: &str, known: impl Iterator<Item = &'a str>) -> String {
    match closest(key, known) {
        Some(near) => format!("unknown field: did you mean {near:?}?"),
        None => "unknown field: remove it, or check its indentation".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{ApiKind, yaml};

    fn mistakes(schema: Schema, object: &str) -> Vec<String> {
        let found = schema.mistakes(&yaml::parse(object).unwrap()[0].value);
        found.iter().map(|mistake| format!("{}: {}", mistake.path, mistake.message)).collect()
    }

    #[test]
    fn kubernetess_own_kinds_are_checked_at_every_depth() {
        for (kind, object, expected) in [
            ("Service", "spec: {ports: [{port: 80, targetPort: web}], type: ''}", ""),
            ("Service", "spec: {ports: [{port: '80'}]}", "spec.ports[0].port: must be a whole number"),
            (
                "Service",
                "spec: {type: Nodeport}",
                "spec.type: \"Nodeport\" is unknown: did you mean \"NodePort\"?",
            ),
            (
                "ResourceQuota",
                "spec: {hard: {cpu: 0.5, memory: 16GB}}",
                "spec.hard.memory: \"16GB\" is not a quantity",
            ),
            ("Secret", "data: {key: plain text}", "data.key: must be base64"),
        ] {
            let schema = of_kubernetes(&ApiKind::new("v1", kind)).unwrap().unwrap();
            let found = mistakes(schema, object).join("\n");
            assert!(
                found.starts_with(expected) && found.is_empty() == expected.is_empty(),
                "{object}: {found}"
            );
        }
    }

    #[test]
    fn a_crd_adds_bounds_and_required_fields_and_may_keep_unknown_ones() {
        let schema = "{type: object, required: [a, b], properties: {a: {type: string, pattern: '^x', maxLength: 2}, \
                      b: {type: integer, default: 1}, c: {type: object, x-kubernetes-preserve-unknown-fields: true}}}";
        let schema = &yaml::parse(schema).unwrap()[0].value;
        let found = ["{a: x, c: {any: 1}}", "{b: 1}", "{a: z}", "{a: xyz}"]
            .map(|object| mistakes(Schema(schema), object).concat());
        assert_eq!(
            found,
            ["", "a: is required", "a: must match ^x", "a: breaks the schema's maxLength of 2"]
        );
    }
}
