//! CEL's string literals, which a template must skip to find the end of an expression.

/// The index after the literal whose first quote is at `index`. `None` if it is not closed.
pub fn end_of_literal(source: &str, index: usize) -> Option<usize> {
    let (before, rest) = source.split_at_checked(index)?;
    let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| rest.starts_with(quote))?;
    let (is_raw, inside) = (before.ends_with(['r', 'R']), rest.strip_prefix(quote)?.as_bytes());
    let mut length = 0;
    while !inside.get(length..)?.starts_with(quote.as_bytes()) {
        length += if *inside.get(length)? == b'\\' && !is_raw { 2 } else { 1 };
    }
    Some(index + length + 2 * quote.len())
}
