//! A rule's `match` and `exclude`.

use serde_json::Value;

use crate::{
    base::{NAMESPACE, Object, Quoted, Selector},
    cli::import::{
        Translated,
        definition::{Trigger, check_operations},
        kinds::{self, Kind, Kinds},
        logic, only_keys,
        scope::Scope,
        strings,
        term::{Shape, Term},
    },
};

const OF_RESOURCES: [&str; 8] =
    ["kinds", "name", "names", "namespaces", "annotations", "selector", "namespaceSelector", "operations"];

/// The filters of a `match` or an `exclude`, and whether all of them must hold.
fn filters(written: &Value) -> (&[Value], bool) {
    match (written.items("/any"), written.items("/all")) {
        ([], []) => (std::slice::from_ref(written), true),
        ([], all) => (all, true),
        (any, _) => (any, false),
    }
}

pub fn trigger_kinds(known: &Kinds, rule: &Value, policy: &Value) -> Translated<Vec<Kind>> {
    let (filters, needs_all) = filters(&rule["match"]);
    let lists: Vec<_> =
        filters.iter().map(|filter| strings(&filter["resources"]["kinds"])).collect::<Result<_, _>>()?;
    if lists.iter().all(Vec::is_empty) || (!needs_all && lists.iter().any(Vec::is_empty)) {
        return Err("its match names no kind".into());
    }
    let mut found: Vec<Kind> = Vec::new();
    for written in lists.concat() {
        let kind = known.by_name(written, policy)?;
        let is_matched = !needs_all || filters.iter().all(|filter| applies(filter, &kind));
        found.extend((is_matched && found.iter().all(|other| other.api != kind.api)).then_some(kind));
    }
    Ok(found)
}

fn applies(filter: &Value, kind: &Kind) -> bool {
    let listed = filter.items("/resources/kinds");
    listed.is_empty()
        || listed.iter().filter_map(Value::as_str).any(|written| kinds::covers(written, &kind.api))
}

pub fn translate(scope: &mut Scope, rule: &Value) -> Translated<Trigger> {
    let (all, needs_all) = filters(&rule["match"]);
    let applying: Vec<_> = all.iter().filter(|filter| applies(filter, scope.trigger)).collect();
    let (mut selector, mut conditions) = (Selector::default(), Vec::new());
    for filter in &applying {
        check_operations(&strings(&filter["resources"]["operations"])?)?;
        let mut labels = logic::selector(&filter["resources"]["selector"])?;
        // A selector reads better than a condition, but has no wildcards and no alternatives.
        if applying.len() == 1 {
            selector = std::mem::take(&mut labels);
            let is_open =
                |key: &String, value: &mut String| logic::has_wildcard(key) || logic::has_wildcard(value);
            labels.match_labels = selector.match_labels.extract_if(.., is_open).collect();
        }
        conditions.push(condition(scope, filter, &labels)?);
    }
    let matched = if needs_all { logic::all(conditions) } else { logic::any(conditions) };
    Ok(Trigger { selector, when: logic::all([matched, logic::not(&excluded(scope, &rule["exclude"])?)]) })
}

fn excluded(scope: &mut Scope, written: &Value) -> Translated<Term> {
    let (filters, needs_all) = filters(written);
    let mut conditions = Vec::new();
    for filter in filters {
        let operations = strings(&filter["resources"]["operations"])?;
        let spares_creates = !operations.is_empty() && !operations.contains(&"CREATE");
        if !spares_creates && !operations.is_empty() && !operations.contains(&"UPDATE") {
            return Err("it excludes creates and not updates, which Trellis does not tell apart".into());
        }
        conditions.push(match is_empty(filter) || spares_creates || !applies(filter, scope.trigger) {
            true => false.into(),
            false => condition(scope, filter, &logic::selector(&filter["resources"]["selector"])?)?,
        });
    }
    Ok(if needs_all { logic::all(conditions) } else { logic::any(conditions) })
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            fields.iter().all(|(key, field)| !key.ends_with("elector") && is_empty(field))
        }
        Value::Array(items) => items.is_empty(),
        other => other.is_null(),
    }
}

fn condition(scope: &mut Scope, filter: &Value, labels: &Selector) -> Translated<Term> {
    let resources = &filter["resources"];
    only_keys("a filter", filter, &["resources", "subjects", "roles", "clusterRoles"])?;
    only_keys("resources", resources, &OF_RESOURCES)?;
    if resources.to_string().contains("{{") {
        return Err("its match or exclude holds a variable".into());
    } else if !filter.items("/roles").is_empty() || !filter.items("/clusterRoles").is_empty() {
        return Err("it depends on the requester's roles, and Trellis records only the creator's name".into());
    }
    let mut conditions = Vec::new();
    for (text, patterns) in [
        (scope.metadata("name"), Vec::from_iter(resources.text("/name"))),
        (scope.metadata("name"), strings(&resources["names"])?),
        (scope.namespace(), strings(&resources["namespaces"])?),
    ] {
        conditions.extend((!patterns.is_empty()).then(|| logic::matches_any(&text, &patterns)));
    }
    for (key, value) in resources["annotations"].as_object().into_iter().flatten() {
        let value =
            value.as_str().ok_or_else(|| format!("the annotation {} must be a string", Quoted(key)))?;
        conditions.push(logic::has_entry(&scope.metadata("annotations"), key, value));
    }
    conditions.push(logic::selects(labels, &scope.metadata("labels")));
    let of_namespace = logic::selector(&resources["namespaceSelector"])?;
    if !of_namespace.is_empty() {
        if scope.trigger.api == NAMESPACE {
            scope.note("namespaceSelector is held against the Namespace's own labels. Kyverno's releases differ in this.");
        }
        conditions.push(logic::selects(
            &of_namespace,
            &scope.namespace_object()?.field("metadata").field("labels"),
        ));
    }
    let users = filter.items("/subjects").iter().map(user_name).collect::<Translated<Vec<_>>>()?;
    let users: Vec<_> = users.iter().map(String::as_str).collect();
    conditions
        .extend((!users.is_empty()).then(|| logic::matches_any(&Term::code("creator", Shape::Text), &users)));
    Ok(logic::all(conditions))
}

fn user_name(subject: &Value) -> Translated<String> {
    let text = |pointer| subject.text(pointer).unwrap_or("");
    match text("/kind") {
        "User" => Ok(text("/name").into()),
        "ServiceAccount" => Ok(format!("system:serviceaccount:{}:{}", text("/namespace"), text("/name"))),
        _ => Err("it depends on the requester's groups, and Trellis records only the creator's name".into()),
    }
}
