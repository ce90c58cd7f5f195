//! CEL's string literals.

pub struct StringLiteral<'a> {
    /// The index of its first quote, or of the `r` before it.
    start: usize,
    /// The index after its last quote.
    pub end: usize,
    raw: bool,
    body: &'a str,
}

impl<'a> StringLiteral<'a> {
    /// The literal whose first quote is at `index`. `None` if it is not closed.
    pub fn at(source: &'a str, index: usize) -> Option<Self> {
        let (before, rest) = source.split_at_checked(index)?;
        let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| rest.starts_with(quote))?;
        let (raw, inside) = (before.ends_with(['r', 'R']), rest.strip_prefix(quote)?);
        let mut length = 0;
        while !inside.as_bytes().get(length..)?.starts_with(quote.as_bytes()) {
            length += if *inside.as_bytes().get(length)? == b'\\' && !raw { 2 } else { 1 };
        }
        let end = index + length + 2 * quote.len();
        Some(Self { start: index - usize::from(raw), end, raw, body: inside.get(..length)? })
    }

    fn plain(&self) -> String {
        let (mut text, mut chars) = (String::from('"'), self.body.chars());
        while let Some(c) = chars.next() {
            match c {
                '\\' if !self.raw => match chars.next() {
                    Some('\'') => text.push('\''),
                    escaped => text.extend(['\\'].into_iter().chain(escaped)),
                },
                '\\' | '"' | '\n' | '\r' => text.extend(c.escape_default()),
                _ => text.push(c),
            }
        }
        text + "\""
    }
}

/// Respells each literal in plain double quotes. The crate misreads quotes and backslashes in the
/// other forms.
pub fn respell(source: &str) -> String {
    let (mut text, mut rest) = (String::new(), source);
    while let Some(index) = rest.find(['"', '\'', '/']) {
        let (before, from_there) = rest.split_at(index);
        let (copied, literal) = if from_there.starts_with("//") {
            (from_there.find('\n').map_or(rest.len(), |length| index + length), None)
        } else {
            let is_bytes = before.trim_end_matches(['r', 'R']).ends_with(['b', 'B']);
            match StringLiteral::at(rest, index) {
                Some(literal) if is_bytes => (literal.end, None),
                Some(literal) => (literal.start, Some(literal)),
                None => (index + 1, None),
            }
        };
        text.push_str(rest.get(..copied).unwrap_or_default());
        text.extend(literal.as_ref().map(StringLiteral::plain));
        rest = rest.get(literal.map_or(copied, |literal| literal.end)..).unwrap_or_default();
    }
    text + rest
}
