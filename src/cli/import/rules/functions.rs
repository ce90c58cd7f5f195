//! The functions of JMESPath and those that Kyverno adds, as CEL.

use std::slice::from_ref;

use serde_json::Value;

use crate::cli::import::{
    Translated, logic,
    scope::Scope,
    term::{Level, Shape, Term},
};

/// Trellis has no such function. So a map that was made a text loads only if it is parsed again.
const TO_JSON: &str = "toJson(";

pub fn call(scope: &mut Scope, name: &str, arguments: &[Term]) -> Translated<Term> {
    let function =
        |name: &str, argument: &Term, shape| Term::code(format!("{name}({})", argument.cel()), shape);
    let size = |value: &Term| function("size", value, Shape::Number);
    let text = |value: &Term| Term::text([value.clone()]);
    Ok(match (name, arguments) {
        ("to_upper" | "to_lower", [value]) => {
            scope.note("Only the letters A to Z change their case.");
            value.method(if name == "to_upper" { "upperAscii" } else { "lowerAscii" }, &[], Shape::Text)
        }
        ("split", [value, separator]) => value.method("split", from_ref(separator), Shape::TextList),
        ("join", [separator, Term::List(items)]) => {
            Term::text(items.iter().flat_map(|item| [separator.clone(), item.clone()]).skip(1))
        }
        ("join", [separator, list]) => list.method("join", from_ref(separator), Shape::Text),
        ("replace_all", [value, rest @ ..]) if rest.len() == 2 => value.method("replace", rest, Shape::Text),
        ("replace", [value, rest @ ..]) if rest.len() == 3 => value.method("replace", rest, Shape::Text),
        ("trim", [value, Term::Scalar(Value::String(cut))]) if !cut.is_empty() => {
            let kept = format!("[^{}]", regex::escape(cut));
            value.method("find", &[format!("(?s){kept}(.*{kept})?").as_str().into()], Shape::Text)
        }
        ("trim_prefix", [value, prefix]) => {
            let rest = value.method("substring", &[size(prefix)], Shape::Text);
            logic::choose(&value.method("startsWith", from_ref(prefix), Shape::Bool), &rest, &text(value))
        }
        ("truncate", [value, Term::Scalar(length)]) if length.is_u64() => {
            let end = Term::code(format!("math.least({}, {length})", size(value).cel()), Shape::Number);
            value.method("substring", &[Term::Scalar(0.into()), end], Shape::Text)
        }
        ("starts_with", [value, start]) => value.method("startsWith", from_ref(start), Shape::Bool),
        ("ends_with", [value, end]) => value.method("endsWith", from_ref(end), Shape::Bool),
        ("contains", [whole, part]) => contains(whole, part),
        ("regex_match", [pattern, value]) => text(value).method("matches", from_ref(pattern), Shape::Bool),
        ("pattern_match", [Term::Scalar(Value::String(pattern)), value]) => {
            logic::matches(&text(value), pattern)
        }
        ("length", [value]) => size(value),
        ("sort", [list]) => list.method("sort", &[], list.shape()),
        ("keys" | "values", [map]) => {
            let key = scope.fresh(Shape::Text);
            let (body, shape) =
                if name == "keys" { (key.clone(), Shape::TextList) } else { (map.index(&key), Shape::List) };
            logic::over(map, "map", &key, &body, shape)
        }
        ("items", [map, Term::Scalar(Value::String(key_name)), Term::Scalar(Value::String(value_name))])
            if map.shape().is_map() =>
        {
            let key = scope.fresh(Shape::Text);
            let entry =
                Term::Map([(key_name.clone(), key.clone()), (value_name.clone(), map.index(&key))].into());
            logic::over(map, "map", &key, &entry, Shape::List)
        }
        ("merge", [first, rest @ ..]) => rest
            .iter()
            .try_fold(first.clone(), |merged, more| scope.limited(|scope| Ok(merge(scope, &merged, more))))?,
        ("not_null", [earlier @ .., last]) => {
            let present = earlier.iter().rev().filter(|value| **value != Term::Scalar(Value::Null));
            present.fold(last.clone(), |fallback, value| value.or_if_absent(&fallback))
        }
        ("to_string", [value]) if value.shape().is_map() || value.shape().is_list() => {
            Term::code(format!("{TO_JSON}{})", value.cel()), Shape::Text)
        }
        ("to_string", [value]) => text(value),
        ("to_number", [value]) if value.shape() == Shape::Number => value.clone(),
        ("to_number", [value]) => function("double", value, Shape::Number),
        ("parse_json" | "parse_yaml", [value]) => {
            match value.cel().strip_prefix(TO_JSON).and_then(|rest| rest.strip_suffix(')')) {
                Some(original) if matches!(value, Term::Code(code) if code.level == Level::Primary) => {
                    Term::code(original, Shape::Unknown)
                }
                _ => function("fromYaml", value, Shape::Unknown),
            }
        }
        ("base64_encode", [value]) => {
            function("base64.encode", &function("bytes", value, Shape::Unknown), Shape::Text)
        }
        ("base64_decode", [value]) => {
            function("string", &function("base64.decode", value, Shape::Unknown), Shape::Text)
        }
        ("add" | "subtract" | "multiply", [left, right]) if is_count(left) && is_count(right) => {
            scope.note("Arithmetic takes whole numbers only, and no quantities or durations.");
            let operator =
                [("add", '+'), ("subtract", '-')].iter().find(|one| one.0 == name).map_or('*', |one| one.1);
            let source =
                format!("{} {operator} {}", left.within(Level::Primary), right.within(Level::Primary));
            Term::operation(source, Shape::Number, Level::Sum)
        }
        _ if name == "random" || name.starts_with("time_now") || name == "time_since" => {
            return Err(format!(
                "{name}() gives another value each time, and Trellis must derive the same object again"
            )
            .into());
        }
        _ => {
            return Err(
                format!("the function {name}() is not translated, or not with these arguments").into()
            );
        }
    })
}

fn is_count(value: &Term) -> bool {
    match value {
        Term::Scalar(number) => number.is_i64(),
        _ => matches!(value.shape(), Shape::Number | Shape::Unknown) && !value.reads("double"),
    }
}

fn contains(whole: &Term, part: &Term) -> Term {
    let in_list = logic::compare(part, "in", whole);
    let in_text = whole.method("contains", from_ref(part), Shape::Bool);
    match whole.shape() {
        Shape::Text => in_text,
        shape if shape.is_list() => in_list,
        _ if part.shape() != Shape::Text && part.shape() != Shape::Unknown => in_list,
        _ => {
            let is_text =
                Term::operation(format!("type({}) == string", whole.cel()), Shape::Bool, Level::Comparison);
            logic::choose(&is_text, &in_text, &in_list)
        }
    }
}

/// The later map's entries win.
fn merge(scope: &mut Scope, earlier: &Term, later: &Term) -> Term {
    if let (Term::Map(earlier), Term::Map(later)) = (earlier, later) {
        return Term::Map(earlier.clone().into_iter().chain(later.clone()).collect());
    }
    let (key, value) = (scope.fresh(Shape::Text), scope.fresh(Shape::Unknown));
    let is_kept = logic::not(&logic::compare(&key, "in", later));
    let kept =
        earlier.method("transformMap", &[key.clone(), value.clone(), is_kept, value.clone()], Shape::Map);
    Term::List(vec![kept, later.clone()]).method(
        "transformMapEntry",
        &[key, value.clone(), value],
        Shape::Map,
    )
}
