//! A parsed structure whose strings may hold `${…}`. Expressions fill in values, never syntax.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, SeqAccess},
};
use serde_json::Value;

use super::{Expression, ExpressionError, Scope, Type, Variable, literal::end_of_literal};
use crate::base::openapi::SOME_TEXT;

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Template {
    /// Null, a boolean or a number.
    Scalar(Value),
    Text(Text),
    List(Vec<Template>),
    Map(BTreeMap<String, Template>),
}

/// An evaluation that failed, and where.
#[derive(Clone, Debug)]
pub struct Fault {
    pub path: String,
    message: String,
    /// The index in the list of `forEach`.
    item: Option<usize>,
}

impl Fault {
    pub fn new(path: &str, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into(), item: None }
    }

    /// For an evaluation that could see a Secret's values, which its message may quote.
    pub fn withheld(self) -> Self {
        Self { message: "it fails (the reason is withheld, as it may quote a Secret)".into(), ..self }
    }

    pub fn of_item(self, item: Option<usize>) -> Self {
        Self { item, ..self }
    }

    /// Puts a key or an `[index]` in front of the path.
    pub fn under(self, step: &str) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        Self { path: format!("{step}{dot}{}", self.path), ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.item.map_or(Ok(()), |index| write!(f, "item {index}: "))?;
        write!(f, "{}: {}", self.path, self.message)
    }
}

impl Template {
    /// A field or an item that comes out null is left out.
    pub fn render(&self, scope: &mut Scope) -> Result<Value, Fault> {
        scope.budget.spend(1).map_err(|message| Fault::new("", message))?;
        match self {
            Self::Scalar(value) => Ok(value.clone()),
            Self::Text(text) => text.render(scope).map_err(|message| Fault::new("", message)),
            Self::List(items) => {
                let values = items.iter().enumerate().map(|(index, item)| {
                    item.render(scope).map_err(|fault| fault.under(&format!("[{index}]")))
                });
                values.filter(|value| !matches!(value, Ok(Value::Null))).collect()
            }
            Self::Map(fields) => {
                let values = fields.iter().map(|(key, field)| {
                    Ok((key.clone(), field.render(scope).map_err(|fault| fault.under(key))?))
                });
                values.filter(|entry| !matches!(entry, Ok((_, Value::Null)))).collect()
            }
        }
    }

    /// What it gives, as far as that is known before it runs. A value of unknown type is null.
    pub fn outline(&self) -> Value {
        match self {
            Self::Scalar(value) => value.clone(),
            Self::List(items) => items.iter().map(Self::outline).collect(),
            Self::Map(fields) => fields.iter().map(|(key, field)| (key, field.outline())).collect(),
            Self::Text(text) => match (self.literal(), text.whole().map(Expression::result)) {
                (Some(literal), _) => literal.into(),
                (_, None | Some(Type::String)) => SOME_TEXT.into(),
                (_, Some(Type::Bool)) => true.into(),
                _ => Value::Null,
            },
        }
    }

    /// Each string as it was written, with its path, which starts with `path`.
    pub fn texts(&self, path: &str) -> Vec<(String, &Text)> {
        match self {
            Self::Scalar(_) => Vec::new(),
            Self::Text(text) => vec![(path.into(), text)],
            Self::List(items) => items
                .iter()
                .enumerate()
                .flat_map(|(index, item)| item.texts(&format!("{path}[{index}]")))
                .collect(),
            Self::Map(fields) => {
                fields.iter().flat_map(|(key, field)| field.texts(&format!("{path}.{key}"))).collect()
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(fields) = self else { return None };
        fields.get(key)
    }

    /// The string, if it holds no expression.
    pub fn literal(&self) -> Option<&str> {
        let Self::Text(text) = self else { return None };
        text.literal()
    }

    /// The expression that is the whole string.
    pub fn whole(&self) -> Option<&Expression> {
        let Self::Text(text) = self else { return None };
        text.whole()
    }

    /// Each expression with its path, which starts with `path`.
    pub fn expressions(&self, path: &str) -> Vec<(String, &Expression)> {
        let texts = self.texts(path).into_iter();
        texts
            .flat_map(|(path, text)| text.expressions().map(move |expression| (path.clone(), expression)))
            .collect()
    }

    pub fn reads(&self, variable: Variable) -> bool {
        match self {
            Self::Scalar(_) => false,
            Self::Text(text) => text.expressions().any(|expression| expression.reads(variable)),
            Self::List(items) => items.iter().any(|item| item.reads(variable)),
            Self::Map(fields) => fields.values().any(|field| field.reads(variable)),
        }
    }
}

/// A string that may hold `${…}`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Text {
    source: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
enum Piece {
    Literal(String),
    Computed(Expression),
}

impl Text {
    /// A string that is one whole expression keeps that expression's type.
    fn render(&self, scope: &mut Scope) -> Result<Value, ExpressionError> {
        match self.whole() {
            Some(expression) => scope.json(expression),
            None => self.interpolate(scope).map(Value::String),
        }
    }

    pub fn interpolate(&self, scope: &mut Scope) -> Result<String, ExpressionError> {
        let mut text = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Literal(literal) => {
                    scope.budget.spend_bytes(literal.len())?;
                    text.push_str(literal);
                }
                Piece::Computed(expression) => match scope.json(expression)? {
                    Value::String(value) => text.push_str(&value),
                    value @ (Value::Bool(_) | Value::Number(_)) => text.push_str(&value.to_string()),
                    Value::Null => return Err("an expression inside a text has no value".into()),
                    _ => return Err("a list or a map cannot stand inside a text".into()),
                },
            }
        }
        Ok(text)
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Literal(_) => None,
            Piece::Computed(expression) => Some(expression),
        })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// The string, if it holds no expression.
    pub fn literal(&self) -> Option<&str> {
        match self.pieces.as_slice() {
            [] => Some(""),
            [Piece::Literal(literal)] => Some(literal),
            _ => None,
        }
    }

    /// The expression that is the whole string.
    pub fn whole(&self) -> Option<&Expression> {
        let [Piece::Computed(expression)] = self.pieces.as_slice() else { return None };
        Some(expression)
    }
}

impl TryFrom<String> for Text {
    type Error = ExpressionError;

    fn try_from(source: String) -> Result<Self, ExpressionError> {
        let (mut pieces, mut literal, mut rest) = (Vec::new(), String::new(), source.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                literal.extend([before, "${"]);
                rest = after;
                continue;
            }
            literal.push_str(before);
            pieces.extend((!literal.is_empty()).then(|| Piece::Literal(std::mem::take(&mut literal))));
            let (expression, after) = split_at_closing_brace(after)
                .ok_or("`${` has no closing `}`; write `$${` for a literal `${`")?;
            pieces.push(Piece::Computed(Expression::compile(expression)?));
            rest = after;
        }
        literal.push_str(rest);
        pieces.extend((!literal.is_empty()).then_some(Piece::Literal(literal)));
        Ok(Self { source, pieces })
    }
}

/// Braces in CEL's maps and strings do not close the expression.
fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let bytes = text.as_bytes();
    let (mut depth, mut at) = (0_usize, 0);
    loop {
        match bytes.get(at)? {
            b'}' if depth == 0 => return Some((text.get(..at)?, text.get(at + 1..)?)),
            b'}' => depth -= 1,
            b'{' => depth += 1,
            b'/' if text.get(at..)?.starts_with("//") => at += text.get(at..)?.find('\n').unwrap_or(0),
            b'"' | b'\'' => at = end_of_literal(text, at)? - 1,
            _ => {}
        }
        at += 1;
    }
}

impl JsonSchema for Text {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.source)
    }
}

/// By hand, so that a bad expression is reported at its own path.
impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Reader)
    }
}

struct Reader;

impl<'de> de::Visitor<'de> for Reader {
    type Value = Template;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Template, E> {
        Ok(Template::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Template, E> {
        Ok(Template::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Template, E> {
        Ok(Template::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Template, E> {
        Ok(Template::Scalar(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Template, E> {
        Ok(Template::Scalar(value.into()))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Template, E> {
        Text::try_from(value.to_owned()).map(Template::Text).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Template, A::Error> {
        let items = std::iter::from_fn(|| access.next_element().transpose());
        items.collect::<Result<_, _>>().map(Template::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Template, A::Error> {
        let mut fields = BTreeMap::new();
        while let Some(key) = access.next_key::<String>()? {
            if key.replace("$${", "").contains("${") {
                return Err(de::Error::custom(format!(
                    "the key {key:?} holds an expression: only values can"
                )));
            }
            fields.insert(key.replace("$${", "${"), access.next_value()?);
        }
        Ok(Template::Map(fields))
    }
}

impl JsonSchema for Template {
    fn schema_name() -> Cow<'static, str> {
        "Template".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({})
    }
}
