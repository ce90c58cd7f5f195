//! A generate rule of a ClusterPolicy or a Policy.

mod context;
mod functions;
mod matching;
mod preconditions;
mod query;
mod substitution;

use serde_json::Value;

pub use self::matching::trigger_kinds;
use super::{
    Translated,
    definition::{Content, Draft, MAX_PER_RULE, Target, Trigger},
    kinds::Kind,
    logic, only_keys,
    scope::{Lookup, Scope},
    strings,
    term::{Shape, Term},
};
use crate::base::{ApiKind, Object, Selector};

const OF_RULE: [&str; 8] = [
    "name",
    "match",
    "exclude",
    "context",
    "preconditions",
    "generate",
    "skipBackgroundRequests",
    "reportProperties",
];
const OF_PATTERN: [&str; 7] = ["apiVersion", "kind", "name", "namespace", "data", "clone", "cloneList"];
const OF_GENERATE: [&str; 4] =
    ["synchronize", "generateExisting", "orphanDownstreamOnPolicyDelete", "foreach"];
const OF_FOREACH: [&str; 3] = ["list", "context", "preconditions"];

pub fn translate(scope: &mut Scope, rule: &Value) -> Translated<Vec<Draft>> {
    let (generate, spec) = (&rule["generate"], &scope.policy["spec"]);
    only_keys("the rule", rule, &OF_RULE)?;
    only_keys("generate", generate, &[&OF_PATTERN[..], &OF_GENERATE].concat())?;
    if spec["applyRules"] == "One" && spec.items("/rules").first() != Some(rule) {
        return Err("with `applyRules: One` it depends on the rules before it".into());
    }
    context::predefine(scope);
    let Trigger { selector, when } = matching::translate(scope, rule)?;
    context::define(scope, rule.items("/context"))?;
    let trigger = Trigger {
        selector,
        when: logic::all([when, preconditions::translate(scope, &rule["preconditions"])?]),
    };
    let mut targets = match generate.items("/foreach") {
        [] => pattern(scope, generate)?,
        _ => Vec::new(),
    };
    for entry in generate.items("/foreach") {
        only_keys("foreach", entry, &[&OF_PATTERN[..], &OF_FOREACH].concat())?;
        targets.extend(for_each(scope, entry)?);
    }
    let existing =
        [&generate["generateExisting"], &spec["generateExisting"], &spec["generateExistingOnPolicyUpdate"]];
    let covers_existing = existing.into_iter().find_map(Value::as_bool) == Some(true);
    let draft =
        |target| Draft::new(scope, &trigger, target, generate["synchronize"] == true, covers_existing);
    targets.into_iter().map(draft).collect()
}

fn for_each(scope: &mut Scope, entry: &Value) -> Translated<Vec<Target>> {
    let source = entry.text("/list").ok_or("its foreach has no list")?;
    let list = match substitution::pieces(source.trim())[..] {
        [substitution::Piece::Variable(inner)] => query::translate(scope, inner, None)?,
        _ => query::translate(scope, source, None)?,
    };
    let is_single = !list.shape().is_list() && list.shape() != Shape::Unknown;
    let list = if is_single { Term::List(vec![list]) } else { query::or_empty(&list) };
    // A definition names its namespaces and its roles, so each item of a fixed list then gets its own.
    let chooses = [&entry["namespace"], &entry["data"]["roleRef"]]
        .iter()
        .any(|part| part.to_string().contains("element"));
    if let (Term::List(items), true) = (&list, chooses) {
        if items.len() > MAX_PER_RULE {
            return Err(format!("it would give more than {MAX_PER_RULE} definitions").into());
        }
        let mut targets = Vec::new();
        for (index, element) in items.iter().enumerate() {
            let (when, more) = for_element(scope, entry, element.clone(), Term::Scalar(index.into()))?;
            targets.extend(more.into_iter().map(|target| Target { when: when.clone(), ..target }));
        }
        return Ok(targets);
    }
    let (index, item) = (Term::code("item", Shape::Number), Term::code("item", list.shape().of_items()));
    let (mut items, element) = match entry.to_string().contains("elementIndex") {
        true => (Term::code(format!("lists.range(size({}))", list.cel()), Shape::List), list.index(&index)),
        false => (list, item.clone()),
    };
    let (when, targets) = for_element(scope, entry, element, index)?;
    if when.truth() != Some(true) {
        items = logic::over(&items, "filter", &item, &when, Shape::List);
    }
    Ok(targets.into_iter().map(|target| Target { for_each: Some(items.clone()), ..target }).collect())
}

/// The condition on an element, and what it gives.
fn for_element(
    scope: &mut Scope,
    entry: &Value,
    element: Term,
    index: Term,
) -> Translated<(Term, Vec<Target>)> {
    let outer = scope.variables.clone();
    for (name, term) in
        [("element", &element), ("element0", &element), ("elementIndex", &index), ("elementIndex0", &index)]
    {
        let term = scope.limited(|_| Ok(term.clone()))?;
        scope.variables.insert(name.into(), Ok(term));
    }
    context::define(scope, entry.items("/context"))?;
    let translated = (preconditions::translate(scope, &entry["preconditions"])?, pattern(scope, entry)?);
    scope.variables = outer;
    Ok(translated)
}

/// What one `data`, `clone` or `cloneList` gives.
fn pattern(scope: &mut Scope, written: &Value) -> Translated<Vec<Target>> {
    let mut text = |pointer| written.text(pointer).map(|text| substitution::text(scope, text)).transpose();
    let (namespace, name) = (text("/namespace")?, text("/name")?);
    let (source_name, source_namespace) =
        (text("/clone/name")?, text("/clone/namespace")?.or(text("/cloneList/namespace")?));
    let target = |content| Target::new(namespace.clone(), content);
    let listed = strings(&written["cloneList"]["kinds"])?;
    if [!written["data"].is_null(), source_name.is_some(), !listed.is_empty()]
        .iter()
        .filter(|is_set| **is_set)
        .count()
        > 1
    {
        return Err("it has more than one of data, clone and cloneList".into());
    } else if !listed.is_empty() {
        let selector = logic::selector(&written["cloneList"]["selector"])?;
        let copies = listed.into_iter().map(|kind| {
            let kind = scope.kinds.by_name(kind, scope.policy)?;
            let source =
                Lookup { kind, namespace: source_namespace.clone(), name: None, selector: selector.clone() };
            Ok(target(Content::Copy { source, name: None }))
        });
        return copies.collect();
    }
    let (kind, name) = (generated_kind(scope, written)?, name.ok_or("it gives the object no name")?);
    if source_name.is_some() {
        let source =
            Lookup { kind, namespace: source_namespace, name: source_name, selector: Selector::default() };
        return Ok(vec![target(Content::Copy { source, name: Some(name) })]);
    }
    let mut fields = match substitution::value(scope, &written["data"])? {
        Term::Map(fields) => fields,
        Term::Scalar(Value::Null) => Default::default(),
        _ => {
            return Err(
                "its data is computed as a whole, and a definition needs its fields written out".into()
            );
        }
    };
    match fields.entry("metadata".into()).or_insert_with(|| Term::Map(Default::default())) {
        Term::Map(metadata) => drop(metadata.insert("name".into(), name)),
        _ => {
            return Err(
                "its metadata is computed as a whole, and a definition needs its fields written out".into()
            );
        }
    }
    Ok(vec![target(Content::Object { kind, fields })])
}

fn generated_kind(scope: &Scope, written: &Value) -> Translated<Kind> {
    let kind = written.text("/kind").ok_or("it gives the object no kind")?;
    match written.text("/apiVersion") {
        version if kind.contains("{{") || version.is_some_and(|version| version.contains("{{")) => {
            Err("the kind of its object is computed, and a definition has one fixed kind".into())
        }
        Some(version) => {
            Ok(scope.kinds.exact(ApiKind::new(version, kind.rsplit('/').next().unwrap_or(kind))))
        }
        None => scope.kinds.by_name(kind, scope.policy),
    }
}
