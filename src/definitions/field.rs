//! Paths to a parent's fields, such as `spec.provider.workers[*].maxSurge`.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::FormatError;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Field {
    pub text: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// A map's key, or a list's index.
    Key(String),
    Each,
}

impl Field {
    pub fn starts_with(&self, key: &str) -> bool {
        matches!(self.steps.first(), Some(Step::Key(first)) if first == key)
    }

    /// It names one field, and `object` has that.
    pub fn is_set_in(&self, object: &Value) -> bool {
        let keys =
            self.steps.iter().map(|step| if let Step::Key(key) = step { Some(key.clone()) } else { None });
        keys.collect::<Option<Vec<_>>>().is_some_and(|path| value_at(object, &path).is_some())
    }

    /// The paths that it stands for in `object`: one for each item where it says `[*]`.
    pub fn expand(&self, object: &Value) -> Vec<Vec<String>> {
        self.steps.iter().fold(vec![Vec::new()], |paths, step| {
            let longer = |path: Vec<String>| {
                let keys = match step {
                    Step::Key(key) => vec![key.clone()],
                    Step::Each => {
                        let count = value_at(object, &path).and_then(Value::as_array).map_or(0, Vec::len);
                        (0..count).map(|index| index.to_string()).collect()
                    }
                };
                keys.into_iter().map(move |key| path.iter().cloned().chain([key]).collect())
            };
            paths.into_iter().flat_map(longer).collect()
        })
    }
}

/// Null reads as absent.
pub fn value_at<'a>(object: &'a Value, path: &[String]) -> Option<&'a Value> {
    let found = path.iter().try_fold(object, |value, key| match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        other => other.get(key),
    });
    found.filter(|value| !value.is_null())
}

impl TryFrom<String> for Field {
    type Error = FormatError;

    fn try_from(text: String) -> Result<Self, FormatError> {
        let steps = parse(&text).ok_or_else(|| {
            format!(
                "{text:?} is no field path: write it like spec.purpose or metadata.labels[example.com/team]"
            )
        })?;
        Ok(Self { text: text.trim_start_matches('.').into(), steps })
    }
}

fn parse(text: &str) -> Option<Vec<Step>> {
    let (mut steps, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let (key, after) = match rest.strip_prefix('[') {
            Some(inside) => inside.split_once(']')?,
            None => {
                let name = rest.strip_prefix('.').or(steps.is_empty().then_some(rest))?;
                name.split_at(name.find(['.', '[']).unwrap_or(name.len()))
            }
        };
        steps.push(match key.trim_matches(['"', '\'']) {
            "*" => Step::Each,
            key if key.is_empty()
                || key.contains(|c: char| c.is_whitespace() || c.is_control() || c == ']') =>
            {
                return None;
            }
            key => Step::Key(key.into()),
        });
        rest = after;
    }
    (1..=32).contains(&steps.len()).then_some(steps)
}

impl From<Field> for String {
    fn from(field: Field) -> Self {
        field.text
    }
}

impl JsonSchema for Field {
    fn schema_name() -> Cow<'static, str> {
        "Field".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}
