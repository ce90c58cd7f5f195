//! Mistakes in definitions, rules and defaults that show without a parent.

mod expressions;
mod parents;
mod references;

use std::collections::BTreeSet;

use self::expressions::Site;
use super::{
    Definitions,
    field::Step,
    placement,
    schema::{Definition, FieldDefault, Rule},
};
use crate::{
    base::{ApiKind, NAMESPACE, Operator, Problems, SECRET, Selector, closest, names},
    cel::{Template, Text, Variable},
    model::{Catalog, ParentKind, marks},
};

const MAX_DEFINITIONS: usize = 1000;

impl Definitions<'_> {
    pub fn check(self, catalog: &Catalog, problems: &mut Problems) {
        self.check_parents(catalog, problems);
        self.check_inputs(problems);
        self.check_exceptions(catalog, problems);
        for (section, count) in [
            ("companions", self.companions.len()),
            ("rules", self.rules.len()),
            ("defaults", self.defaults.len()),
        ] {
            problems.refuse_if(
                count > MAX_DEFINITIONS,
                section,
                format!("has {count} entries, and may have {MAX_DEFINITIONS}"),
            );
        }
        let (mut seen, all) = (BTreeSet::new(), Vec::from_iter(self.companions));
        for (index, definition) in self.companions.iter().enumerate() {
            let path = format!("companions[{index}]");
            check_name(&path, &definition.name, &mut seen, problems);
            if let Some(kind) = kind_of(&path, &definition.parent, catalog, problems) {
                self.check_definition(&path, definition, kind, problems);
                check_bind(&path, definition, &all, problems);
            }
        }
        self.check_order(problems);
        seen.clear();
        for (index, rule) in self.rules.iter().enumerate() {
            let path = format!("rules[{index}]");
            check_name(&path, &rule.name, &mut seen, problems);
            if let Some(kind) = kind_of(&path, &rule.parent, catalog, problems) {
                self.check_rule(&path, rule, kind, problems);
            }
        }
        for (index, default) in self.defaults.iter().enumerate() {
            let path = format!("defaults[{index}]");
            if let Some(kind) = kind_of(&path, &default.parent, catalog, problems) {
                self.check_default(&path, default, kind, problems);
            }
        }
    }

    fn check_definition(
        self,
        path: &str,
        definition: &Definition,
        parent: &ParentKind,
        problems: &mut Problems,
    ) {
        let at = |key: &str| format!("{path}.{key}");
        check_selector(&at("selector"), &definition.selector, problems);
        let has_home = parent.home.is_some() || parent.namespaced || parent.is_namespace();
        for (key, expression) in definition.expressions() {
            let mut variables = vec![Variable::Object];
            variables.extend(has_home.then_some(Variable::Home));
            variables.extend([Variable::Creator, Variable::Inputs]);
            let has_item = definition.for_each.is_some()
                && ["object", "copy", "bind"].iter().any(|start| key.starts_with(start));
            variables.extend(has_item.then_some(Variable::Item));
            let fills_secret = definition.kind() == Some(SECRET)
                && ["object.data", "object.stringData"].iter().any(|start| key.starts_with(start));
            self.check_expression(
                &Site { entry: path, key: &key, parent: Some(parent), variables: &variables, fills_secret },
                expression,
                problems,
            );
        }
        check_home(path, definition, parent, problems);
        if let Some(name) = &definition.replaces {
            let fits = parent.groups.iter().any(|group| group.is_replaceable && group.name() == name);
            let message = format!("this is no group that a definition for {} can replace", definition.parent);
            problems.refuse_if(!fits, &at("replaces"), message);
        }
        definition
            .resource
            .iter()
            .for_each(|resource| problems.format(&at("resource"), resource, &names::LABEL));
        check_namespaces(path, &definition.namespaces, problems);
        definition.adopt.iter().for_each(|adopt| check_selector(&at("adopt"), adopt, problems));
        match (&definition.object, &definition.copy) {
            (Some(_), Some(_)) => {
                return problems.add(&at("copy"), "stands in the place of `object`: keep one of them");
            }
            (Some(object), None) => check_object(&at("object"), object, definition, problems),
            (None, Some(copy)) => references::check_copy(&at("copy"), copy, problems),
            (None, None) => {
                problems.refuse_if(definition.home.is_none(), path, "needs `object`, `copy` or `home`");
                let keys = [
                    ("adopt", definition.adopt.is_some()),
                    ("forEach", definition.for_each.is_some()),
                    ("replaces", definition.replaces.is_some()),
                    ("repair", !definition.repair),
                    ("shared", definition.shared),
                ];
                return keys.iter().for_each(|(key, is_set)| {
                    problems.refuse_if(*is_set, &at(key), "needs `object` or `copy`")
                });
            }
        }
        let Some(kind) = definition.kind() else { return };
        let key = if definition.copy.is_some() { "copy" } else { "object" };
        let message = "cannot be the parent's kind: each would make another, without end";
        problems.refuse_if(kind == *parent.api(), &at(&format!("{key}.kind")), message);
        let names_namespace = definition.namespace().is_some()
            || definition.copy.as_ref().is_some_and(|copy| copy.into.is_some());
        let is_homeless =
            !has_home && !names_namespace && kind.is_of_kubernetes() && !kind.is_cluster_scoped();
        problems.refuse_if(
            is_homeless,
            &at(key),
            format!("needs a namespace: name one, or give {} `homes` under `parents`", parent.id),
        );
        problems.refuse_if(
            !definition.repair && kind.is_grant(),
            &at("repair"),
            "cannot be false for a grant, which could then never be ended",
        );
        problems.refuse_if(
            !definition.repair && kind == NAMESPACE,
            &at("repair"),
            "cannot be false for a Namespace: use `keep`",
        );
        problems.refuse_if(
            !definition.repair && definition.shared,
            &at("shared"),
            "has no effect with `repair: false`: remove it",
        );
    }

    /// `after` must name definitions for the same kind of parent, and must not lead in a circle.
    fn check_order(self, problems: &mut Problems) {
        for (index, definition) in self.companions.iter().enumerate() {
            let siblings = || {
                self.companions
                    .iter()
                    .filter(|other| other.parent == definition.parent)
                    .map(|other| other.name.as_str())
            };
            for name in definition.after.iter().filter(|name| siblings().all(|known| known != *name)) {
                let message = format!(
                    "no definition for {} is named {name:?}{}",
                    definition.parent,
                    suggestion(name, siblings())
                );
                problems.add(&format!("companions[{index}].after"), message);
            }
        }
        let needs = self
            .companions
            .iter()
            .map(|one| (one.name.as_str(), one.after.iter().map(String::as_str).collect()));
        if let Some(name) = in_a_circle(needs.collect())
            && let Some(index) = self.companions.iter().position(|one| one.name == name)
        {
            problems.add(
                &format!("companions[{index}].after"),
                format!("{name:?} would come after itself: remove one `after` on the way"),
            );
        }
    }

    fn check_rule(self, path: &str, rule: &Rule, parent: &ParentKind, problems: &mut Problems) {
        check_selector(&format!("{path}.selector"), &rule.selector, problems);
        let variables =
            &[Variable::Object, Variable::OldObject, Variable::Creator, Variable::Inputs, Variable::Request];
        for (key, expression) in rule.expressions() {
            self.check_expression(
                &Site { entry: path, key: &key, parent: Some(parent), variables, fills_secret: false },
                expression,
                problems,
            );
        }
    }

    fn check_default(self, path: &str, default: &FieldDefault, parent: &ParentKind, problems: &mut Problems) {
        check_selector(&format!("{path}.selector"), &default.selector, problems);
        let variables = &[Variable::Object, Variable::Creator, Variable::Inputs, Variable::Request];
        let fills_secret = *parent.api() == SECRET && default.field.starts_with("data");
        for (key, expression) in default.expressions() {
            self.check_expression(
                &Site { entry: path, key: &key, parent: Some(parent), variables, fills_secret },
                expression,
                problems,
            );
        }
        check_field(path, default, parent, problems);
    }
}

fn kind_of<'c>(
    path: &str,
    id: &str,
    catalog: &'c Catalog,
    problems: &mut Problems,
) -> Option<&'c ParentKind> {
    let kinds = || catalog.kinds.iter().filter(|kind| kind.is_admitted || !kind.is_declared());
    let found = kinds().find(|kind| kind.id == id);
    let known: BTreeSet<_> =
        kinds().map(|kind| kind.id.as_str()).chain([&*NAMESPACE.kind]).map(String::from).collect();
    let known = Vec::from_iter(known).join(", ");
    let message = parents::unfit(id)
        .unwrap_or_else(|| format!("must be one of {known}, or be declared under `parents`"));
    problems.refuse_if(found.is_none(), &format!("{path}.parent"), message);
    found.map(AsRef::as_ref)
}

fn suggestion<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> String {
    closest(wrong, known).map(|near| format!(": did you mean {near}?")).unwrap_or_default()
}

/// A name that needs itself, by way of what each name needs.
fn in_a_circle<'a>(mut needs: std::collections::BTreeMap<&'a str, Vec<&'a str>>) -> Option<&'a str> {
    while let Some(&start) = needs.keys().next() {
        let mut path = vec![start];
        while let Some(&last) = path.last() {
            match needs.get_mut(last).and_then(Vec::pop) {
                Some(next) if path.contains(&next) => return Some(next),
                Some(next) => path.push(next),
                None => drop((needs.remove(last), path.pop())),
            }
        }
    }
    None
}

fn check_namespaces(entry: &str, namespaces: &[String], problems: &mut Problems) {
    for (index, namespace) in namespaces.iter().enumerate() {
        problems.format(&format!("{entry}.namespaces[{index}]"), namespace, &names::LABEL);
    }
}

/// `path` is that of the map that holds `apiVersion` and `kind`.
fn check_kind(path: &str, kind: &ApiKind, problems: &mut Problems) {
    let grouped = kind.api_version.contains('/');
    let bad_version = !names::is_label(kind.version()) || grouped && !names::is_subdomain(kind.group());
    problems.refuse_if(
        bad_version,
        &format!("{path}.apiVersion"),
        "must be like v1 or apps/v1, with no expression",
    );
    problems.refuse_if(
        !is_kind(&kind.kind),
        &format!("{path}.kind"),
        "must be like ConfigMap, with no expression",
    );
}

fn is_kind(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase()) && names::is_label(&name.to_lowercase())
}

fn check_name<'a>(path: &str, name: &'a str, seen: &mut BTreeSet<&'a str>, problems: &mut Problems) {
    let path = format!("{path}.name");
    problems.format(&path, name, &names::LABEL);
    problems.refuse_if(!seen.insert(name), &path, format!("an earlier entry is named {name:?} too"));
}

fn check_home(path: &str, definition: &Definition, parent: &ParentKind, problems: &mut Problems) {
    let Some(home) = &definition.home else { return };
    let at = |key: &str| format!("{path}.{key}");
    let unwritten = parent.home.as_ref().is_none_or(|home| !home.is_written);
    problems.refuse_if(unwritten, &at("home"), "Trellis does not write the Namespace of this kind of parent: give it `homes`, or set a Namespace's labels with `defaults`");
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

fn check_bind(path: &str, definition: &Definition, all: &[&Definition], problems: &mut Problems) {
    let (path, bind) = (format!("{path}.bind"), &definition.bind);
    if !definition.kind().is_some_and(|kind| kind.is_binding()) {
        return problems.refuse_if(
            !bind.is_empty(),
            &path,
            "is only for a RoleBinding or ClusterRoleBinding",
        );
    }
    let binds_own = !bind.is_empty() && !definition.bound_definitions(all).is_empty();
    let is_computed = bind.iter().any(|entry| entry.literal().is_none());
    problems.refuse_if(
        is_computed && !binds_own,
        &path,
        "may hold `${…}` only for a role that another definition makes",
    );
    match definition.role_ref().map(|role| role.get("name").and_then(Template::literal)) {
        None if definition.copy.is_none() => {}
        None | Some(None) => {
            problems.refuse_if(bind.is_empty(), &path, "must list the roles that `roleRef.name` can give")
        }
        Some(Some(name)) => {
            let missing = !bind.is_empty()
                && !binds_own
                && !bind.iter().filter_map(Text::literal).any(|listed| listed == name);
            problems.refuse_if(missing, &path, format!("must list {name:?}, or be left out"));
        }
    }
}

fn check_object(path: &str, object: &Template, definition: &Definition, problems: &mut Problems) {
    let at = |key: &str| format!("{path}.{key}");
    let literal = |key| object.get(key).and_then(Template::literal).unwrap_or("");
    let kind = ApiKind::new(literal("apiVersion"), literal("kind"));
    check_kind(path, &kind, problems);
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
            ("name" | "namespace", _) if !matches!(value, Template::Text(_)) => {
                problems.add(&path, "must be a string")
            }
            ("labels" | "annotations", _) => check_entries(&at("metadata"), key, value, problems),
            ("namespace", Template::Text(_)) => {
                value
                    .literal()
                    .into_iter()
                    .for_each(|namespace| problems.format(&path, namespace, &names::LABEL));
                let is_fixed =
                    value.literal().is_some() && (kind.is_cluster_scoped() || definition.cluster_scoped);
                problems.refuse_if(is_fixed, &path, format!("a {} has no namespace: remove this", kind.kind));
            }
            _ => {
                problems.add(&path, "cannot be set: only `name`, `namespace`, `labels` and `annotations` can")
            }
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

fn check_field(path: &str, default: &FieldDefault, parent: &ParentKind, problems: &mut Problems) {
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
        [first, rest @ ..]
            if *first == "spec"
                || (parent.is_declared()
                    && !["metadata", "status", "apiVersion", "kind"].contains(first)) =>
        {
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
