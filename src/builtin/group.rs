//! Groups of built-in companions, and how a built-in generator adds to what is desired.

use serde_json::Value;

use crate::{
    base::{Apis, NAMESPACE, Object, Resource, names},
    builtin::Settings,
    model::{Companion, DefinitionProblem, Desired, Inputs, Permission, PrunePolicy},
};

/// Companions that are switched on and off, and replaced, together.
pub struct BuiltinGroup {
    /// `builtin:<name>`, which stands in their marks. A user's definition cannot have such a name.
    pub definition: &'static str,
    /// A user's definition may take its place.
    pub is_replaceable: bool,
    /// It applies only where `seed.provider` has this value.
    pub seed_provider: Option<&'static str>,
    /// The kinds of its companions.
    pub writes: &'static [Resource],
    /// What it needs of others' objects.
    pub accesses: &'static [NamedAccess],
}

/// Verbs on the objects of some names, in any namespace.
pub struct NamedAccess {
    pub verbs: &'static [&'static str],
    pub resource: Resource,
    pub names: &'static [&'static str],
}

impl BuiltinGroup {
    /// Replaceable, on any seed, and with no need of others' objects. Each group overrides the rest.
    pub const PLAIN: Self =
        Self { definition: "", is_replaceable: true, seed_provider: None, writes: &[], accesses: &[] };

    pub fn applies(&self, settings: &Settings) -> bool {
        settings.builtins.has(self)
            && self.seed_provider.is_none_or(|provider| provider == settings.seed.provider)
    }

    pub fn permissions(&self) -> impl Iterator<Item = Permission> {
        self.accesses.iter().flat_map(|access| {
            access.names.iter().map(|name| Permission::new(access.verbs, &access.resource).named(name))
        })
    }
}

/// A generator's `Context`, with the settings.
#[derive(Clone, Copy)]
pub struct BuiltinContext<'a> {
    pub settings: &'a Settings,
    pub own_namespace: &'a str,
    pub apis: &'a dyn Apis,
    pub inputs: &'a Inputs,
}

pub trait BuiltinDesired {
    /// Starts a group, unless it is switched off. It counts as settled until it waits or fails.
    fn begin(&mut self, context: &BuiltinContext, group: &BuiltinGroup) -> bool;
    fn add(&mut self, group: &BuiltinGroup, object: Value);
    /// An input is missing. What the group gave earlier stays.
    fn wait(&mut self, group: &BuiltinGroup, message: impl Into<String>);
    fn fail(&mut self, group: &BuiltinGroup, message: impl Into<String>);
    /// Makes `namespace` the home. Returns whether companions can go into it.
    fn add_home(&mut self, context: &BuiltinContext, group: &BuiltinGroup, namespace: Value) -> bool;
}

impl BuiltinDesired for Desired {
    fn begin(&mut self, context: &BuiltinContext, group: &BuiltinGroup) -> bool {
        let is_on = context.settings.builtins.has(group);
        if is_on {
            self.settled.insert(group.definition.into(), PrunePolicy::Prune);
        }
        is_on
    }

    fn add(&mut self, group: &BuiltinGroup, object: Value) {
        self.companions.push(Companion::new(group.definition, object));
    }

    fn wait(&mut self, group: &BuiltinGroup, message: impl Into<String>) {
        self.settled.remove(group.definition);
        self.waiting.push(DefinitionProblem::new(group.definition, message));
    }

    fn fail(&mut self, group: &BuiltinGroup, message: impl Into<String>) {
        self.settled.remove(group.definition);
        self.failed.push(DefinitionProblem::new(group.definition, message));
    }

    fn add_home(&mut self, context: &BuiltinContext, group: &BuiltinGroup, namespace: Value) -> bool {
        let name = namespace.name().to_owned();
        if !names::is_label(&name) {
            self.fail_whole(format!("its namespace would be {name:?}, which is no valid namespace name"));
            return false;
        }
        if context.settings.builtins.has(group) {
            self.add(group, namespace);
        } else if context.inputs.found(&NAMESPACE.named(None, &name)).is_none() {
            self.wait(
                group,
                format!("Namespace {name} is left to another controller, and does not exist yet"),
            );
            return false;
        }
        self.homes = Some(vec![name]);
        true
    }
}
