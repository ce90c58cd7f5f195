//! The shape of an API type. One `shapes!` declaration gives the struct, its decoder, the
//! description that CRDs and `check` read, and the accessors that rules and defaults use.

mod declare;
mod values;

use std::borrow::BorrowMut;

pub(crate) use self::declare::{first, shapes};
pub use self::{
    declare::{CamelCase, Holds, INLINE_BYTES, Storage},
    values::{IntOrString, Lazy, List, Map, Opaque, Skipped, Text},
};
use crate::base::Cursor;

/// The longest list that is read. It bounds the memory that a small body can ask for.
pub const MAX_ENTRIES: usize = 50_000;

pub enum Shape {
    Text,
    Bool,
    Int32,
    Int64,
    Float,
    Duration,
    Quantity,
    IntOrString,
    Any,
    List(&'static Shape),
    Map(&'static Shape),
    Object(&'static [Field], Unknown),
}

/// What an object's undeclared fields are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unknown {
    /// Admission passes them through; the CRD and `check` take them for misspellings.
    Ignored,
    /// They are other controllers'.
    Kept,
    /// They fail decoding.
    Refused,
}

pub struct Field {
    pub name: &'static str,
    pub description: &'static str,
    pub shape: &'static Shape,
}

impl Shape {
    pub const fn fields(&self) -> &'static [Field] {
        match self {
            Self::Object(fields, _) => fields,
            _ => &[],
        }
    }
}

pub trait Shaped: Default {
    const SHAPE: &'static Shape;
    /// How a field holds it.
    type Stored: BorrowMut<Self> + From<Self> + Default;

    /// Fills in a default value. It works in place, since objects are large and moving them costs.
    fn read(&mut self, json: &mut Cursor) -> Option<()>;

    /// Equal in meaning: `1h` is `60m`.
    fn same(&self, other: &Self) -> bool;
}

/// `absent_is_zero`: leaving the field out says the same as `""`, `0`, `false` or `{}`. That always
/// holds for lists and maps.
pub fn same<T: Shaped>(one: Option<&T>, other: Option<&T>, absent_is_zero: bool) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.same(other),
        (None, None) => true,
        (Some(only), None) | (None, Some(only)) => {
            (absent_is_zero || matches!(T::SHAPE, Shape::List(_) | Shape::Map(_))) && only.same(&T::default())
        }
    }
}

/// Gives a field an empty value.
#[inline(never)]
pub fn make<T: Shaped>(field: &mut Option<T::Stored>) -> &mut T {
    field.insert(T::Stored::default()).borrow_mut()
}

/// Reads a field's value.
#[inline(never)]
pub fn read_field<T: Shaped>(field: &mut Option<T::Stored>, json: &mut Cursor) -> Option<()> {
    field.insert(T::Stored::default()).borrow_mut().read(json)
}

/// Reads an object. `field` gives `None` for a key that it does not know, and does not see a `null`.
#[inline(never)]
pub fn read_object(
    shape: &Shape,
    json: &mut Cursor,
    field: &mut dyn FnMut(&mut Cursor, &str) -> Option<bool>,
) -> Option<()> {
    let is_strict = matches!(shape, Shape::Object(_, Unknown::Refused));
    json.members(|json, key| {
        if json.is_null() {
            return (!is_strict || shape.fields().iter().any(|field| field.name == key)).then_some(());
        }
        match field(json, key) {
            Some(is_read) => is_read.then_some(()),
            None => json.value().filter(|_| !is_strict).map(drop),
        }
    })
}
