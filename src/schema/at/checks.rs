//! The checks that most rules are made of.

use std::fmt::{self, Display};

use super::{At, rarely};
use crate::{
    base::{Cause, Quoted, names::Format},
    schema::{
        Seen, Text,
        shape::{self, Shaped},
    },
};

impl<T: Shaped> At<'_, T> {
    pub fn same_as(self, other: At<T>) -> bool {
        shape::same(self.value, other.value, false)
    }
}

impl<T: Shaped + fmt::Debug> At<'_, T> {
    /// Absent counts as a value.
    pub fn frozen(self, old: At<T>) {
        match (old.value, self.value) {
            _ if self.same_as(old) => {}
            (Some(old), Some(new)) => self.invalid(format_args!("cannot be changed from {old:?} to {new:?}")),
            (Some(old), None) => self.invalid(format_args!("cannot be removed: keep it at {old:?}")),
            (None, _) => self.invalid("cannot be added to an existing object: leave it out"),
        }
    }

    pub fn frozen_once_set(self, old: At<T>) {
        if old.is_set() {
            self.frozen(old);
        }
    }
}

impl<T: Copy + PartialOrd + Default + Display> At<'_, T> {
    pub fn or_zero(self) -> T {
        self.value.copied().unwrap_or_default()
    }

    /// `wanted` completes "must be".
    #[inline(always)]
    pub fn must_be(self, wanted: impl Display, holds: impl FnOnce(T) -> bool) {
        if let Some(&value) = self.value
            && !holds(value)
        {
            rarely(move || self.invalid(format_args!("must be {wanted}, not {value}")));
        }
    }

    #[inline(always)]
    pub fn at_least(self, least: T) {
        self.must_be(fmt::from_fn(move |f| write!(f, "at least {least}")), |value| value >= least);
    }

    #[inline(always)]
    pub fn not_negative(self) {
        self.at_least(T::default());
    }

    #[inline(always)]
    pub fn positive(self) {
        self.must_be("greater than 0", |value| value > T::default());
    }

    #[inline(always)]
    pub fn between(self, least: T, most: T) {
        let wanted = fmt::from_fn(move |f| write!(f, "from {least} to {most}"));
        self.must_be(wanted, |value| least <= value && value <= most);
    }
}

impl At<'_, bool> {
    pub fn is_true(self) -> bool {
        self.value == Some(&true)
    }

    pub fn is_false(self) -> bool {
        self.value == Some(&false)
    }
}

impl<'a> At<'a, Text> {
    /// `""` if absent.
    pub fn text(self) -> &'a str {
        self.value.map_or("", Text::as_str)
    }

    pub fn quoted(self) -> Quoted<'a> {
        Quoted(self.text())
    }

    pub fn is_empty(self) -> bool {
        self.text().is_empty()
    }

    /// For a field that is checked even when it is absent.
    pub fn or_empty(self) -> Self {
        static EMPTY: Text = Text::const_new("");
        self.holding(self.value.or(Some(&EMPTY)))
    }

    /// Refuses an empty value. What comes back is absent then, so that chained checks pass.
    #[inline(always)]
    pub fn required(self) -> Self {
        if self.is_empty() {
            self.missing("is required and must not be empty");
            return self.holding(None);
        }
        self
    }

    /// `wanted` completes "must be".
    #[inline(always)]
    pub fn check(self, wanted: &str, holds: impl FnOnce(&str) -> bool) -> Self {
        if self.value.is_some_and(|text| !holds(text)) {
            self.is_not(wanted);
        }
        self
    }

    #[cold]
    #[inline(never)]
    fn is_not(self, wanted: &str) {
        self.invalid(format_args!("{} must be {wanted}", self.quoted()));
    }

    #[inline(always)]
    pub fn is_a(self, format: &Format) -> Self {
        self.check(format.wanted, format.holds)
    }

    #[inline(always)]
    pub fn one_of(self, allowed: &[&str]) -> Self {
        if self.value.is_some_and(|text| !is_among(text, allowed)) {
            rarely(move || {
                let (given, choices) = (self.quoted(), allowed.join(", "));
                self.reject(
                    Cause::NotSupported,
                    format_args!("{given} is not supported: use one of {choices}"),
                );
            });
        }
        self
    }

    #[inline(always)]
    pub fn at_most_long(self, most: usize) -> Self {
        let length = self.text().len();
        if length > most {
            rarely(move || {
                let message = format_args!("{} has {length} characters: use at most {most}", self.quoted());
                self.reject(Cause::TooLong, message);
            });
        }
        self
    }

    /// Refuses a value that `seen` has met before.
    #[inline(always)]
    pub fn unique(self, seen: &mut Seen<&'a str>) -> Self {
        if self.value.is_some_and(|text| seen.repeats(text)) {
            rarely(move || self.repeated(self.quoted()));
        }
        self
    }
}

#[inline(never)]
fn is_among(text: &Text, allowed: &[&str]) -> bool {
    allowed.contains(&text.as_str())
}

impl<T> At<'_, T> {
    pub fn repeated(self, what: impl Display) {
        self.reject(Cause::Duplicate, format_args!("{what} is given more than once: keep one"));
    }
}
