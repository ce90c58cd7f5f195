//! YAML and JSON documents, read as kubectl reads them.

mod kubectl;
mod locate;
mod read;
mod scalar;
mod split;
mod write;

use std::{fmt, ops::Range};

use serde_json::Value;

use self::locate::Mark;
pub use self::{
    locate::{Lines, line_column},
    split::split,
    write::to_yaml,
};

/// What the aliases of one file may expand to. A value weighs its text and a little more.
pub const MAX_ALIAS_BYTES: usize = 16 << 20;

/// One YAML document or JSON value.
pub struct Document {
    pub value: Value,
    /// Keys that repeat an earlier one of their map, and where. As in kubectl, the last one counts.
    pub duplicates: Vec<(String, Range<usize>)>,
    /// Sentences on what Trellis reads and kubectl refuses, each with its place.
    pub doubts: Vec<(&'static str, Range<usize>)>,
    marks: Mark,
}

/// Text that cannot be read.
#[derive(Debug)]
pub struct Error {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl Error {
    fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let (line, column) = line_column(text, offset);
        Self { line, column, message: message.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}", self.line, self.column, self.message)
    }
}

/// The documents of `text` that are not empty.
pub fn parse(text: &str) -> Result<Vec<Document>, Error> {
    parse_within(text, MAX_ALIAS_BYTES)
}

/// `alias_bytes` is what the aliases of all documents together may expand to.
pub fn parse_within(text: &str, alias_bytes: usize) -> Result<Vec<Document>, Error> {
    if !split::looks_like_json(text) {
        return read::parse(text, alias_bytes);
    }
    match serde_json::from_str::<Value>(text) {
        Ok(mut value) => {
            scalar::settle_numbers(&mut value);
            // JSON is nearly YAML. Where it is not, only the positions are lost.
            let (marks, duplicates) =
                match read::parse(text, alias_bytes).map(|mut documents| documents.pop()) {
                    Ok(Some(document)) => (document.marks, document.duplicates),
                    _ => Default::default(),
                };
            Ok(vec![Document { value, duplicates, doubts: Vec::new(), marks }])
        }
        Err(_) => read::parse(text, alias_bytes),
    }
}

#[cfg(test)]
mod tests;
