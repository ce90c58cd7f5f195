//! Texts, and regular expressions. Positions count characters.

use std::sync::Arc;

use crate::cel::{
    Datum, ExpressionError,
    budget::Budget,
    datum::{List, Outcome},
    pattern::Pattern,
};

overloads! { budget;
    ".contains" (String text, String part) -> Bool { text.contains(&**part) }
    ".startsWith" (String text, String part) -> Bool { text.starts_with(&**part) }
    ".endsWith" (String text, String part) -> Bool { text.ends_with(&**part) }
    ".lowerAscii" (String text) -> String { text.to_ascii_lowercase() }
    ".upperAscii" (String text) -> String { text.to_ascii_uppercase() }
    ".trim" (String text) -> String { text.trim() }
    ".reverse" (String text) -> String { text.chars().rev().collect::<String>() }
    "strings.quote" (String text) -> String { quoted(text) }
    ".charAt" (String text, Int index) -> String { split_at(text, *index)?.1.chars().take(1).collect::<String>() }
    ".substring" (String text, Int start) -> String { split_at(text, *start)?.1 }
    ".substring" (String text, Int start, Int end) -> String { split_at(split_at(text, *end)?.0, *start)?.1 }
    ".indexOf" (String text, String part) -> Int { characters_before(text, text.find(&**part)) }
    ".indexOf" (String text, String part, Int start) -> Int {
        let (before, rest) = search_start(text, *start)?;
        if part.is_empty() { Datum::Int(*start) } else { characters_before(text, rest.find(&**part).map(|offset| before.len() + offset)) }
    }
    ".lastIndexOf" (String text, String part) -> Int { characters_before(text, text.rfind(&**part)) }
    ".lastIndexOf" (String text, String part, Int last) -> Int {
        let (before, rest) = search_start(text, *last)?;
        let reach = text.get(..text.floor_char_boundary(before.len() + part.len())).unwrap_or_default();
        if part.is_empty() { Datum::Int(*last) } else { characters_before(text, reach.rfind(&**part).filter(|_| !rest.is_empty())) }
    }
    ".replace" (String text, String from, String to) -> String { replace(text, from, to, -1, budget)? }
    ".replace" (String text, String from, String to, Int most) -> String { replace(text, from, to, *most, budget)? }
    ".split" (String text, String separator) -> List { split(text, separator, -1, budget)? }
    ".split" (String text, String separator, Int most) -> List { split(text, separator, *most, budget)? }
    ".join" (List list) -> String { join(list, "", budget)? }
    ".join" (List list, String separator) -> String { join(list, separator, budget)? }

    "matches" | ".matches" (String text, Dyn pattern) -> Bool { searcher(pattern, text.len(), budget)?.regex.is_match(&**text) }
    ".find" (String text, Dyn pattern) -> String {
        searcher(pattern, text.len(), budget)?.regex.find(&**text).and_then(|found| text.get(found.range())).unwrap_or_default()
    }
    ".findAll" (String text, Dyn pattern) -> List { find_all(text, pattern, -1, budget)? }
    ".findAll" (String text, Dyn pattern, Int most) -> List { find_all(text, pattern, *most, budget)? }
}

/// A negative count means all.
fn limit(most: i64) -> usize {
    usize::try_from(most).unwrap_or(usize::MAX)
}

fn split_at(text: &str, index: i64) -> Result<(&str, &str), ExpressionError> {
    let mut offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
    let offset = usize::try_from(index).ok().and_then(|index| offsets.nth(index));
    Ok(text.split_at(offset.ok_or_else(|| format!("the index {index} is out of range"))?))
}

/// A search may start beyond the end, but not before the beginning.
fn search_start(text: &str, index: i64) -> Result<(&str, &str), ExpressionError> {
    split_at(text, index).or_else(|error| if index < 0 { Err(error) } else { Ok((text, "")) })
}

fn characters_before<'a>(text: &str, offset: Option<usize>) -> Datum<'a> {
    offset
        .and_then(|offset| text.get(..offset))
        .map_or(Datum::Int(-1), |before| before.chars().count().into())
}

pub(super) fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match "\x07\x08\x0c\n\r\t\x0b\\\"".chars().zip("abfnrtv\\\"".chars()).find(|(plain, _)| *plain == c) {
            Some((_, name)) => quoted.extend(['\\', name]),
            None => quoted.push(c),
        }
    }
    quoted + "\""
}

fn replace(
    text: &str,
    from: &str,
    to: &str,
    most: i64,
    budget: &mut Budget,
) -> Result<String, ExpressionError> {
    budget.spend_bytes(text.matches(from).take(limit(most)).count().saturating_mul(to.len()))?;
    Ok(text.replacen(from, to, limit(most)))
}

fn split<'a>(text: &str, separator: &str, most: i64, budget: &mut Budget) -> Outcome<'a> {
    budget.spend(text.matches(separator).take(limit(most)).count())?;
    if !separator.is_empty() {
        return Ok(text.splitn(limit(most), separator).collect());
    }
    let starts: Vec<_> = text.char_indices().map(|(offset, _)| offset).take(limit(most)).collect();
    let ends = starts.iter().copied().skip(1).chain([text.len()]);
    Ok(starts.iter().zip(ends).filter_map(|(start, end)| text.get(*start..end)).collect())
}

fn join(list: &List, separator: &str, budget: &mut Budget) -> Result<String, ExpressionError> {
    let mut joined = String::new();
    for (index, item) in list.iter().enumerate() {
        let Datum::String(text) = item else { return Err("`join` takes a list of strings".into()) };
        budget.spend_bytes(separator.len() + text.len())?;
        joined.extend([if index > 0 { separator } else { "" }, &text]);
    }
    Ok(joined)
}

/// The compiled pattern, with a search of `bytes` paid for.
fn searcher(pattern: &Datum, bytes: usize, budget: &mut Budget) -> Result<Arc<Pattern>, ExpressionError> {
    let pattern = match pattern {
        Datum::Pattern(compiled) => compiled.clone(),
        Datum::String(source) => Pattern::compile_paying(source, budget)?.into(),
        other => return Err(other.mismatch("a regular expression")),
    };
    pattern.pay_for_search(bytes, budget).map(|()| pattern)
}

fn find_all<'a>(text: &str, pattern: &Datum, most: i64, budget: &mut Budget) -> Outcome<'a> {
    let pattern = searcher(pattern, text.len(), budget)?;
    let found = pattern.regex.find_iter(text).take(limit(most)).map(|found| {
        // Each match may have scanned the rest of the text again, though at a fraction of the worst case.
        pattern.pay_for_search(found.len() + (text.len() - found.end()) / 16, budget)?;
        Ok(text.get(found.range()).unwrap_or_default())
    });
    found.collect()
}
