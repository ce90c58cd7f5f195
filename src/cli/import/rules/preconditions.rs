//! A rule's `preconditions`, as one condition.

use serde_json::Value;

use super::substitution;
use crate::{
    base::{Duration, Object, Quantity, Quoted},
    cli::import::{
        Translated, logic, only_keys,
        scope::Scope,
        term::{Shape, Term},
    },
};

pub fn translate(scope: &mut Scope, written: &Value) -> Translated<Term> {
    let mut each =
        |list: &[Value]| list.iter().map(|one| condition(scope, one)).collect::<Translated<Vec<_>>>();
    if let Value::Array(list) = written {
        return Ok(logic::all(each(list)?.concat()));
    }
    only_keys("preconditions", written, &["any", "all"])?;
    let (any, all) = (each(written.items("/any"))?, each(written.items("/all"))?);
    // Kyverno stops at the first variable that has no value, and generates nothing.
    let alternatives = any.into_iter().rev().try_fold(None, |later: Option<Term>, [has_values, holds]| {
        scope
            .limited(|_| Ok(logic::all([has_values, logic::any([holds].into_iter().chain(later))])))
            .map(Some)
    })?;
    Ok(logic::all(alternatives.into_iter().chain(all.concat())))
}

/// Whether its variables have values, and whether it then holds.
fn condition(scope: &mut Scope, written: &Value) -> Translated<[Term; 2]> {
    let (key, value) =
        (substitution::value(scope, &written["key"])?, substitution::value(scope, &written["value"])?);
    let operator = written.text("/operator").unwrap_or("");
    let holds = match operator.to_lowercase().as_str() {
        "equal" | "equals" => equals(scope, &key, &value),
        "notequal" | "notequals" => logic::not(&equals(scope, &key, &value)),
        "anyin" => membership(scope, &key, &value, "exists")?,
        "in" | "allin" => membership(scope, &key, &value, "all")?,
        "notin" | "anynotin" => logic::not(&membership(scope, &key, &value, "all")?),
        "allnotin" => logic::not(&membership(scope, &key, &value, "exists")?),
        "greaterthan" => order(&key, ">", &value)?,
        "greaterthanorequals" => order(&key, ">=", &value)?,
        "lessthan" => order(&key, "<", &value)?,
        "lessthanorequals" => order(&key, "<=", &value)?,
        _ => return Err(format!("the operator {} is not translated", Quoted(operator)).into()),
    };
    Ok([logic::all([logic::exists(&key), logic::exists(&value)]), holds])
}

fn equals(scope: &mut Scope, key: &Term, value: &Term) -> Term {
    let Some(pattern) = value.literal() else {
        if !matches!(value, Term::Scalar(_)) {
            scope.note(COMPUTED_PATTERN);
        }
        return logic::compare(key, "==", value);
    };
    let is_number = pattern.parse::<f64>().is_ok();
    if !is_number && (Quantity::parse(pattern).is_some() || Duration::parse(pattern).is_some()) {
        scope.note("A precondition compares as text, so 1Gi does not equal 1024Mi, nor 1h 60m.");
    }
    // Kyverno reads the value as a number if the key is one.
    match is_number || logic::has_wildcard(pattern) {
        true => logic::matches(&Term::text([key.clone()]), pattern),
        false => logic::compare(key, "==", value),
    }
}

const COMPUTED_PATTERN: &str = "In a precondition's computed value, * and ? are no wildcards.";

/// `quantifier` says whether one key must be among the values, or all of them.
fn membership(scope: &mut Scope, key: &Term, values: &Term, quantifier: &str) -> Translated<Term> {
    let values = &match values.literal() {
        Some(text) if is_range(text) => {
            return Err(format!("the range {} is not translated", Quoted(text)).into());
        }
        Some(text) => match serde_json::from_str(text) {
            Ok(list @ Value::Array(_)) => Term::from(&list),
            _ => Term::List(vec![values.clone()]),
        },
        None => values.clone(),
    };
    let written: Option<Vec<_>> = match values {
        Term::List(items) => {
            items.iter().map(|item| Term::text([item.clone()]).literal().map(String::from)).collect()
        }
        _ => None,
    };
    if written.is_none() {
        scope.note(COMPUTED_PATTERN);
    }
    let is_among = |key: &Term| match &written {
        Some(patterns) => logic::matches_any(
            &Term::text([key.clone()]),
            &Vec::from_iter(patterns.iter().map(String::as_str)),
        ),
        // A text holds a list as JSON, as in a ConfigMap, or is one value.
        None if values.shape() == Shape::Text => {
            let parsed = Term::code(format!("fromYaml({})", values.cel()), Shape::List);
            let is_list = values.method("startsWith", &["[".into()], Shape::Bool);
            logic::choose(&is_list, &logic::compare(key, "in", &parsed), &logic::compare(key, "==", values))
        }
        None => logic::compare(key, "in", values),
    };
    let item = scope.fresh(key.shape().of_items());
    let each = |keys: &Term| logic::over(keys, quantifier, &item, &is_among(&item), Shape::Bool);
    Ok(match (key, key.shape()) {
        (Term::List(keys), _) if quantifier == "all" => logic::all(keys.iter().map(is_among)),
        (Term::List(keys), _) => logic::any(keys.iter().map(is_among)),
        (_, Shape::List | Shape::TextList) => each(key),
        // It may be one value or a list.
        (_, Shape::Unknown) => each(&Term::List(vec![key.clone()]).method("flatten", &[], Shape::List)),
        _ => is_among(key),
    })
}

fn is_range(text: &str) -> bool {
    let is_bound = |part: &str| part.starts_with(|c: char| c.is_ascii_digit());
    text.split_once('-').is_some_and(|(low, high)| is_bound(low) && is_bound(high))
}

fn order(key: &Term, operator: &str, value: &Term) -> Translated<Term> {
    let quantity =
        |term: &Term| Term::code(format!("quantity({})", Term::text([term.clone()]).cel()), Shape::Unknown);
    let is_fit = |text: &str| {
        Quantity::parse(text).is_some() && (text.parse::<f64>().is_ok() || Duration::parse(text).is_none())
    };
    match (key.shape(), value.shape()) {
        _ if [key, value].iter().filter_map(|term| term.literal()).any(|text| !is_fit(text)) => {
            Err("it orders durations or versions, and only numbers and quantities are translated".into())
        }
        (Shape::Number | Shape::Unknown, Shape::Number) => Ok(logic::compare(key, operator, value)),
        _ => {
            let sign = quantity(key).method("compareTo", &[quantity(value)], Shape::Number);
            Ok(logic::compare(&sign, operator, &Term::Scalar(0.into())))
        }
    }
}
