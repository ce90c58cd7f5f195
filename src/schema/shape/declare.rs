//! The macro that declares API types.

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
            $($(#[doc = $doc])* pub $field: Option<<$type as $crate::schema::shape::Shaped>::Stored>,)*
        }

        // Each field gets both accessors, whether or not a rule or a default uses them today.
        #[allow(dead_code, non_camel_case_types, unused)]
        const _: () = {
            use std::borrow::Borrow;

            use $crate::{
                base::Cursor,
                schema::{At, Slot, shape::{self, CamelCase, Field, Shape, Shaped, Unknown, first}},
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
