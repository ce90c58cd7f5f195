//! The YAML templates of a GeneratingPolicy, with their `(( … ))`.

use serde_json::Value;

use super::expression;
use crate::{
    base::{Object, Quoted, yaml},
    cli::import::{Translated, scope::Scope, term::Term},
};

/// One term for each document.
pub fn objects(scope: &mut Scope, template: &Value) -> Translated<Vec<Term>> {
    let documents = yaml::parse(template.text("/value").unwrap_or(""));
    let documents = documents.map_err(|error| format!("its template is not YAML: {error}"))?;
    let object = |document: &yaml::Document| match template["interpolate"] == "cel" {
        true => value(scope, &document.value),
        false => Ok(Term::from(&document.value)),
    };
    documents.iter().map(object).collect()
}

fn value(scope: &mut Scope, written: &Value) -> Translated<Term> {
    match written {
        Value::String(written) => text(scope, written),
        Value::Array(items) => {
            items.iter().map(|item| value(scope, item)).collect::<Result<_, _>>().map(Term::List)
        }
        Value::Object(fields) => {
            let entry = |(key, field): (&String, _)| match key.contains("((") {
                true => Err(format!("the key {} is computed", Quoted(key)).into()),
                false => Ok((key.clone(), value(scope, field)?)),
            };
            fields.iter().map(entry).collect::<Result<_, _>>().map(Term::Map)
        }
        scalar => Ok(scalar.into()),
    }
}

/// A string that is one whole placeholder keeps that expression's type.
fn text(scope: &mut Scope, written: &str) -> Translated<Term> {
    let (mut pieces, mut rest) = (Vec::new(), written);
    while let Some((before, after)) = rest.split_once("((") {
        if let Some(before) = before.strip_suffix('\\') {
            pieces.extend([before.into(), "((".into()]);
            rest = after;
            continue;
        }
        let (source, tail) =
            split_at_end(after).ok_or_else(|| format!("{} has a (( with no ))", Quoted(written)))?;
        let term = expression::translate(scope, &expression::parse(source)?)?;
        if source.len() + 4 == written.len() {
            return Ok(term);
        }
        pieces.extend([before.into(), term]);
        rest = tail;
    }
    Ok(Term::text(pieces.into_iter().chain([rest.into()])))
}

/// The expression's own brackets and strings do not end it.
fn split_at_end(text: &str) -> Option<(&str, &str)> {
    let (mut depth, mut quote, mut bytes) = (0_usize, None, text.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => drop(bytes.next()),
            (Some(open), _) => quote = Some(open).filter(|open| *open != byte),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'(') => depth += 1,
            (None, b')') if depth > 0 => depth -= 1,
            (None, b')') => return Some((text.get(..at)?, text.get(at..)?.strip_prefix("))")?)),
            _ => {}
        }
    }
    None
}
