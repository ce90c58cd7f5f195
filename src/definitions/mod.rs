//! Users' own companions, rules and defaults.
//!
//! Expressions are compiled while the configuration is read (`schema`), checked against their place
//! (`check`), and evaluated over a `View` of one parent (`companions`, `policy`). They join the catalog as one
//! more `Generator` and one more `Policy` of a kind, and a kind that has none of them pays nothing.

mod check;
mod companions;
mod conformity;
mod field;
mod placement;
mod policy;
mod schema;
mod view;

use self::{companions::DefinedCompanions, policy::DefinedPolicy};
pub use self::{
    conformity::CustomSchemas,
    schema::{Definition, FieldDefault, Rule},
};
use crate::model::ParentKind;

/// The configuration's three lists.
#[derive(Clone, Copy)]
pub struct Definitions<'a> {
    pub companions: &'a [Definition],
    pub rules: &'a [Rule],
    pub defaults: &'a [FieldDefault],
}

impl Definitions<'_> {
    /// Gives a kind the entries that name it as their parent.
    pub fn add_to(self, kind: &mut ParentKind) {
        let definitions: Vec<_> =
            self.companions.iter().filter(|one| one.parent == kind.id).cloned().collect();
        if !definitions.is_empty() {
            let replaceable = kind.groups.iter().filter(|group| group.is_on).cloned().collect();
            kind.generators.push(Box::new(DefinedCompanions { definitions, replaceable }));
        }
        let rules: Vec<_> = self.rules.iter().filter(|rule| rule.parent == kind.id).cloned().collect();
        let defaults = self.defaults.iter().cloned().enumerate();
        let defaults: Vec<_> = defaults.filter(|(_, default)| default.parent == kind.id).collect();
        if !rules.is_empty() || !defaults.is_empty() {
            kind.added_policies.push(Box::new(DefinedPolicy { rules, defaults }));
        }
    }
}

/// Parses a template string and evaluates it twice against a fixed parent.
#[cfg(any(fuzzing, test))]
pub fn fuzz_template(text: &str) {
    let Ok(text) = crate::cel::Text::try_from(text.to_owned()) else { return };
    let parent = serde_json::json!({
        "metadata": {"name": "demo", "labels": {"tier": "small", "team": "ä\"\n"}},
        "spec": {"size": 3, "share": 0.5, "members": [{"name": "a", "roles": ["admin"]}, {"name": "b"}]},
    });
    let template = crate::cel::Template::Text(text);
    let render = || {
        let mut scope = view::View::new(&parent, Some("tenant")).scope();
        template.render(&mut scope).map_err(|fault| fault.to_string())
    };
    assert_eq!(render(), render(), "repair must derive what admission derived");
}
