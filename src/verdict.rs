//! What validation says about an object.

use std::fmt;

use serde::Serialize;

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
    pub binding: bool,
}

impl Violation {
    pub fn new(field: impl Into<String>, cause: Cause, message: impl Into<String>) -> Self {
        Self { field: field.into(), cause, message: message.into(), binding: false }
    }

    pub fn binding(self) -> Self {
        Self { binding: true, ..self }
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
