//! A rule's `context`: variables, ConfigMaps and reads from the API server.

use serde_json::Value;

use super::{query, substitution};
use crate::{
    base::{CONFIG_MAP, Object, Quoted, Selector},
    cli::import::{
        Translated,
        scope::{Lookup, Scope},
        term::{Code, Shape, Term},
    },
};

/// Each entry may wrap the one before it, so this bounds the depth of a value.
const MAX_ENTRIES: usize = 200;

/// The variables that every rule has.
pub fn predefine(scope: &mut Scope) {
    scope.variables.insert("request".into(), Ok(Term::code("request", Shape::Request)));
    let creator = Term::code("creator", Shape::Text).cel();
    for (name, place) in [("serviceAccountNamespace", 2), ("serviceAccountName", 3)] {
        let source =
            format!("({creator}.startsWith('system:serviceaccount:') ? {creator}.split(':')[{place}] : '')");
        scope.variables.insert(name.into(), Ok(Term::code(source, Shape::Text)));
    }
}

pub fn define(scope: &mut Scope, entries: &[Value]) -> Translated<()> {
    if entries.len() > MAX_ENTRIES {
        return Err(format!("its context has more than {MAX_ENTRIES} entries").into());
    }
    for entry in entries {
        let name = entry.text("/name").ok_or("an entry of its context has no name")?;
        let term = if let Some(variable) = entry.get("variable") {
            self::variable(scope, variable)
        } else if let Some(reference) = entry.get("configMap") {
            config_map(scope, name, reference)
        } else if let Some(call) = entry.get("apiCall") {
            api_call(scope, name, call)
        } else {
            Err("only variable, configMap and apiCall are translated".into())
        };
        let term = term.map_err(|reason| format!("context {}: {reason}", Quoted(name)).into());
        scope.variables.insert(name.into(), term);
    }
    Ok(())
}

fn variable(scope: &mut Scope, variable: &Value) -> Translated<Term> {
    let value = variable.get("value").map(|value| substitution::value(scope, value)).transpose()?;
    let found = match variable.text("/jmesPath") {
        Some(path) => query::translate(scope, path, value.as_ref())?,
        None => value.unwrap_or(Term::Scalar(Value::Null)),
    };
    with_default(scope, found, variable)
}

fn with_default(scope: &mut Scope, found: Term, entry: &Value) -> Translated<Term> {
    let Some(default) = entry.get("default") else { return Ok(found) };
    let default = substitution::value(scope, default)?;
    if entry.text("/jmesPath").is_some_and(|query| query.contains('(')) {
        scope.note("A context's default stands in for an absent field, but not for a function that fails.");
    }
    Ok(if found == Term::Scalar(Value::Null) { default } else { found.or_if_absent(&default) })
}

fn config_map(scope: &mut Scope, name: &str, reference: &Value) -> Translated<Term> {
    let lookup = Lookup {
        kind: scope.kinds.exact(CONFIG_MAP),
        namespace: Some(substitution::text(scope, reference.text("/namespace").unwrap_or("default"))?),
        name: Some(substitution::text(scope, reference.text("/name").ok_or("the ConfigMap has no name")?)?),
        selector: Selector::default(),
    };
    scope.input(name, lookup)
}

fn api_call(scope: &mut Scope, name: &str, call: &Value) -> Translated<Term> {
    let path = call.text("/urlPath").filter(|_| call.text("/method").is_none_or(|method| method == "GET"));
    let path = substitution::text(scope, path.ok_or("Trellis only reads objects, and calls no service")?)?;
    let lookup = lookup(scope, &path)?;
    let is_list = lookup.name.is_none();
    let answer = match scope.input(name, lookup)? {
        list if is_list => Term::Map([("items".into(), list)].into()),
        // The default stands in for an object that does not exist.
        Term::Code(code) if call.get("default").is_some() => {
            Term::Code(Code { optional: Some(code.source.replacen('.', ".?", 1)), ..code })
        }
        object => object,
    };
    let found = match call.text("/jmesPath") {
        Some(query) => query::translate(scope, query, Some(&answer))?,
        None => answer,
    };
    with_default(scope, found, call)
}

fn lookup(scope: &Scope, path: &Term) -> Translated<Lookup> {
    let unfit = || format!("the path {} names no object and no list", path.cel());
    let (segments, query) = split_path(path).ok_or_else(unfit)?;
    let literals: Vec<_> = segments.iter().map(Term::literal).collect();
    let (group, version, start) = match literals[..] {
        [Some(""), Some("api"), Some(version), ..] => ("", version, 3),
        [Some(""), Some("apis"), Some(group), Some(version), ..] => (group, version, 4),
        _ => return Err(unfit().into()),
    };
    let (namespace, rest) = match segments.get(start..).unwrap_or_default() {
        [first, namespace, rest @ ..] if first.literal() == Some("namespaces") && !rest.is_empty() => {
            (Some(namespace), rest)
        }
        rest => (None, rest),
    };
    let (plural, name) = match rest {
        [plural] => (plural, None),
        [plural, name] => (plural, Some(name.clone())),
        _ => return Err(unfit().into()),
    };
    let kind = scope.kinds.by_plural(group, version, plural.literal().ok_or_else(unfit)?, scope.policy)?;
    let selector = selector(&query).ok_or_else(|| {
        format!("of the query {}, only labelSelector=key=value is translated", Quoted(&query))
    })?;
    Ok(Lookup { kind, namespace: namespace.cloned(), name, selector })
}

/// The segments of the path, and the query. `None` if the query is computed.
fn split_path(path: &Term) -> Option<(Vec<Term>, String)> {
    let pieces = if let Term::Text(pieces) = path { pieces.as_slice() } else { std::slice::from_ref(path) };
    let (mut segments, mut open, mut query) = (Vec::new(), Vec::new(), None);
    for piece in pieces {
        match piece.literal() {
            _ if query.is_some() => return None,
            None => open.push(piece.clone()),
            Some(literal) => {
                query = literal.split_once('?').map(|(_, query)| query);
                for (place, part) in literal.split('?').next()?.split('/').enumerate() {
                    segments.extend((place > 0).then(|| Term::text(std::mem::take(&mut open))));
                    open.push(part.into());
                }
            }
        }
    }
    segments.push(Term::text(open));
    segments.pop_if(|last| last.literal() == Some(""));
    Some((segments, query.unwrap_or("").into()))
}

fn selector(query: &str) -> Option<Selector> {
    if query.is_empty() {
        return Some(Selector::default());
    }
    let labels =
        percent_encoding::percent_decode_str(query.strip_prefix("labelSelector=")?).decode_utf8().ok()?;
    let entry = |text: &str| {
        let (key, value) = text.split_once('=').filter(|_| !text.contains(['!', '&']))?;
        Some((key.to_owned(), value.trim_start_matches('=').to_owned()))
    };
    Some(Selector {
        match_labels: labels.split(',').map(entry).collect::<Option<_>>()?,
        ..Selector::default()
    })
}
