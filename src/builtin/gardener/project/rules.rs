//! The rules of a Gardener Project.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    defaults, members,
    types::{Project, ProjectSpec},
};
use crate::{
    base::names::{self, LABEL, SUBDOMAIN},
    builtin::{
        Circumstances,
        common::{labels, metadata, tolerations},
        typed::{Case, TypedRules},
    },
    schema::{At, Seen, Slot, Text},
};

pub const LONGEST_NAME: usize = 10;
const RESERVED_NAMESPACES: [&str; 3] =
    ["gardener-system-seed-lease", "gardener-system-shoot-issuer", "gardener-system-public"];

impl TypedRules for Project {
    const STAGES: &[fn(&Case<Self>)] = &[check, |case| super::owner::check(case.new)];

    fn complete(project: &mut Slot<Self>, old: Option<At<Self>>, circumstances: &Circumstances) {
        defaults::complete(project, old, circumstances);
    }

    fn defaults(project: &mut Slot<Self>) {
        defaults::defaults(project);
    }

    fn late_defaults(project: &mut Slot<Self>, old: Option<At<Self>>, circumstances: &Circumstances) {
        super::owner::defaults(project, old, circumstances);
    }

    fn invariants(case: &Case<Self>) {
        let (meta, namespace) =
            (case.new.metadata().always_enforced(), case.new.spec().namespace().always_enforced());
        let name = meta.name().required();
        if !namespace.is_set() && !meta.is_deleting() {
            name.check("fit for the namespace garden-<name>, unless spec.namespace is given", |_| false);
        }
        name.check("fit to be a label value", names::is_value);
        // Otherwise two Projects' Shoots could share a home.
        name.check("free of '--'", |name| !name.contains("--"));
        home(namespace);
        if let Some(old) = case.old {
            namespace.frozen_once_set(old.spec().namespace());
        }
    }
}

fn check(case: &Case<Project>) {
    let (meta, spec) = (case.new.metadata(), case.new.spec());
    meta.name()
        .required()
        .is_a(&SUBDOMAIN)
        .at_most_long(LONGEST_NAME)
        .check("free of '--'", |name| !name.contains("--"));
    meta.namespace()
        .not_when(!meta.namespace().is_empty(), "a Project is cluster-scoped: use spec.namespace");
    metadata::check(meta, case.old.map(|old| old.metadata()));
    home(spec.namespace());
    if !RESERVED_NAMESPACES.contains(&spec.namespace().text()) {
        members::check(spec);
        prose(spec.description());
        prose(spec.purpose());
        toleration_lists(spec);
        dual_approval(spec);
    }
    if let Some(old) = case.old {
        update(spec, old.spec());
    }
}

fn home(namespace: At<Text>) {
    namespace
        .is_a(&LABEL)
        .check("garden, or start with garden-", |name| name == "garden" || name.starts_with("garden-"));
}

fn prose(field: At<Text>) {
    static LETTER_OR_DIGIT: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[\p{L}\p{Nd}]").ok());
    let is_allowed = |c: char| match c {
        '.' | ',' | ':' | '-' | '_' | '/' | '\\' => true,
        _ if c.is_whitespace() || c.is_ascii_alphanumeric() => true,
        _ => {
            !c.is_ascii()
                && LETTER_OR_DIGIT.as_ref().is_some_and(|class| class.is_match(c.encode_utf8(&mut [0; 4])))
        }
    };
    let Some(field) = field.if_set() else { return };
    if field.is_empty() {
        field.missing("must not be empty: write something, or leave it out");
    } else if let Some(c) = field.text().chars().find(|&c| !is_allowed(c)) {
        field.forbidden(format_args!(
            "{} holds {c:?}: use letters, digits, spaces and .,:-_/\\",
            field.quoted()
        ));
    }
}

fn toleration_lists(spec: At<ProjectSpec>) {
    let defaults = spec.tolerations().defaults();
    tolerations::check(defaults);
    let whitelist = tolerations::check(spec.tolerations().whitelist());
    for entry in defaults.each().filter(|entry| !whitelist.covers(*entry)) {
        entry.forbidden(format_args!(
            "{} is not allowed: add it to spec.tolerations.whitelist",
            entry.key().quoted()
        ));
    }
}

fn dual_approval(spec: At<ProjectSpec>) {
    let mut seen = Seen::default();
    for entry in spec.dual_approval_for_deletion().each() {
        entry.resource().required().one_of(&["shoots"]).unique(&mut seen);
        labels::selector(entry.selector().match_labels(), entry.selector().match_expressions());
    }
}

fn update(spec: At<ProjectSpec>, old: At<ProjectSpec>) {
    spec.namespace().frozen_once_set(old.namespace());
    if old.created_by().is_set() && !spec.created_by().same_as(old.created_by()) {
        spec.created_by()
            .invalid(format_args!("cannot be changed: keep it at {}", old.created_by().name().quoted()));
    }
    if old.owner().is_set() && !spec.owner().is_set() {
        spec.owner().invalid("cannot be removed: keep the owner, or name another");
    }
}
