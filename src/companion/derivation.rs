//! The one derivation, which admission, repair, `render`, `status` and `diff` all call.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use crate::{
    config::{Builtin, Config, is_builtin},
    custom,
    kinds::Kind,
    object::{ApiKind, CONFIG_MAP, MANAGED_RESOURCE, NAMESPACE, NETWORK_POLICY, Object, ObjectRef},
    rules::names::is_label,
};

/// What a cluster serves.
pub trait Apis: Sync {
    /// Objects of this kind can be created.
    fn serves(&self, kind: &ApiKind) -> bool;
    /// `None` where nothing is known about the kind.
    fn is_namespaced(&self, kind: &ApiKind) -> Option<bool>;
}

/// Objects that were looked up. `None` means that the object does not exist.
pub type Facts = BTreeMap<ObjectRef, Option<Value>>;

/// What a derivation may know beyond the parent.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub config: &'a Config,
    /// Trellis's own namespace.
    pub own_namespace: &'a str,
    pub apis: &'a dyn Apis,
    /// The Gardener Project that owns a Shoot's namespace.
    pub project: Option<&'a str>,
    /// The value of `kube-system/cluster-identity`.
    pub cluster_identity: Option<&'a str>,
    pub facts: &'a Facts,
}

/// An object that belongs with a parent, without its marks.
#[derive(Clone, Debug)]
pub struct Companion {
    /// The name of a user's definition, or `Builtin::definition`.
    pub definition: String,
    pub id: ObjectRef,
    pub object: Value,
    /// If it cannot be written, the parent is refused.
    pub required: bool,
    /// It is written at admission. Otherwise it waits until the parent is stored.
    pub before_storage: bool,
    /// Existing objects with these labels become the definition's, as if Trellis had made them.
    pub adopt: Option<custom::Selector>,
}

/// The order of writes. Companions of one step do not depend on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// Names that two parents can compete for. Who loses one writes nothing further.
    Claim,
    Fill,
    /// Objects that name one of the step before.
    Refer,
}

impl Step {
    pub const ALL: [Self; 3] = [Self::Claim, Self::Fill, Self::Refer];
}

impl Companion {
    /// `object` is complete, with its namespace. A grant waits for storage.
    pub fn new(definition: &str, object: Value) -> Self {
        let id = ObjectRef::of(&object);
        let before_storage = !id.kind.is_grant();
        Self { definition: definition.into(), id, object, required: true, before_storage, adopt: None }
    }

    /// The definition's `adopt` selects this object.
    pub fn adopts(&self, found: &Value) -> bool {
        self.adopt.as_ref().is_some_and(|selector| selector.matches(found))
    }

    /// The start of a message about a write that failed.
    pub fn failed_to(&self, verb: &str) -> String {
        match is_builtin(&self.definition) {
            true => format!("cannot {verb} {}", self.id),
            false => format!("cannot {verb} {} of definition {:?}", self.id, self.definition),
        }
    }

    pub fn step(&self) -> Step {
        let of =
            |builtin: Builtin, kind: ApiKind| self.definition == builtin.definition() && self.id.kind == kind;
        if self.id.is_namespace()
            || of(Builtin::Routing, CONFIG_MAP)
            || of(Builtin::LocalInfrastructure, NETWORK_POLICY)
        {
            Step::Claim
        } else if self.id.kind == MANAGED_RESOURCE {
            Step::Refer
        } else {
            Step::Fill
        }
    }
}

/// Why a definition gave less than it should.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub definition: String,
    /// A sentence that stands alone, and holds no secret.
    pub message: String,
}

/// What becomes of a definition's existing objects that it no longer gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leftovers {
    Prune,
    /// They stay and lose their marks.
    Keep,
    /// The definition fails for this parent. Its objects stay as they are, but its grants end: otherwise
    /// a tenant could keep one by making the definition fail.
    RevokeGrants,
}

#[derive(Clone, Debug, Default)]
pub struct Derivation {
    /// The namespace that the companions go to.
    pub home: Option<String>,
    pub companions: Vec<Companion>,
    /// An input is still missing. Admission warns, and `CompanionsReady` says so.
    pub waiting: Vec<Shortfall>,
    /// It cannot be derived. See `refusals`.
    pub failed: Vec<Shortfall>,
    /// What becomes of each definition's leftovers. One that waits for an input, or is off, has no entry.
    pub settled: BTreeMap<String, Leftovers>,
    /// The user's definitions were evaluated, so one that is neither settled nor waiting has been deleted.
    pub has_all_definitions: bool,
    /// Objects that were asked for and are not among the facts: look them up and derive again.
    pub needs: BTreeSet<ObjectRef>,
    /// Existing objects that cannot be updated, so are deleted and made anew.
    pub obsolete: BTreeSet<ObjectRef>,
    /// Fields for the parent's status, once its home is in place.
    pub status: Map<String, Value>,
}

/// Stands in a `Shortfall` that is about the parent as a whole.
const WHOLE: &str = "builtin:home";

impl Derivation {
    /// The failures that refuse a parent. Those of built-in groups do not: they lie in the operator's
    /// or another controller's objects, which the requester cannot mend.
    pub fn refusals(&self) -> impl Iterator<Item = &Shortfall> {
        self.failed.iter().filter(|failure| failure.definition == WHOLE || !is_builtin(&failure.definition))
    }

    pub fn gives(&self, id: &ObjectRef) -> bool {
        self.companions.iter().any(|companion| companion.id == *id)
    }

    /// It lacks a grant that `before` gives, or gives that grant differently.
    pub fn revokes(&self, before: &Self) -> bool {
        let is_given = |grant: &Companion| self.companions.iter().any(|now| now.object == grant.object);
        before.companions.iter().any(|companion| companion.id.kind.is_grant() && !is_given(companion))
    }

    /// An object from the cluster. One that was not looked up yet reads as absent, and is asked for.
    pub fn read<'a>(&mut self, context: &Context<'a>, id: ObjectRef) -> Option<&'a Value> {
        match context.facts.get(&id) {
            Some(found) => found.as_ref(),
            None => {
                self.needs.insert(id);
                None
            }
        }
    }

    /// Starts a built-in group, unless it is switched off. It counts as settled until it waits or fails.
    pub fn begin(&mut self, context: &Context, builtin: Builtin) -> bool {
        let on = context.config.builtins.has(builtin);
        if on {
            self.settled.insert(builtin.definition().into(), Leftovers::Prune);
        }
        on
    }

    pub fn add(&mut self, builtin: Builtin, object: Value) {
        self.companions.push(Companion::new(builtin.definition(), object));
    }

    pub fn wait(&mut self, builtin: Builtin, message: impl Into<String>) {
        self.settled.remove(builtin.definition());
        self.waiting.push(Shortfall { definition: builtin.definition().into(), message: message.into() });
    }

    pub fn fail(&mut self, builtin: Builtin, message: impl Into<String>) {
        self.settled.remove(builtin.definition());
        self.failed.push(Shortfall { definition: builtin.definition().into(), message: message.into() });
    }

    /// Nothing can be derived for this parent.
    pub fn fail_whole(&mut self, message: impl Into<String>) {
        self.failed.push(Shortfall { definition: WHOLE.into(), message: message.into() });
    }

    /// Makes `namespace` the home. Returns whether companions can go into it.
    pub fn add_home(&mut self, context: &Context, builtin: Builtin, namespace: Value) -> bool {
        let name = namespace.name().to_owned();
        if !is_label(&name) {
            self.fail_whole(format!("its namespace would be {name:?}, which is no valid namespace name"));
            return false;
        }
        if context.config.builtins.has(builtin) {
            self.add(builtin, namespace);
        } else if self.read(context, NAMESPACE.named(None, &name)).is_none() {
            self.wait(
                builtin,
                format!("Namespace {name} is left to another controller, and does not exist yet"),
            );
            return false;
        }
        self.home = Some(name);
        true
    }
}

/// Everything that belongs with a defaulted parent.
pub fn derive(kind: &Kind, parent: &Value, context: &Context) -> Derivation {
    let mut derivation = Derivation::default();
    let resting = (kind.lifecycle.operation)(parent, context.config)
        .is_some_and(|operation| !operation.has_companions());
    if kind.derives(context.config) && !resting {
        (kind.lifecycle.derive)(parent, context, &mut derivation);
        custom::derive(kind, parent, context, &mut derivation);
        derivation.has_all_definitions = true;
    }
    derivation
}
