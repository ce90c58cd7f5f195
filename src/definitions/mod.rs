//! Users' own kinds of parent, companions, rules and defaults.
//!
//! Expressions are compiled while the configuration is read (`schema`), checked against their place (`check`), and
//! evaluated over a `View` of one parent and the inputs that a `Reader` gathers (`evaluation`, `policy`). They join
//! the catalog as one more `Generator` and one more `Policy` of a kind, and a kind that has none of them pays nothing.

mod check;
mod companions;
mod conformity;
mod copy;
mod evaluation;
mod exception;
mod field;
mod parents;
mod placement;
mod policy;
mod reader;
mod reference;
mod schema;
mod view;

use std::{collections::BTreeMap, sync::Arc};

use self::{companions::DefinedCompanions, policy::DefinedPolicy};
pub use self::{
    conformity::CustomSchemas,
    exception::Exception,
    parents::{DeclaredParent, FormerParent},
    reference::Reference,
    schema::{Definition, FieldDefault, Rule},
};
use crate::{
    base::{NAMESPACES, Selector},
    model::{ParentKind, Source},
};

/// What users write into the configuration.
#[derive(Clone, Copy)]
pub struct Definitions<'a> {
    pub parents: &'a [DeclaredParent],
    pub former_parents: &'a [FormerParent],
    pub inputs: &'a BTreeMap<String, Reference>,
    pub companions: &'a [Definition],
    pub rules: &'a [Rule],
    pub defaults: &'a [FieldDefault],
    pub exceptions: &'a [Exception],
}

/// What all entries for one kind have in common.
struct Common {
    inputs: BTreeMap<String, Reference>,
    exceptions: Vec<Exception>,
}

impl Definitions<'_> {
    fn common(self) -> Arc<Common> {
        Arc::new(Common { inputs: self.inputs.clone(), exceptions: self.exceptions.to_vec() })
    }

    /// Gives a kind the entries that name it as their parent.
    pub fn add_to(self, kind: &mut ParentKind) {
        let definitions: Vec<_> = self.companions.iter().filter(|one| one.parent == kind.id).collect();
        if !definitions.is_empty() {
            kind.generators.push(Box::new(DefinedCompanions::new(&definitions, kind, self.common())));
        }
        let rules: Vec<_> = self.rules.iter().filter(|rule| rule.parent == kind.id).collect();
        let defaults: Vec<_> =
            self.defaults.iter().enumerate().filter(|(_, default)| default.parent == kind.id).collect();
        if !rules.is_empty() || !defaults.is_empty() {
            kind.added_policies.push(Box::new(DefinedPolicy::new(&rules, &defaults, kind, self.common())));
        }
    }

    /// All that has to be watched for these kinds' entries.
    pub fn sources(self, kinds: &[ParentKind]) -> Vec<Source> {
        let derives =
            |definition: &&Definition| kinds.iter().any(|kind| kind.derives && kind.id == definition.parent);
        let copied = self
            .companions
            .iter()
            .filter(|definition| !definition.retired)
            .filter(derives)
            .filter_map(Definition::source);
        let mut sources: Vec<_> =
            self.inputs.values().cloned().chain(copied).flat_map(|one| one.sources()).collect();
        if self.parents.iter().any(|parent| !parent.namespace_selector.is_empty() && parent.is_namespaced()) {
            sources.push(Source {
                resource: NAMESPACES,
                namespace: None,
                name: None,
                selector: Selector::default(),
            });
        }
        sources.sort();
        sources.dedup();
        sources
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
        let mut scope = view::View::new(&parent, Some("tenant")).scope(view::Sight::Public);
        template.render(&mut scope).map_err(|fault| fault.to_string())
    };
    assert_eq!(render(), render(), "repair must derive what admission derived");
}
