//! User-defined companions, rules and defaults.
//!
//! Expressions are compiled while the configuration is read (`schema`, `template`, `cel`), checked
//! against their place (`check`), and evaluated over a `View` of one parent (`companions`, `policy`).

mod cel;
mod check;
mod companions;
mod field;
mod placement;
mod policy;
mod schema;
mod selector;
mod template;
mod view;

use std::collections::BTreeSet;

pub use self::{
    check::check,
    companions::derive,
    placement::is_mark,
    policy::{add_defaults, violations},
    schema::{Definition, FieldDefault, Rule},
    selector::Selector,
};
use crate::{config::Config, kinds::Kind, object::ApiKind};

/// The kinds of object that the definitions for this parent kind make, retired ones included.
pub fn companion_kinds(kind: &Kind, config: &Config) -> Vec<ApiKind> {
    let definitions = config.companions.iter().filter(|definition| definition.parent.is(kind));
    definitions.filter_map(Definition::kind).collect::<BTreeSet<_>>().into_iter().collect()
}

/// A role that a definition's bindings refer to, and that Trellis must be allowed to `bind`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BoundRole {
    /// `roles` or `clusterroles`.
    pub resource: &'static str,
    pub name: String,
}

pub fn bound_roles(config: &Config) -> BTreeSet<BoundRole> {
    let mut roles = BTreeSet::new();
    let active = |definition: &&Definition| !definition.retired && (definition.parent.0.enabled)(config);
    for definition in config.companions.iter().filter(active) {
        let Some(role) = definition.role_ref() else { continue };
        let literal = |key| role.get(key).and_then(template::Template::literal);
        let resources: &[&str] = match literal("kind") {
            Some("Role") => &["roles"],
            Some(_) => &["clusterroles"],
            None => &["clusterroles", "roles"],
        };
        for name in literal("name").into_iter().chain(definition.bind.iter().map(String::as_str)) {
            roles.extend(resources.iter().map(|resource| BoundRole { resource, name: name.into() }));
        }
    }
    roles
}

/// Parses a template string and evaluates it twice against a fixed parent.
#[cfg(any(fuzzing, test))]
pub fn fuzz_template(text: &str) {
    let Ok(text) = template::Text::try_from(text.to_owned()) else { return };
    let parent = serde_json::json!({
        "metadata": {"name": "demo", "labels": {"tier": "small", "team": "ä\"\n"}},
        "spec": {"size": 3, "share": 0.5, "members": [{"name": "a", "roles": ["admin"]}, {"name": "b"}]},
    });
    let template = template::Template::Text(text);
    let render = || {
        let mut scope = view::View::new(&parent, Some("tenant")).scope();
        template.render(&mut scope).map_err(|fault| fault.to_string())
    };
    assert_eq!(render(), render(), "repair must derive what admission derived");
}

#[cfg(test)]
mod tests;
