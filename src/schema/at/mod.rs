//! A value together with its place.

mod checks;

use std::{cell::RefCell, collections::BTreeSet, fmt::Display};

use super::{
    List, Map, Seen, Text,
    path::Path,
    shape::{Shape, Shaped},
};
use crate::base::{Cause, MAX_VIOLATIONS, Violation};

/// Collects what the rules find.
#[derive(Default)]
pub struct Report(RefCell<Vec<Violation>>);

impl Report {
    /// Nothing more is recorded, so a costly message need not be made.
    pub fn is_full(&self) -> bool {
        self.0.borrow().len() >= MAX_VIOLATIONS
    }

    pub fn take(&self) -> Vec<Violation> {
        self.0.take()
    }
}

/// One decoded document: an object, or a provider's configuration inside one.
pub struct Scope<'a, T> {
    value: Option<&'a T>,
    origin: Origin<'a>,
}

struct Origin<'a> {
    prefix: &'static str,
    shape: &'static Shape,
    report: &'a Report,
}

impl<'a, T: Shaped> Scope<'a, T> {
    /// `prefix` is the path of `value` in the user's file.
    pub fn new(prefix: &'static str, value: &'a T, report: &'a Report) -> Self {
        Self::of(prefix, Some(value), report)
    }

    pub fn of(prefix: &'static str, value: Option<&'a T>, report: &'a Report) -> Self {
        Self { value, origin: Origin { prefix, shape: T::SHAPE, report } }
    }

    pub fn root(&self) -> At<'_, T> {
        let place = Place {
            origin: &self.origin,
            path: Path::root::<T>(),
            key: "",
            key_style: None,
            always_enforced: false,
        };
        At { value: self.value, place }
    }
}

#[derive(Clone, Copy)]
struct Place<'a> {
    origin: &'a Origin<'a>,
    path: Path,
    /// Of an entry in a map.
    key: &'a str,
    key_style: Option<KeyStyle>,
    always_enforced: bool,
}

/// Kubernetes writes the key of a map in two ways, depending on the field.
#[derive(Clone, Copy)]
enum KeyStyle {
    Dotted,
    Bracketed,
}

impl Place<'_> {
    fn field(&self) -> String {
        let path = self.path.dotted(self.origin.prefix, self.origin.shape);
        match self.key_style {
            None => path,
            Some(KeyStyle::Dotted) => format!("{path}.{}", self.key),
            Some(KeyStyle::Bracketed) => format!("{path}[{}]", self.key),
        }
    }

    #[cold]
    #[inline(never)]
    fn reject(self, cause: Cause, message: &dyn Display) {
        let mut found = self.origin.report.0.borrow_mut();
        if found.len() < MAX_VIOLATIONS {
            found.push(Violation {
                rule: None,
                field: self.field(),
                cause,
                message: message.to_string(),
                always_enforced: self.always_enforced,
            });
        }
    }
}

/// Keeps a refusal out of the way. A check that passes is then a comparison or two in its rule, which builds
/// neither a place nor a message: rules are hundreds of checks, and their size is most of their cost.
#[cold]
#[inline(never)]
pub(super) fn rarely(refuse: impl FnOnce()) {
    refuse();
}

/// A field that may be absent. Its children are absent with it, and a check of an absent value
/// passes unless it says otherwise.
pub struct At<'a, T> {
    value: Option<&'a T>,
    place: Place<'a>,
}

impl<T> Clone for At<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for At<'_, T> {}

impl<'a, T> At<'a, T> {
    #[inline(always)]
    pub fn child<C>(self, position: usize, value: Option<&'a C>) -> At<'a, C>
    where
        T: Shaped,
    {
        At { value, place: Place { path: self.place.path.then::<T>(position), ..self.place } }
    }

    /// The same place with another value.
    pub fn holding<C>(self, value: Option<&'a C>) -> At<'a, C> {
        At { value, place: self.place }
    }

    /// What is reported from here on refuses in `Warn` mode too.
    pub fn always_enforced(self) -> Self {
        Self { place: Place { always_enforced: true, ..self.place }, ..self }
    }

    pub fn get(self) -> Option<&'a T> {
        self.value
    }

    pub fn is_set(self) -> bool {
        self.value.is_some()
    }

    pub fn if_set(self) -> Option<Self> {
        self.is_set().then_some(self)
    }

    pub fn field(self) -> String {
        self.place.field()
    }

    pub fn report(self) -> &'a Report {
        self.place.origin.report
    }

    pub fn reject(self, cause: Cause, message: impl Display) {
        self.place.reject(cause, &message);
    }

    /// Reports below this place what was found in another [`Scope`].
    pub fn relay(self, violations: &[Violation]) {
        let mut found = self.report().0.borrow_mut();
        let room = MAX_VIOLATIONS.saturating_sub(found.len());
        let moved = |inner: &Violation| Violation {
            field: format!("{}.{}", self.field(), inner.field),
            ..inner.clone()
        };
        found.extend(violations.iter().take(room).map(moved));
    }

    pub fn invalid(self, message: impl Display) {
        self.reject(Cause::Invalid, message);
    }

    pub fn forbidden(self, message: impl Display) {
        self.reject(Cause::Forbidden, message);
    }

    pub fn missing(self, message: impl Display) {
        self.reject(Cause::Required, message);
    }

    /// Refuses the field if it is set while `condition` holds, and says whether it did.
    #[inline(always)]
    pub fn not_when(self, condition: bool, message: &str) -> bool {
        let refused = condition && self.is_set();
        if refused {
            self.forbidden(message);
        }
        refused
    }
}

impl<'a, T: Shaped> At<'a, List<T>> {
    pub fn items(self) -> &'a [T] {
        self.value.map_or(&[], |list| &list.0)
    }

    pub fn len(self) -> usize {
        self.items().len()
    }

    pub fn is_empty(self) -> bool {
        self.items().is_empty()
    }

    pub fn each(self) -> impl DoubleEndedIterator<Item = At<'a, T>> + Clone {
        self.items().iter().enumerate().map(move |(index, item)| self.child(index, Some(item)))
    }
}

impl<'a> At<'a, List<Text>> {
    pub fn has(self, text: &str) -> bool {
        self.items().iter().any(|item| item == text)
    }

    pub fn as_set(self) -> BTreeSet<&'a str> {
        self.items().iter().map(Text::as_str).collect()
    }

    /// Each entry, after it was checked for being a repeat.
    pub fn each_unique(self) -> impl Iterator<Item = At<'a, Text>> {
        let mut seen = Seen::default();
        self.each().map(move |item| item.unique(&mut seen))
    }
}

impl<'a, T> At<'a, Map<T>> {
    pub fn pairs(self) -> &'a [(Text, T)] {
        self.value.map_or(&[], |map| &map.0)
    }

    /// Each entry, reported as `map.key`.
    pub fn entries(self) -> impl Iterator<Item = (&'a str, At<'a, T>)> {
        self.pairs().iter().map(move |(key, value)| {
            (
                key.as_str(),
                At {
                    value: Some(value),
                    place: Place { key, key_style: Some(KeyStyle::Dotted), ..self.place },
                },
            )
        })
    }

    /// One entry, reported as `map[key]`.
    #[inline(always)]
    pub fn entry(self, key: &'a str) -> At<'a, T> {
        let value = self.value.and_then(|map| map.get(key));
        At { value, place: Place { key, key_style: Some(KeyStyle::Bracketed), ..self.place } }
    }
}
