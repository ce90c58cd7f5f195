//! Errors that are a sentence for the user, and quoting the user's text in one.

use std::fmt::{self, Display};

/// Declares an error whose only content is a sentence. Its type says where it comes from, and keeps it
/// from being mixed up with any other text.
macro_rules! message_error {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
        #[error("{0}")]
        pub struct $name(pub String);

        impl From<String> for $name {
            fn from(message: String) -> Self {
                Self(message)
            }
        }

        impl From<$name> for String {
            fn from(error: $name) -> Self {
                error.0
            }
        }

        impl From<&str> for $name {
            fn from(message: &str) -> Self {
                Self(message.into())
            }
        }
    };
}
pub(crate) use message_error;

message_error! {
    /// A text does not have the format that its place calls for. The message says what would be right.
    FormatError
}

/// A user's text in a message: quoted, escaped and cut short.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.split_at_checked(self.0.floor_char_boundary(120)) {
            Some((head, rest)) if !rest.is_empty() => write!(f, "{head:?}..."),
            _ => write!(f, "{:?}", self.0),
        }
    }
}

/// The name that `text` is most likely a misspelling of.
pub fn closest<'a>(text: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let text = Some(text).filter(|text| text.len() <= 100)?.to_ascii_lowercase();
    let scored = names.map(|name| (strsim::osa_distance(&text, &name.to_ascii_lowercase()), name));
    scored
        .filter(|(distance, name)| *distance <= name.len().max(text.len()).div_ceil(3))
        .min()
        .map(|(_, name)| name)
}
