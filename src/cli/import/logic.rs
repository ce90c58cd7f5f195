//! Conditions. What is known already is folded away, so that only what depends on the parent remains.

use serde_json::Value;

use super::{
    Refusal, Translated,
    term::{Level, Shape, Term},
};
use crate::base::{Operator, Selector};

pub fn all(conditions: impl IntoIterator<Item = Term>) -> Term {
    connect(conditions, true, " && ", Level::And)
}

pub fn any(conditions: impl IntoIterator<Item = Term>) -> Term {
    connect(conditions, false, " || ", Level::Or)
}

fn connect(conditions: impl IntoIterator<Item = Term>, neutral: bool, operator: &str, level: Level) -> Term {
    let mut open: Vec<_> = conditions.into_iter().filter(|one| one.truth() != Some(neutral)).collect();
    open.dedup();
    match open.as_slice() {
        _ if open.iter().any(|one| one.truth().is_some()) => (!neutral).into(),
        [] => neutral.into(),
        [only] => only.clone(),
        _ => Term::operation(
            Vec::from_iter(open.iter().map(|one| one.within(level))).join(operator),
            Shape::Bool,
            level,
        ),
    }
}

pub fn not(condition: &Term) -> Term {
    let source = condition.cel();
    let operators = [" == ", " != ", " in ", " < ", " <= ", " > ", " >= "];
    let is_one_equation = matches!(condition, Term::Code(code) if code.level == Level::Comparison)
        && source.contains(" == ")
        && operators.iter().map(|operator| source.matches(operator).count()).sum::<usize>() == 1;
    match condition.truth() {
        Some(truth) => (!truth).into(),
        None if is_one_equation => {
            Term::operation(source.replace(" == ", " != "), Shape::Bool, Level::Comparison)
        }
        None => Term::operation(format!("!{}", condition.within(Level::Primary)), Shape::Bool, Level::Sum),
    }
}

pub fn compare(left: &Term, operator: &str, right: &Term) -> Term {
    match (left.literal().zip(right.literal()), operator) {
        (Some((left, right)), "==") => (left == right).into(),
        (Some((left, right)), "!=") => (left != right).into(),
        _ => {
            let source = format!("{} {operator} {}", left.within(Level::Sum), right.within(Level::Sum));
            Term::operation(source, Shape::Bool, Level::Comparison)
        }
    }
}

pub fn choose(condition: &Term, then: &Term, otherwise: &Term) -> Term {
    if let Some(truth) = condition.truth() {
        return if truth { then.clone() } else { otherwise.clone() };
    }
    let shape = if then.shape() == otherwise.shape() { then.shape() } else { Shape::Unknown };
    let source =
        format!("{} ? {} : {}", condition.within(Level::Or), then.within(Level::Or), otherwise.cel());
    Term::operation(source, shape, Level::Choice)
}

pub fn exists(value: &Term) -> Term {
    value.optional().map_or(true.into(), |optional| Term::code(format!("{optional}.hasValue()"), Shape::Bool))
}

/// A macro such as `list.exists(name, body)`.
pub fn over(list: &Term, name: &str, variable: &Term, body: &Term, shape: Shape) -> Term {
    list.method(name, &[variable.clone(), body.clone()], shape)
}

pub fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

/// In Kyverno's patterns `*` stands for any text, and `?` for one character.
pub fn matches(text: &Term, pattern: &str) -> Term {
    let piece = |c: char| match c {
        '*' => ".*".into(),
        '?' => ".".into(),
        '-' => c.into(),
        _ => regex::escape(&c.to_string()),
    };
    let expression = format!("(?s)^{}$", pattern.chars().map(piece).collect::<String>());
    let fixed = |part: &&str| !has_wildcard(part);
    if !has_wildcard(pattern) {
        compare(text, "==", &pattern.into())
    } else if let Some((known, compiled)) =
        text.literal().and_then(|known| Some((known, regex::Regex::new(&expression).ok()?)))
    {
        compiled.is_match(known).into()
    } else if pattern == "*" {
        true.into()
    } else if pattern == "?*" {
        compare(text, "!=", &"".into())
    } else if let Some(start) = pattern.strip_suffix('*').filter(fixed) {
        text.method("startsWith", &[start.into()], Shape::Bool)
    } else if let Some(end) = pattern.strip_prefix('*').filter(fixed) {
        text.method("endsWith", &[end.into()], Shape::Bool)
    } else {
        text.method("matches", &[expression.as_str().into()], Shape::Bool)
    }
}

pub fn matches_any(text: &Term, patterns: &[&str]) -> Term {
    let (mut open, fixed): (Vec<&str>, Vec<&str>) =
        patterns.iter().partition(|pattern| has_wildcard(pattern));
    let is_worth_a_list = fixed.len() > 1 && text.literal().is_none();
    let listed = is_worth_a_list
        .then(|| compare(text, "in", &Term::List(fixed.iter().map(|&one| one.into()).collect())));
    open.extend(fixed.iter().filter(|_| !is_worth_a_list));
    any(open.into_iter().map(|pattern| matches(text, pattern)).chain(listed))
}

/// The labels or annotations have an entry that fits both patterns.
pub fn has_entry(entries: &Term, key: &str, value: &str) -> Term {
    if has_wildcard(key) {
        let name = Term::code("key", Shape::Text);
        let fits = all([matches(&name, key), matches(&entries.index(&name), value)]);
        return over(entries, "exists", &name, &fits, Shape::Bool);
    }
    let entry = entries.field(key);
    match value.chars().all(|c| c == '*') {
        true => all([compare(&key.into(), "in", entries), matches(&entry, value)]),
        false => matches(&entry.or_if_absent(&"".into()), value),
    }
}

pub fn selector(written: &Value) -> Translated<Selector> {
    if written.is_null() {
        return Ok(Selector::default());
    }
    serde_json::from_value(written.clone())
        .map_err(|error| Refusal(format!("its label selector is invalid: {error}")))
}

pub fn selects(selector: &Selector, labels: &Term) -> Term {
    let equal = selector.match_labels.iter().map(|(key, value)| has_entry(labels, key, value));
    let required = selector.match_expressions.iter().map(|requirement| {
        let is_set = compare(&requirement.key.as_str().into(), "in", labels);
        let values = Term::List(requirement.values.iter().map(|value| value.as_str().into()).collect());
        let is_listed = || all([is_set.clone(), compare(&labels.field(&requirement.key), "in", &values)]);
        match requirement.operator {
            Operator::In => is_listed(),
            Operator::NotIn => not(&is_listed()),
            Operator::Exists => is_set,
            Operator::DoesNotExist => not(&is_set),
        }
    });
    all(equal.chain(required))
}
