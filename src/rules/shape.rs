//! The shape of an API type. One `shapes!` declaration gives the struct, its decoder, the
//! description that CRDs and `check` read, and the accessors that rules and defaults use.

use std::{borrow::BorrowMut, marker::PhantomData};

use serde_json::Value;

use super::{Duration, Quantity};
use crate::json::Cursor;

/// Nearly every text in a parent is short enough to need no allocation in this type.
pub type Text = compact_str::CompactString;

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

/// A larger object is boxed, since most are absent. A smaller one is not worth an allocation.
pub const INLINE_BYTES: usize = 48;

pub struct Storage<const BOXED: bool>;

pub trait Holds<T> {
    type As;
}

impl<T> Holds<T> for Storage<true> {
    type As = Box<T>;
}

impl<T> Holds<T> for Storage<false> {
    type As = T;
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
pub struct Unread<T>(Option<Box<str>>, PhantomData<T>);

/// JSON of any shape, such as a provider's configuration.
pub type Opaque = Unread<Skipped>;

impl<T> Unread<T> {
    pub fn json(&self) -> &str {
        self.0.as_deref().unwrap_or("null")
    }
}

impl<T: Shaped> Shaped for Unread<T> {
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

/// A Rust field name as JSON spells it, worked out at compile time.
pub struct CamelCase([u8; 48], usize);

impl CamelCase {
    pub const fn of(snake: &str) -> Self {
        let snake = snake.as_bytes();
        let mut camel = Self([0; 48], 0);
        let mut at = if let [b'r', b'#', ..] = snake { 2 } else { 0 };
        while at < snake.len() {
            let starts_word = snake[at] == b'_';
            at += starts_word as usize;
            camel.0[camel.1] = if starts_word { snake[at].to_ascii_uppercase() } else { snake[at] };
            camel.1 += 1;
            at += 1;
        }
        camel
    }

    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.0.split_at(self.1).0) {
            Ok(name) => name,
            Err(_) => "",
        }
    }
}

/// The first of its arguments: an optional macro fragment, then its fallback.
macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}
pub(crate) use first;

/// Declares API types.
///
/// - Every field is optional, and `null` reads as absent. Its doc comment goes into the CRD.
/// - The JSON name is the field's in camel case, unless `as "name"` gives it.
/// - `= zero` marks a field whose absence means its zero value.
/// - `struct Name: Kept` or `: Refused` says what [`Unknown`] fields are.
macro_rules! shapes {
    ($(
        $(#[$meta:meta])*
        struct $name:ident $(: $unknown:ident)? {
            $($(#[doc = $doc:literal])* $field:ident $(as $json:literal)?: $type:ty $(= $zero:ident)?,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Default)]
        pub struct $name {
            $($(#[doc = $doc])* pub $field: Option<<$type as $crate::rules::shape::Shaped>::Stored>,)*
        }

        // Each field gets both accessors, whether or not a rule or a default uses them today.
        #[allow(dead_code, non_camel_case_types, unused)]
        const _: () = {
            use std::borrow::Borrow;

            use $crate::{
                json::Cursor,
                rules::{At, Slot, shape::{self, CamelCase, Field, Shape, Shaped, Unknown, first}},
            };

            enum Index { $($field,)* }

            impl Shaped for $name {
                const SHAPE: &'static Shape = &Shape::Object(
                    &[$(Field {
                        name: first!($($json,)? const { &CamelCase::of(stringify!($field)) }.as_str()),
                        description: concat!($($doc),*),
                        shape: <$type>::SHAPE,
                    },)*],
                    first!($(Unknown::$unknown,)? Unknown::Ignored),
                );
                type Stored = <shape::Storage<{ size_of::<$name>() > shape::INLINE_BYTES }> as shape::Holds<Self>>::As;

                fn read(&mut self, json: &mut Cursor) -> Option<()> {
                    shape::read_object(Self::SHAPE, json, &mut |json, key| {
                        $(if key == const { Self::SHAPE.fields()[Index::$field as usize].name } {
                            return Some(shape::read_field::<$type>(&mut self.$field, json).is_some());
                        })*
                        None
                    })
                }

                fn same(&self, other: &Self) -> bool {
                    true $(&& shape::same::<$type>(
                        self.$field.as_ref().map(Borrow::borrow),
                        other.$field.as_ref().map(Borrow::borrow),
                        first!($(stringify!($zero) == "zero",)? false),
                    ))*
                }
            }

            impl<'a> At<'a, $name> {$(
                #[inline(always)]
                pub fn $field(self) -> At<'a, $type> {
                    let value = self.get().and_then(|object| object.$field.as_ref());
                    self.child(Index::$field as usize, value.map(Borrow::borrow))
                }
            )*}

            impl Slot<'_, $name> {$(
                #[inline(always)]
                pub fn $field(&mut self) -> Slot<'_, $type> {
                    self.child(Index::$field as usize, |object| &mut object.$field)
                }
            )*}
        };
    )*};
}
pub(crate) use shapes;
