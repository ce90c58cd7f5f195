//! Collecting the mistakes in a configuration, so that all of them are reported at once.

use std::{fmt::Display, ops::RangeInclusive};

use super::names::Format;
use crate::base::{FormatError, Quoted};

/// The upper bound of any setting that counts something.
pub const MAX_COUNT: usize = 1_000_000;

/// What is wrong with a configuration: each a path and a message.
#[derive(Default)]
pub struct Problems(pub Vec<(String, String)>);

impl Problems {
    pub fn add(&mut self, path: &str, message: impl Display) {
        self.0.push((path.into(), message.to_string()));
    }

    pub fn refuse_if(&mut self, wrong: bool, path: &str, message: impl Display) {
        if wrong {
            self.add(path, message);
        }
    }

    pub fn check(&mut self, path: &str, outcome: Result<(), FormatError>) {
        if let Err(message) = outcome {
            self.add(path, message);
        }
    }

    pub fn format(&mut self, path: &str, text: &str, format: &Format) {
        self.check(path, conforms(text, format));
    }

    pub fn format_if_set(&mut self, path: &str, text: &str, format: &Format) {
        if !text.is_empty() {
            self.format(path, text, format);
        }
    }

    pub fn range<T: PartialOrd + Display>(&mut self, path: &str, value: T, allowed: RangeInclusive<T>) {
        let message = format_args!("{value} is out of range: use {} to {}", allowed.start(), allowed.end());
        self.refuse_if(!allowed.contains(&value), path, message);
    }
}

pub fn conforms(text: &str, format: &Format) -> Result<(), FormatError> {
    if (format.holds)(text) {
        Ok(())
    } else {
        Err(format!("{} must be {}", Quoted(text), format.wanted).into())
    }
}
