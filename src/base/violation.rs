//! What validation says about an object.

use std::{collections::HashMap, fmt};

use serde::Serialize;

/// Past this many violations the rest are only counted as "more".
pub const MAX_VIOLATIONS: usize = 1000;

/// Kubernetes's cause types, under the names that go on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub enum Cause {
    #[serde(rename = "FieldValueRequired")]
    Required,
    #[serde(rename = "FieldValueInvalid")]
    Invalid,
    #[serde(rename = "FieldValueForbidden")]
    Forbidden,
    #[serde(rename = "FieldValueNotSupported")]
    NotSupported,
    #[serde(rename = "FieldValueDuplicate")]
    Duplicate,
    #[serde(rename = "FieldValueTooLong")]
    TooLong,
    #[serde(rename = "FieldValueTooMany")]
    TooMany,
}

/// One broken rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Violation {
    /// The path in the user's file, such as `spec.provider.workers[0].name`.
    pub field: String,
    #[serde(rename = "type")]
    pub cause: Cause,
    /// What is wrong, and what would be right.
    pub message: String,
    /// The rule protects a home or a host, so it refuses in `Warn` mode too.
    #[serde(skip)]
    pub always_enforced: bool,
    /// The user's rule that it comes from.
    #[serde(skip)]
    pub rule: Option<Box<BrokenRule>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BrokenRule {
    pub name: String,
    /// It has `mode: Warn`.
    pub only_warns: bool,
}

impl Violation {
    pub fn new(field: impl Into<String>, cause: Cause, message: impl Into<String>) -> Self {
        Self { field: field.into(), cause, message: message.into(), always_enforced: false, rule: None }
    }

    /// The object as a whole cannot be read.
    pub fn unreadable(error: impl fmt::Display) -> Self {
        Self::new("object", Cause::Invalid, format!("cannot be read: {error}")).always_enforced()
    }

    pub fn always_enforced(self) -> Self {
        Self { always_enforced: true, ..self }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

/// The object is allowed if there are no violations.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub violations: Vec<Violation>,
    pub warnings: Vec<String>,
}

/// Leaves out what the stored object breaks already. Messages hold the offending value, so another
/// wrong value in the same place is new. An entry that only moved within its list is not.
pub fn only_new(mut found: Vec<Violation>, stored: impl FnOnce() -> Vec<Violation>) -> Vec<Violation> {
    if found.len() >= MAX_VIOLATIONS {
        // What was cut off may be new, so nothing is forgiven.
        found.push(Violation::new("spec", Cause::TooMany, "there may be more violations: mend these first"));
        return found;
    }
    if found.is_empty() {
        return found;
    }
    let mut stored = stored();
    for spell in [str::to_owned, without_indices] {
        let identity =
            |violation: &Violation| (spell(&violation.field), violation.cause, spell(&violation.message));
        let mut unmatched = HashMap::<_, Vec<_>>::new();
        for violation in stored {
            unmatched.entry(identity(&violation)).or_default().push(violation);
        }
        found.retain(|violation| unmatched.get_mut(&identity(violation)).and_then(Vec::pop).is_none());
        stored = unmatched.into_values().flatten().collect();
    }
    found
}

fn without_indices(text: &str) -> String {
    let mut parts = text.split('[');
    let head = parts.next().into_iter();
    head.chain(parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit()))).collect()
}
