//! CEL's values. Those that come from JSON are borrowed, so reading a parent costs no copy of it.

use std::{cmp::Ordering, collections::BTreeMap, net::IpAddr, ops::Deref, sync::Arc};

use ipnet::IpNet;
use serde_json::Value;

use super::{
    ExpressionError,
    budget::Budget,
    library::{Amount, Moment, NamedFormat, Url},
    pattern::Pattern,
    types::Type,
};
use crate::base::Quoted;

pub type Outcome<'a> = Result<Datum<'a>, ExpressionError>;

#[derive(Clone)]
pub enum Datum<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Str<'a>),
    Bytes(Arc<[u8]>),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Arc<Datum<'a>>>),
    Timestamp(Moment),
    /// In nanoseconds.
    Duration(i64),
    Type(Type),
    Url(Arc<Url>),
    Ip(IpAddr),
    Cidr(IpNet),
    Quantity(Arc<Amount>),
    Semver(Arc<semver::Version>),
    Format(&'static NamedFormat),
    /// A regular expression that was compiled with the expression.
    Pattern(Arc<Pattern>),
}

#[derive(Clone)]
pub enum Str<'a> {
    Borrowed(&'a str),
    Shared(Arc<str>),
}

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

#[derive(Clone)]
pub enum List<'a> {
    Json(&'a [Value]),
    Built(Arc<[Datum<'a>]>),
}

impl<'a> List<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Json(items) => items.len(),
            Self::Built(items) => items.len(),
        }
    }

    pub fn get(&self, index: usize) -> Option<Datum<'a>> {
        match self {
            Self::Json(items) => items.get(index).map(Datum::from),
            Self::Built(items) => items.get(index).cloned(),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Datum<'a>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}

/// A map's key. `1` and `1u` are the same key.
#[derive(Clone)]
pub struct Key<'a>(Datum<'a>);

impl<'a> Key<'a> {
    pub fn new(key: Datum<'a>) -> Result<Self, ExpressionError> {
        match key {
            Datum::Bool(_) | Datum::Int(_) | Datum::Uint(_) | Datum::String(_) => Ok(Self(key)),
            other => Err(other.mismatch("a string as key")),
        }
    }

    fn rank(&self) -> (Option<&str>, Option<i128>, bool) {
        let text = if let Datum::String(text) = &self.0 { Some(&**text) } else { None };
        (text, self.0.whole_number(), matches!(self.0, Datum::Bool(true)))
    }
}

impl Ord for Key<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Key<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Eq for Key<'_> {}

#[derive(Clone)]
pub enum Map<'a> {
    /// A null field reads as absent, as it does once the API server has stored the object.
    Json(&'a serde_json::Map<String, Value>),
    Built(Arc<BTreeMap<Key<'a>, Datum<'a>>>),
}

impl<'a> Map<'a> {
    pub fn get(&self, key: &Datum<'a>) -> Option<Datum<'a>> {
        match (self, key) {
            (Self::Json(fields), Datum::String(key)) => {
                fields.get(&**key).filter(|value| !value.is_null()).map(Datum::from)
            }
            (Self::Json(_), _) => None,
            (Self::Built(entries), _) => {
                let is_key = key.whole_number().is_some() || Key::new(key.clone()).is_ok();
                entries.get(&Key(key.clone())).filter(|_| is_key).cloned()
            }
        }
    }

    /// In the order of the keys, so that repair derives what admission did.
    pub fn entries(&self, budget: &mut Budget) -> Result<Vec<(Datum<'a>, Datum<'a>)>, ExpressionError> {
        let entries: Vec<_> = match self {
            Self::Json(fields) => {
                let present = fields.iter().filter(|(_, value)| !value.is_null());
                present.map(|(key, value)| (Datum::String(Str::Borrowed(key)), value.into())).collect()
            }
            Self::Built(entries) => {
                entries.iter().map(|(key, value)| (key.0.clone(), value.clone())).collect()
            }
        };
        budget.spend(entries.len()).map(|()| entries)
    }
}

impl<'a> Datum<'a> {
    /// A map with texts as keys.
    pub fn record(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let entries = fields.into_iter().map(|(key, value)| (Key(Self::String(Str::Borrowed(key))), value));
        Self::Map(Map::Built(Arc::new(entries.collect())))
    }

    pub fn kind(&self) -> Type {
        match self {
            Self::Null => Type::Null,
            Self::Bool(_) => Type::Bool,
            Self::Int(_) => Type::Int,
            Self::Uint(_) => Type::Uint,
            Self::Double(_) => Type::Double,
            Self::String(_) | Self::Pattern(_) => Type::String,
            Self::Bytes(_) => Type::Bytes,
            Self::List(_) => Type::List,
            Self::Map(_) => Type::Map,
            Self::Optional(_) => Type::Optional,
            Self::Timestamp(_) => Type::Timestamp,
            Self::Duration(_) => Type::Duration,
            Self::Type(_) => Type::Type,
            Self::Url(_) => Type::Url,
            Self::Ip(_) => Type::Ip,
            Self::Cidr(_) => Type::Cidr,
            Self::Quantity(_) => Type::Quantity,
            Self::Semver(_) => Type::Semver,
            Self::Format(_) => Type::Format,
        }
    }

    /// The bytes of a text, which a function pays for when it takes or gives one.
    pub fn text_length(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Url(url) => url.text_length(),
            Self::Semver(version) => version.pre.len(),
            _ => 0,
        }
    }

    pub fn whole_number(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            Self::Double(number) if number.fract() == 0.0 => Some(number as i128),
            _ => None,
        }
    }

    pub fn mismatch(&self, wanted: &str) -> ExpressionError {
        format!("expected {wanted}, got a value of type {}", self.kind()).into()
    }

    /// As a key, in a message. No other value is ever printed, since messages go into a status.
    pub fn shown(&self) -> String {
        match (self, self.whole_number()) {
            (Self::String(text), _) => Quoted(text).to_string(),
            (_, Some(index)) => index.to_string(),
            _ => format!("a key of type {}", self.kind()),
        }
    }
}

impl<'a> From<&'a Value> for Datum<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Number(number) => {
                number.as_i64().map_or_else(|| Self::Double(number.as_f64().unwrap_or_default()), Self::Int)
            }
            Value::String(text) => Self::String(Str::Borrowed(text)),
            Value::Array(items) => Self::List(List::Json(items)),
            Value::Object(fields) => Self::Map(Map::Json(fields)),
        }
    }
}

macro_rules! conversions {
    ($($type:ty: $convert:expr,)*) => {
        $(impl From<$type> for Datum<'_> {
            fn from(value: $type) -> Self {
                ($convert)(value)
            }
        })*
    };
}

conversions! {
    bool: Self::Bool,
    i64: Self::Int,
    u64: Self::Uint,
    f64: Self::Double,
    usize: |count| Self::Int(i64::try_from(count).unwrap_or(i64::MAX)),
    &str: |text: &str| Self::String(Str::Shared(text.into())),
    String: |text: String| Self::String(Str::Shared(text.into())),
}

impl<'a, T: Into<Datum<'a>>> From<Option<T>> for Datum<'a> {
    fn from(value: Option<T>) -> Self {
        Self::Optional(value.map(|value| Arc::new(value.into())))
    }
}

impl<'a, T: Into<Datum<'a>>> FromIterator<T> for Datum<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(List::Built(items.into_iter().map(Into::into).collect()))
    }
}
