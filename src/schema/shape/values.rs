//! The types that fields can have, besides objects.

use std::marker::PhantomData;

use serde_json::Value;

use super::{MAX_ENTRIES, Shape, Shaped};
use crate::base::{Cursor, Duration, Quantity};

/// Nearly every text in a parent is short enough to need no allocation in this type.
pub type Text = compact_str::CompactString;

macro_rules! scalars {
    ($($type:ty => $shape:ident: |$json:ident| $read:expr,)*) => {$(
        impl Shaped for $type {
            const SHAPE: &'static Shape = &Shape::$shape;
            type Stored = Self;

            #[inline]
            fn read(&mut self, $json: &mut Cursor) -> Option<()> {
                *self = $read?;
                Some(())
            }

            fn same(&self, other: &Self) -> bool {
                self == other
            }
        }
    )*};
}

scalars! {
    Text => Text: |json| json.short_string().map(Text::new).or_else(|| json.string().map(Text::new)),
    bool => Bool: |json| json.bool(),
    i32 => Int32: |json| json.number()?.parse().ok(),
    i64 => Int64: |json| json.number()?.parse().ok(),
    f64 => Float: |json| json.number()?.parse().ok().filter(|number: &f64| number.is_finite()),
    Skipped => Any: |json| json.value().map(|_| Skipped),
    Duration => Duration: |json| Duration::parse(&json.string()?),
    IntOrString => IntOrString: |json| match json.peek()? {
        b'"' => json.string().map(Text::new).map(IntOrString::Text),
        _ => json.number()?.parse().ok().map(IntOrString::Int),
    },
    Quantity => Quantity: |json| match json.peek()? {
        b'"' => Quantity::parse(json.string()?.trim()),
        _ => Quantity::from_json(&json.number()?.parse().ok()?),
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum IntOrString {
    Int(i32),
    Text(Text),
}

impl Default for IntOrString {
    fn default() -> Self {
        Self::Int(0)
    }
}

/// A value that no rule reads.
#[derive(Default, PartialEq)]
pub struct Skipped;

/// JSON that is decoded only when a rule asks for it.
#[derive(Default)]
pub struct Lazy<T>(Option<Box<str>>, PhantomData<T>);

/// JSON of any shape, such as a provider's configuration.
pub type Opaque = Lazy<Skipped>;

impl<T> Lazy<T> {
    pub fn of(value: &Value) -> Self {
        Self(Some(value.to_string().into()), PhantomData)
    }

    /// Null if it is nested too deeply.
    pub fn tree(&self) -> Value {
        serde_json::from_str(self.json()).unwrap_or_default()
    }

    pub fn json(&self) -> &str {
        self.0.as_deref().unwrap_or("null")
    }
}

impl<T: Shaped> Shaped for Lazy<T> {
    const SHAPE: &'static Shape = T::SHAPE;
    type Stored = Self;

    fn read(&mut self, json: &mut Cursor) -> Option<()> {
        json.value().map(|text| self.0 = Some(text.into()))
    }

    fn same(&self, other: &Self) -> bool {
        let read = |unread: &Self| serde_json::from_str::<Value>(unread.json()).ok();
        self.json() == other.json() || read(self).is_some_and(|value| Some(value) == read(other))
    }
}

#[derive(Default)]
pub struct List<T>(pub Vec<T>);

impl<T: Shaped> Shaped for List<T> {
    const SHAPE: &'static Shape = &Shape::List(T::SHAPE);
    type Stored = Self;

    fn read(&mut self, json: &mut Cursor) -> Option<()> {
        json.list(|json| (self.0.len() < MAX_ENTRIES).then(|| self.0.push_mut(T::default()).read(json))?)
    }

    fn same(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(|(one, other)| one.same(other))
    }
}

/// Entries in the order of their keys.
#[derive(Default)]
pub struct Map<T>(pub Vec<(Text, T)>);

impl<T> Map<T> {
    pub fn get(&self, key: &str) -> Option<&T> {
        let index = self.0.binary_search_by(|(other, _)| other.as_str().cmp(key)).ok()?;
        self.0.get(index).map(|(_, value)| value)
    }
}

impl<T: Shaped> Shaped for Map<T> {
    const SHAPE: &'static Shape = &Shape::Map(T::SHAPE);
    type Stored = Self;

    fn read(&mut self, json: &mut Cursor) -> Option<()> {
        json.object(&mut |json, key| {
            let (_, value) = self.0.push_mut((key.into(), T::default()));
            if json.is_null() { Some(()) } else { value.read(json) }
        })?;
        self.0.sort_by(|one, other| one.0.cmp(&other.0));
        Some(())
    }

    fn same(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.0.iter().zip(&other.0).all(|(a, b)| a.0 == b.0 && a.1.same(&b.1))
    }
}
