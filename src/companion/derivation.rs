//! The one derivation, which admission, repair, `render`, `status` and `diff` all call.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    config::Config,
    custom,
    kinds::Kind,
    object::{ApiKind, ObjectRef},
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
}

impl Companion {
    /// `object` is complete, with its namespace. A grant waits for storage.
    pub fn new(definition: &str, object: Value) -> Self {
        let id = ObjectRef::of(&object);
        let before_storage = !id.kind.is_grant();
        Self { definition: definition.into(), id, object, required: true, before_storage }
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
}

#[derive(Clone, Debug, Default)]
pub struct Derivation {
    /// The namespace that the companions go to.
    pub home: Option<String>,
    pub companions: Vec<Companion>,
    /// An input is still missing. Admission warns, and `CompanionsReady` says so.
    pub waiting: Vec<Shortfall>,
    /// It cannot be derived. Admission refuses the parent.
    pub failed: Vec<Shortfall>,
    /// The definitions whose answer is complete, even if empty. Only their leftovers are touched.
    pub settled: BTreeMap<String, Leftovers>,
    /// Objects that were asked for and are not among the facts: look them up and derive again.
    pub needs: BTreeSet<ObjectRef>,
}

/// Everything that belongs with a defaulted parent.
pub fn derive(kind: &Kind, parent: &Value, context: &Context) -> Derivation {
    let mut derivation = Derivation::default();
    custom::derive(kind, parent, context, &mut derivation);
    derivation
}
