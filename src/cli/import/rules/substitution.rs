//! Kyverno's `{{ … }}` in the strings of a rule.

use serde_json::Value;

use super::query;
use crate::{
    base::Quoted,
    cli::import::{Translated, scope::Scope, term::Term},
};

pub enum Piece<'t> {
    Literal(&'t str),
    /// What stands between the braces.
    Variable(&'t str),
}

pub fn value(scope: &mut Scope, written: &Value) -> Translated<Term> {
    match written {
        Value::String(written) => text(scope, written),
        Value::Array(items) => {
            items.iter().map(|item| value(scope, item)).collect::<Result<_, _>>().map(Term::List)
        }
        Value::Object(fields) => {
            let entry = |(key, field): (&String, _)| match text(scope, key)?.literal() {
                Some(key) => Ok((key.to_owned(), value(scope, field)?)),
                None => {
                    Err(format!("the key {} is computed, and keys are fixed in a definition", Quoted(key))
                        .into())
                }
            };
            fields.iter().map(entry).collect::<Result<_, _>>().map(Term::Map)
        }
        scalar => Ok(scalar.into()),
    }
}

/// A string that is one whole variable keeps that variable's type.
pub fn text(scope: &mut Scope, written: &str) -> Translated<Term> {
    let pieces = pieces(written);
    if let [Piece::Variable(source)] = pieces[..] {
        return query::translate(scope, source, None);
    }
    let mut terms = Vec::new();
    for piece in pieces {
        let term = match piece {
            Piece::Literal(literal) => without_references(literal)?.as_str().into(),
            Piece::Variable(source) => query::translate(scope, source, None)?,
        };
        if term.shape().is_list() || term.shape().is_map() {
            return Err(format!("{} puts a list or a map into a text", Quoted(written)).into());
        }
        terms.push(term);
    }
    Ok(Term::text(terms))
}

pub fn pieces(written: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut rest) = (Vec::new(), written);
    while let Some((before, after)) = rest.split_once("{{") {
        // In `{{{ a }}}`, as in JSON, the outer braces are text.
        let extra = after.len() - after.trim_start_matches('{').len();
        let Some((inner, tail)) = after.get(extra..).and_then(split_at_closing_braces) else { break };
        let start = before.len() + extra;
        match before.strip_suffix('\\').filter(|_| extra == 0) {
            Some(before) => pieces.extend([before, "{{", inner, "}}"].map(Piece::Literal)),
            None => {
                pieces.extend(rest.get(..start).filter(|text| !text.is_empty()).map(Piece::Literal));
                // `{{-` only stops Kyverno from substituting in the result, which Trellis never does.
                pieces.push(Piece::Variable(inner.strip_prefix('-').unwrap_or(inner).trim()));
            }
        }
        rest = tail;
    }
    pieces.extend((!rest.is_empty()).then_some(Piece::Literal(rest)));
    pieces
}

fn split_at_closing_braces(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0_usize;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'{' => depth += 1,
            b'}' if depth > 0 => depth -= 1,
            b'}' if text.get(at..)?.starts_with("}}") => return Some((text.get(..at)?, text.get(at + 2..)?)),
            _ => {}
        }
    }
    None
}

/// To Kyverno `$(path)` is a reference to another part of the rule, unless a backslash stands before it.
fn without_references(literal: &str) -> Translated<String> {
    let mut parts = literal.split("$(");
    let mut plain = parts.next().unwrap_or("").to_owned();
    for part in parts {
        let is_reference = part.chars().skip(1).take_while(|c| *c != ' ').any(|c| c == ')');
        if is_reference && plain.pop() != Some('\\') {
            return Err(format!(
                "{} refers to another part of the rule with $(…): write the value out",
                Quoted(literal)
            )
            .into());
        }
        plain.extend(["$(", part]);
    }
    Ok(plain)
}
