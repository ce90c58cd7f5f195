//! Mistakes in definitions, rules and defaults that show without a parent.

use std::collections::BTreeSet;

use super::{
    Definitions,
    field::Step,
    placement,
    schema::{Definition, FieldDefault, Rule},
};
use crate::{
    base::{ApiKind, Operator, Problems, Selector, names},
    cel::{Expression, Template, Type, Variable},
    model::{Catalog, ParentKind, marks},
};

impl Definitions<'_> {
    pub fn check(self, catalog: &Catalog, problems: &mut Problems) {
        let mut seen = BTreeSet::new();
        for (index, definition) in self.companions.iter().enumerate() {
            let path = format!("companions[{index}]");
            check_name(&path, &definition.name, &mut seen, problems);
            // The schema has refused any other parent.
            if let Some(kind) = catalog.kinds.iter().find(|kind| kind.id == definition.parent) {
                check_definition(&path, definition, kind, problems);
            }
        }
        seen.clear();
        for (index, rule) in self.rules.iter().enumerate() {
            let path = format!("rules[{index}]");
            check_name(&path, &rule.name, &mut seen, problems);
            check_rule(&path, rule, problems);
        }
        for (index, default) in self.defaults.iter().enumerate() {
            check_default(&format!("defaults[{index}]"), default, problems);
        }
    }
}

fn check_name<'a>(path: &str, name: &'a str, seen: &mut BTreeSet<&'a str>, problems: &mut Problems) {
    let path = format!("{path}.name");
    problems.format(&path, name, &names::LABEL);
    problems.refuse_if(!seen.insert(name), &path, format!("an earlier entry is named {name:?} too"));
}

fn check_definition(path: &str, definition: &Definition, parent: &ParentKind, problems: &mut Problems) {
    let at = |key: &str| format!("{path}.{key}");
    check_selector(&at("selector"), &definition.selector, problems);
    let variables = [Variable::Object, Variable::Home, Variable::Creator, Variable::Item];
    let has_item = |(key, _): &(String, _)| definition.for_each.is_some() && key.starts_with("object");
    let (with_item, others) = definition.expressions().into_iter().partition(has_item);
    check_expressions(path, with_item, &variables, problems);
    check_expressions(path, others, &variables[..variables.len() - 1], problems);
    check_home(path, definition, parent, problems);
    if let Some(name) = &definition.replaces {
        let fits = parent.groups.iter().any(|group| group.is_replaceable && group.name() == name);
        let message = format!("this is no group that a definition for {} can replace", definition.parent);
        problems.refuse_if(!fits, &at("replaces"), message);
    }
    if let Some(resource) = &definition.resource {
        problems.format(&at("resource"), resource, &names::LABEL);
    }
    check_bind(path, definition, problems);
    definition.adopt.iter().for_each(|adopt| check_selector(&at("adopt"), adopt, problems));
    let Some(object) = &definition.object else {
        problems.refuse_if(definition.adopt.is_some(), &at("adopt"), "needs `object`");
        problems.refuse_if(definition.home.is_none(), path, "needs `object` or `home`");
        problems.refuse_if(definition.for_each.is_some(), &at("forEach"), "needs `object`");
        return problems.refuse_if(definition.replaces.is_some(), &at("replaces"), "needs `object`");
    };
    check_object(&at("object"), object, definition, parent, problems);
}

fn check_home(path: &str, definition: &Definition, parent: &ParentKind, problems: &mut Problems) {
    let Some(home) = &definition.home else { return };
    let at = |key: &str| format!("{path}.{key}");
    let unwritten = parent.home.as_ref().is_none_or(|home| !home.is_written);
    problems.refuse_if(unwritten, &at("home"), "Trellis does not write the Namespace of this kind of parent");
    problems.refuse_if(home.sections().next().is_none(), &at("home"), "needs `labels` or `annotations`");
    problems.refuse_if(!definition.required, &at("required"), "cannot be false with `home`");
    problems.refuse_if(
        definition.keep,
        &at("keep"),
        "cannot be true with `home`: only whole objects are kept",
    );
    for (section, template) in home.sections() {
        check_entries(&at("home"), section, template, problems);
    }
}

fn check_bind(path: &str, definition: &Definition, problems: &mut Problems) {
    let (path, bind) = (format!("{path}.bind"), &definition.bind);
    let Some(role) = definition.role_ref() else {
        return problems.refuse_if(
            !bind.is_empty(),
            &path,
            "is only for a RoleBinding or ClusterRoleBinding",
        );
    };
    match role.get("name").and_then(Template::literal) {
        None => {
            problems.refuse_if(bind.is_empty(), &path, "must list the roles that `roleRef.name` can give")
        }
        Some(name) => {
            let missing = !bind.is_empty() && !bind.iter().any(|listed| listed == name);
            problems.refuse_if(missing, &path, format!("must list {name:?}, or be left out"));
        }
    }
}

fn check_object(
    path: &str,
    object: &Template,
    definition: &Definition,
    parent: &ParentKind,
    problems: &mut Problems,
) {
    let at = |key: &str| format!("{path}.{key}");
    let literal = |key| object.get(key).and_then(Template::literal).unwrap_or("");
    let kind = ApiKind::new(literal("apiVersion"), literal("kind"));
    let grouped = kind.api_version.contains('/');
    let bad_version = !names::is_label(kind.version()) || grouped && !names::is_subdomain(kind.group());
    problems.refuse_if(bad_version, &at("apiVersion"), "must be like v1 or apps/v1, with no expression");
    let bad_kind = !kind.kind.starts_with(|c: char| c.is_ascii_uppercase())
        || !names::is_label(&kind.kind.to_lowercase());
    problems.refuse_if(bad_kind, &at("kind"), "must be like ConfigMap, with no expression");
    let is_own_kind = kind == *parent.api();
    problems.refuse_if(
        is_own_kind,
        &at("kind"),
        "cannot be the parent's kind: each would make another, without end",
    );
    problems.refuse_if(
        object.get("status").is_some(),
        &at("status"),
        "is its controller's to write: remove it",
    );
    let Some(Template::Map(metadata)) = object.get("metadata") else {
        return problems.add(&at("metadata"), "must be a map with a `name`");
    };
    problems.refuse_if(!metadata.contains_key("name"), &at("metadata.name"), "is required");
    for (key, value) in metadata {
        let path = at(&format!("metadata.{key}"));
        match (key.as_str(), value) {
            ("name", Template::Text(_)) => {
                let Some(name) = value.literal() else { continue };
                problems.check(&path, placement::check_name(&kind, name));
                problems.refuse_if(
                    definition.for_each.is_some(),
                    &path,
                    "must differ for each item: use `item` in it",
                );
            }
            ("name", _) => problems.add(&path, "must be a string"),
            ("labels" | "annotations", _) => check_entries(&at("metadata"), key, value, problems),
            ("namespace", _) => {
                let is_home = value.whole().is_some_and(|expression| expression.source().trim() == "home");
                problems.refuse_if(
                    !is_home,
                    &path,
                    "an object always goes to the parent's home: remove this",
                );
            }
            _ => problems.add(&path, "cannot be set: only `name`, `labels` and `annotations` can"),
        }
    }
}

fn check_entries(path: &str, section: &str, template: &Template, problems: &mut Problems) {
    let path = format!("{path}.{section}");
    let Template::Map(entries) = template else {
        return problems.refuse_if(template.whole().is_none(), &path, "must be a map");
    };
    for (key, value) in entries {
        let path = format!("{path}.{key}");
        problems.refuse_if(marks::is_mark(key), &path, "is one of Trellis's own marks");
        let text = matches!(value, Template::Text(_)).then(|| value.literal().unwrap_or(""));
        problems.check(&path, placement::check_entry(section, key, text));
    }
}

fn check_rule(path: &str, rule: &Rule, problems: &mut Problems) {
    check_selector(&format!("{path}.selector"), &rule.selector, problems);
    check_expressions(
        path,
        rule.expressions(),
        &[Variable::Object, Variable::OldObject, Variable::Creator],
        problems,
    );
}

fn check_default(path: &str, default: &FieldDefault, problems: &mut Problems) {
    check_selector(&format!("{path}.selector"), &default.selector, problems);
    check_expressions(path, default.expressions(), &[Variable::Object, Variable::Creator], problems);
    let keys = default.field.steps.iter().map(|step| if let Step::Key(key) = step { key } else { "*" });
    let field = format!("{path}.field");
    match keys.collect::<Vec<&str>>().as_slice() {
        ["metadata", section @ ("labels" | "annotations"), key] => {
            problems.refuse_if(
                marks::is_mark(key) && !key.ends_with("/keep"),
                &field,
                "is one of Trellis's own marks",
            );
            problems.check(&field, placement::check_entry(section, key, Some("")));
            let text =
                matches!(default.value, Template::Text(_)).then(|| default.value.literal().unwrap_or(""));
            problems.check(&format!("{path}.value"), placement::check_entry(section, "key", text));
        }
        ["spec", rest @ ..] => {
            let indexed = rest.last() == Some(&"*") || rest.iter().any(|key| key.parse::<usize>().is_ok());
            problems.refuse_if(indexed, &field, "can reach into a list only as list[*].field");
        }
        _ => problems
            .add(&field, "must be under spec, or like metadata.labels[KEY] or metadata.annotations[KEY]"),
    }
}

fn check_selector(path: &str, selector: &Selector, problems: &mut Problems) {
    for (key, value) in &selector.match_labels {
        let path = format!("{path}.matchLabels.{key}");
        problems.check(&path, placement::check_entry("labels", key, Some(value)));
    }
    for (index, requirement) in selector.match_expressions.iter().enumerate() {
        let path = format!("{path}.matchExpressions[{index}]");
        problems.format(&format!("{path}.key"), &requirement.key, &names::KEY);
        let takes_values = matches!(requirement.operator, Operator::In | Operator::NotIn);
        let message =
            if takes_values { "must not be empty for In and NotIn" } else { "are only for In and NotIn" };
        problems.refuse_if(takes_values == requirement.values.is_empty(), &format!("{path}.values"), message);
    }
}

fn check_expressions(
    entry: &str,
    expressions: Vec<(String, &Expression)>,
    allowed: &[Variable],
    problems: &mut Problems,
) {
    for (key, expression) in expressions {
        let (path, result) = (format!("{entry}.{key}"), expression.result());
        let is_condition = key == "when" || key == "expression";
        problems.refuse_if(
            is_condition && !result.fits(Type::Bool),
            &path,
            format!("must give true or false, not a value of type {result}"),
        );
        for variable in expression.variables().iter().filter(|variable| !allowed.contains(variable)) {
            let known: Vec<_> = allowed.iter().map(|variable| variable.name()).collect();
            problems
                .add(&path, format!("`{}` does not exist here, only {}", variable.name(), known.join(", ")));
        }
    }
}
