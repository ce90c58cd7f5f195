//! CEL's types, and what is known about a part of an expression before it runs.

use std::fmt;

use super::Variable;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Type {
    /// Any type. It is known only when the expression runs.
    #[default]
    Dyn,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    List,
    Map,
    Optional,
    Timestamp,
    Duration,
    #[expect(clippy::enum_variant_names, reason = "CEL calls it so")]
    Type,
    Url,
    Ip,
    Cidr,
    Quantity,
    Semver,
    Format,
}

const NAMES: [(Type, &str); 20] = [
    (Type::Dyn, "dyn"),
    (Type::Null, "null_type"),
    (Type::Bool, "bool"),
    (Type::Int, "int"),
    (Type::Uint, "uint"),
    (Type::Double, "double"),
    (Type::String, "string"),
    (Type::Bytes, "bytes"),
    (Type::List, "list"),
    (Type::Map, "map"),
    (Type::Optional, "optional_type"),
    (Type::Timestamp, "google.protobuf.Timestamp"),
    (Type::Duration, "google.protobuf.Duration"),
    (Type::Type, "type"),
    (Type::Url, "kubernetes.URL"),
    (Type::Ip, "net.IP"),
    (Type::Cidr, "net.CIDR"),
    (Type::Quantity, "kubernetes.Quantity"),
    (Type::Semver, "kubernetes.Semver"),
    (Type::Format, "kubernetes.NamedFormat"),
];

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(kind, known)| *known == name && *kind != Self::Dyn).map(|(kind, _)| *kind)
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(kind, _)| *kind == self).map_or("", |(_, name)| name)
    }

    pub fn fits(self, other: Self) -> bool {
        self == other || self == Self::Dyn || other == Self::Dyn
    }

    pub fn orders_with(self, other: Self) -> bool {
        let has_order = |kind: Self| {
            kind.is_number()
                || matches!(
                    kind,
                    Self::Dyn | Self::Bool | Self::String | Self::Bytes | Self::Timestamp | Self::Duration
                )
        };
        has_order(self) && has_order(other) && (self.fits(other) || (self.is_number() && other.is_number()))
    }

    fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::Uint | Self::Double)
    }
}

/// Without its package, for messages.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self.name().rsplit('.').next().unwrap_or_default().trim_end_matches("_type").to_lowercase(),
        )
    }
}

/// A field that an expression reads. A step of `None` is any item of a list, or any value of a map.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldRead {
    pub variable: Variable,
    pub steps: Vec<Option<String>>,
}

#[derive(Clone, Default)]
pub struct Known {
    pub kind: Type,
    /// A list's items, a map's values or an optional's value, where they are all of one type.
    pub inner: Option<Box<Known>>,
    pub field: Option<FieldRead>,
    /// It is written out, as `1` is.
    pub is_literal: bool,
}

impl Known {
    pub fn of(kind: Type) -> Self {
        Self { kind, ..Self::default() }
    }

    pub fn holding(kind: Type, inner: Self) -> Self {
        Self { inner: Some(inner.into()), ..Self::of(kind) }
    }

    /// What all of them have in common.
    pub fn common(all: impl IntoIterator<Item = Self>) -> Self {
        let both = |one: Self, other: Self| match one.kind == other.kind {
            true => Self {
                inner: one.inner.zip(other.inner).map(|(one, other)| Self::common([*one, *other]).into()),
                is_literal: one.is_literal && other.is_literal,
                ..Self::of(one.kind)
            },
            false => Self::default(),
        };
        all.into_iter().reduce(both).unwrap_or_default()
    }

    /// Its field `key`, or with `None` any of its items.
    pub fn child(&self, key: Option<&str>) -> Self {
        let mut child = self.inner.as_deref().cloned().unwrap_or_default();
        if let Some(FieldRead { variable, steps }) = &self.field {
            let steps = steps.iter().cloned().chain([key.map(Into::into)]).collect();
            child.field = Some(FieldRead { variable: *variable, steps });
        }
        child
    }

    /// The value of an optional, or else itself.
    pub fn unwrapped(self) -> Self {
        if self.kind == Type::Optional { self.inner.map(|inner| *inner).unwrap_or_default() } else { self }
    }

    /// `false` if `==` on the two is a mistake in Kubernetes.
    pub fn may_equal(&self, other: &Self) -> bool {
        let are_numbers =
            self.kind.is_number() && other.kind.is_number() && !(self.is_literal && other.is_literal);
        let contents_fit =
            || self.inner.as_ref().zip(other.inner.as_ref()).is_none_or(|(one, other)| one.may_equal(other));
        are_numbers
            || [self.kind, other.kind].contains(&Type::Null)
            || (self.kind.fits(other.kind) && contents_fit())
    }
}
