//! The shape of an API type. One `shapes!` declaration gives the struct, its decoder, the
//! description that CRDs and `check` read, and the accessors that rules and defaults use.

use std::{borrow::BorrowMut, fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, value::RawValue};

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
    pub fn fields(&self) -> &'static [Field] {
        match self {
            Self::Object(fields, _) => fields,
            _ => &[],
        }
    }
}

pub trait Shaped: DeserializeOwned + Default {
    const SHAPE: &'static Shape;
    /// How a field holds it. Objects are boxed, since most are absent.
    type Stored: BorrowMut<Self> + From<Self>;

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

macro_rules! scalars {
    ($($type:ty => $shape:ident,)*) => {$(
        impl Shaped for $type {
            const SHAPE: &'static Shape = &Shape::$shape;
            type Stored = Self;

            fn same(&self, other: &Self) -> bool {
                self == other
            }
        }
    )*};
}

scalars! {
    String => Text,
    bool => Bool,
    i32 => Int32,
    i64 => Int64,
    f64 => Float,
    IntOrString => IntOrString,
    Skipped => Any,
    super::Duration => Duration,
    super::Quantity => Quantity,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub enum IntOrString {
    Int(i32),
    Text(String),
}

impl Default for IntOrString {
    fn default() -> Self {
        Self::Int(0)
    }
}

/// A value that no rule reads.
#[derive(Default, PartialEq, Deserialize)]
pub struct Skipped(IgnoredAny);

/// JSON that is decoded only when a rule asks for it.
#[derive(Default, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Unread<T>(Box<RawValue>, #[serde(skip)] PhantomData<T>);

/// JSON of any shape, such as a provider's configuration.
pub type Opaque = Unread<Skipped>;

impl<T> Unread<T> {
    pub fn json(&self) -> &str {
        self.0.get()
    }
}

impl<T: Shaped> Shaped for Unread<T> {
    const SHAPE: &'static Shape = T::SHAPE;
    type Stored = Self;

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

    fn same(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(|(one, other)| one.same(other))
    }
}

/// The visitor of every type here.
pub struct Reader<T>(pub PhantomData<T>);

impl<'de, T: Shaped> de::Visitor<'de> for Reader<List<T>> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut input: A) -> Result<List<T>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element()? {
            if items.len() == MAX_ENTRIES {
                return Err(de::Error::custom("too many entries"));
            }
            items.push(item);
        }
        Ok(List(items))
    }
}

impl<'de, T: Shaped> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_seq(Reader::<Self>(PhantomData))
    }
}

/// Entries in the order of their keys.
#[derive(Default)]
pub struct Map<T>(pub Vec<(String, T)>);

impl<T: Shaped> Shaped for Map<T> {
    const SHAPE: &'static Shape = &Shape::Map(T::SHAPE);
    type Stored = Self;

    fn same(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.0.iter().zip(&other.0).all(|(a, b)| a.0 == b.0 && a.1.same(&b.1))
    }
}

impl<'de, T: Shaped> de::Visitor<'de> for Reader<Map<T>> {
    type Value = Map<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut input: A) -> Result<Map<T>, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = input.next_entry::<String, Option<T>>()? {
            entries.push((key, value.unwrap_or_default()));
        }
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(Map(entries))
    }
}

impl<'de, T: Shaped> Deserialize<'de> for Map<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Reader::<Self>(PhantomData))
    }
}

/// Reads a key as its position in an object's shape, without keeping the text.
#[derive(Clone, Copy)]
pub struct Position(pub &'static Shape);

impl<'de> de::DeserializeSeed<'de> for Position {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Option<usize>, D::Error> {
        input.deserialize_str(self)
    }
}

impl de::Visitor<'_> for Position {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a field name")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<Option<usize>, E> {
        // Comparing one byte first spares most calls to memcmp.
        let is_it =
            |field: &Field| field.name.as_bytes().last() == key.as_bytes().last() && field.name == key;
        match self.0.fields().iter().position(is_it) {
            None if matches!(self.0, Shape::Object(_, Unknown::Refused)) => Err(E::custom("unknown field")),
            position => Ok(position),
        }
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
            use std::{borrow::Borrow, fmt, marker::PhantomData};

            use serde::de;
            use $crate::rules::{At, Slot, shape::{self, CamelCase, Field, Reader, Shape, Shaped, Unknown, first}};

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
                type Stored = Box<Self>;

                fn same(&self, other: &Self) -> bool {
                    true $(&& shape::same::<$type>(
                        self.$field.as_ref().map(Borrow::borrow),
                        other.$field.as_ref().map(Borrow::borrow),
                        first!($(stringify!($zero) == "zero",)? false),
                    ))*
                }
            }

            impl<'de> de::Visitor<'de> for Reader<$name> {
                type Value = $name;

                fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                    f.write_str("an object")
                }

                fn visit_map<A: de::MapAccess<'de>>(self, mut input: A) -> Result<$name, A::Error> {
                    let mut object = $name::default();
                    while let Some(position) = input.next_key_seed(shape::Position($name::SHAPE))? {
                        match position {
                            $(Some(at) if at == Index::$field as usize => object.$field = input.next_value()?,)*
                            _ => drop(input.next_value::<de::IgnoredAny>()?),
                        }
                    }
                    Ok(object)
                }
            }

            impl<'de> de::Deserialize<'de> for $name {
                fn deserialize<D: de::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                    input.deserialize_map(Reader::<Self>(PhantomData))
                }
            }

            impl<'a> At<'a, $name> {$(
                #[inline]
                pub fn $field(self) -> At<'a, $type> {
                    let value = self.get().and_then(|object| object.$field.as_ref());
                    self.child(Index::$field as usize, value.map(Borrow::borrow))
                }
            )*}

            impl Slot<'_, $name> {$(
                #[inline]
                pub fn $field(&mut self) -> Slot<'_, $type> {
                    self.child(Index::$field as usize, |object| &mut object.$field)
                }
            )*}
        };
    )*};
}
pub(crate) use shapes;
