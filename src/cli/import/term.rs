//! A value of a policy, as far as it is known without a trigger. What is not known is CEL.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// Null, a boolean, a number or a string.
    Scalar(Value),
    /// Two or more pieces of one string.
    Text(Vec<Term>),
    List(Vec<Term>),
    Map(BTreeMap<String, Term>),
    Code(Code),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Code {
    /// It fails if a field on the way is absent.
    pub source: String,
    /// The same value as an optional, if it can be absent.
    pub optional: Option<String>,
    pub shape: Shape,
    pub level: Level,
}

/// What is known of a value's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Unknown,
    Bool,
    Number,
    Text,
    List,
    TextList,
    Map,
    TextMap,
    Object,
    /// A ConfigMap or a Secret.
    ObjectWithData,
    Metadata,
    Request,
    UserInfo,
}

/// The outermost operator of an expression, from the one that binds most tightly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Primary,
    Sum,
    Comparison,
    And,
    Or,
    Choice,
}

impl Shape {
    pub fn is_list(self) -> bool {
        matches!(self, Self::List | Self::TextList)
    }

    pub fn is_map(self) -> bool {
        matches!(self, Self::Map | Self::TextMap | Self::Object | Self::ObjectWithData | Self::Metadata)
    }

    pub fn of_items(self) -> Self {
        if matches!(self, Self::TextList | Self::TextMap) { Self::Text } else { Self::Unknown }
    }
}

impl From<&str> for Term {
    fn from(text: &str) -> Self {
        Self::Scalar(text.into())
    }
}

impl From<bool> for Term {
    fn from(truth: bool) -> Self {
        Self::Scalar(truth.into())
    }
}

impl From<&Value> for Term {
    fn from(value: &Value) -> Self {
        match value {
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(fields) => {
                Self::Map(fields.iter().map(|(key, field)| (key.clone(), field.into())).collect())
            }
            scalar => Self::Scalar(scalar.clone()),
        }
    }
}

impl Term {
    pub fn code(source: impl Into<String>, shape: Shape) -> Self {
        Self::operation(source, shape, Level::Primary)
    }

    pub fn operation(source: impl Into<String>, shape: Shape, level: Level) -> Self {
        Self::Code(Code { source: source.into(), optional: None, shape, level })
    }

    /// One string of these pieces.
    pub fn text(pieces: impl IntoIterator<Item = Self>) -> Self {
        let mut joined = Vec::new();
        let flat = pieces.into_iter().flat_map(|piece| match piece {
            Self::Text(inner) => inner,
            Self::Scalar(value) if !value.is_string() => vec![value.to_string().as_str().into()],
            other => vec![other],
        });
        for piece in flat.filter(|piece| piece.literal() != Some("")) {
            match (joined.last_mut(), piece.literal()) {
                (Some(Self::Scalar(Value::String(last))), Some(more)) => last.push_str(more),
                _ => joined.push(piece),
            }
        }
        match joined.as_slice() {
            [] => "".into(),
            [only] => only.stringified(),
            _ => Self::Text(joined),
        }
    }

    fn stringified(&self) -> Self {
        match self.shape() {
            Shape::Text => self.clone(),
            _ => Self::code(format!("string({})", self.cel()), Shape::Text),
        }
    }

    pub fn literal(&self) -> Option<&str> {
        let Self::Scalar(value) = self else { return None };
        value.as_str()
    }

    pub fn truth(&self) -> Option<bool> {
        let Self::Scalar(value) = self else { return None };
        value.as_bool()
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(fields) = self else { return None };
        fields.get(key)
    }

    pub fn optional(&self) -> Option<&str> {
        let Self::Code(code) = self else { return None };
        code.optional.as_deref()
    }

    pub fn shape(&self) -> Shape {
        match self {
            Self::Scalar(Value::Bool(_)) => Shape::Bool,
            Self::Scalar(Value::Number(_)) => Shape::Number,
            Self::Scalar(Value::String(_)) | Self::Text(_) => Shape::Text,
            Self::Scalar(_) => Shape::Unknown,
            Self::List(items) if items.iter().all(|item| item.shape() == Shape::Text) => Shape::TextList,
            Self::List(_) => Shape::List,
            Self::Map(_) => Shape::Map,
            Self::Code(code) => code.shape,
        }
    }

    pub fn cel(&self) -> String {
        match self {
            Self::Scalar(Value::String(text)) => quoted(text),
            Self::Scalar(value) => value.to_string(),
            Self::Text(pieces) => {
                Vec::from_iter(pieces.iter().map(|piece| piece.stringified().within(Level::Sum))).join(" + ")
            }
            Self::List(items) => format!("[{}]", listed(items)),
            Self::Map(fields) => {
                let entries = fields.iter().map(|(key, field)| format!("{}: {}", quoted(key), field.cel()));
                format!("{{{}}}", Vec::from_iter(entries).join(", "))
            }
            Self::Code(code) => code.source.clone(),
        }
    }

    /// As CEL, in brackets if its operator binds more loosely than `level`.
    pub fn within(&self, level: Level) -> String {
        let own = match self {
            Self::Code(code) => code.level,
            Self::Text(_) => Level::Sum,
            _ => Level::Primary,
        };
        if own > level { format!("({})", self.cel()) } else { self.cel() }
    }

    pub fn method(&self, name: &str, arguments: &[Self], shape: Shape) -> Self {
        Self::code(format!("{}.{name}({})", self.within(Level::Primary), listed(arguments)), shape)
    }

    /// The value, or `fallback` if it is absent.
    pub fn or_if_absent(&self, fallback: &Self) -> Self {
        let Some(optional) = self.optional() else { return self.clone() };
        let shape = match (self.shape(), fallback.shape()) {
            (own, other) if own == other || (own.is_map() && other.is_map()) => own,
            (own, other) if (own.is_list() || own == Shape::Unknown) && other.is_list() => Shape::List,
            _ => Shape::Unknown,
        };
        Self::code(format!("{optional}.orValue({})", fallback.cel()), shape)
    }

    /// A field by a name that is written out.
    pub fn field(&self, name: &str) -> Self {
        if let Self::Map(fields) = self {
            return fields.get(name).cloned().unwrap_or(Self::Scalar(Value::Null));
        }
        let (shape, always_exists) = match (self.shape(), name) {
            (Shape::Object | Shape::ObjectWithData, "metadata") => (Shape::Metadata, true),
            (Shape::Object | Shape::ObjectWithData, "kind" | "apiVersion") => (Shape::Text, true),
            (Shape::ObjectWithData, "data") => (Shape::TextMap, false),
            (Shape::Metadata, "name" | "namespace" | "uid") => (Shape::Text, true),
            (Shape::Metadata, "labels" | "annotations") => (Shape::TextMap, true),
            (other, _) => (other.of_items(), false),
        };
        match is_identifier(name) {
            true => self.step(&format!(".{name}"), &format!(".?{name}"), shape, always_exists),
            false => self.index(&name.into()),
        }
    }

    /// An item of a list, or a field by a computed name.
    pub fn index(&self, key: &Self) -> Self {
        let key = key.cel();
        self.step(&format!("[{key}]"), &format!("[?{key}]"), self.shape().of_items(), false)
    }

    fn step(&self, step: &str, optional_step: &str, shape: Shape, always_exists: bool) -> Self {
        let base = self.within(Level::Primary);
        let optional = match self.optional() {
            Some(optional) => Some(format!("{optional}{optional_step}")),
            None => (!always_exists).then(|| format!("{base}{optional_step}")),
        };
        Self::Code(Code { source: format!("{base}{step}"), optional, shape, level: Level::Primary })
    }

    /// As it stands in a definition: the structure as it is, and `${…}` for what is computed.
    pub fn template(&self) -> Value {
        match self {
            Self::Scalar(Value::String(text)) => text.replace("${", "$${").into(),
            Self::Scalar(value) => value.clone(),
            Self::List(items) => items.iter().map(Self::template).collect(),
            Self::Map(fields) => fields.iter().map(|(key, field)| (key, field.template())).collect(),
            Self::Code(code) => format!("${{{}}}", code.source).into(),
            Self::Text(pieces) => {
                let piece = |piece: &Self| match piece.literal() {
                    // A `$` just before `${` would escape it.
                    Some(text) if text.ends_with('$') => format!("${{{}}}", quoted(text)),
                    _ => piece.template().as_str().unwrap_or_default().to_owned(),
                };
                pieces.iter().map(piece).collect::<String>().into()
            }
        }
    }

    /// Each chain of names that it reads, such as `object.metadata.name`.
    pub fn paths(&self) -> Vec<String> {
        static PATH: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"'(?:[^'\\]|\\.)*'|[\w.]+(?:\?[\w.]+)*").ok());
        let source = self.cel();
        let found = PATH.iter().flat_map(|path| path.find_iter(&source)).map(|found| found.as_str());
        found.filter(|path| !path.starts_with('\'')).map(|path| path.replace('?', "")).collect()
    }

    pub fn reads(&self, start: &str) -> bool {
        let continues = |rest: &str| rest.is_empty() || rest.starts_with('.');
        self.paths().iter().any(|path| path.strip_prefix(start).is_some_and(continues))
    }
}

pub fn listed(terms: &[Term]) -> String {
    Vec::from_iter(terms.iter().map(Term::cel)).join(", ")
}

pub fn is_identifier(name: &str) -> bool {
    const RESERVED: &str = "as break const continue else false for function if import in let loop null package \
                            return true var void while";
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !RESERVED.split(' ').any(|word| word == name)
}

fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '\'' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    });
    format!("'{}'", escaped.collect::<String>())
}
