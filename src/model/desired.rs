//! What belongs with one parent. Admission, repair, `render`, `status` and `diff` all start from this.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use crate::{
    base::{ApiKind, Apis, Cause, ObjectRef, Resource, SERVICE_ACCOUNT, Selector, Violation},
    model::{Inputs, ParentKind, Permission, WatchedInput, is_builtin},
};

/// What a generator may know beyond the parent.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Trellis's own namespace.
    pub own_namespace: &'a str,
    pub apis: &'a dyn Apis,
    pub inputs: &'a Inputs,
}

/// Gives a parent companions. Built-in kinds and users' definitions both implement it.
pub trait Generator: Send + Sync {
    /// Adds to what the generators before it gave.
    fn generate(&self, kind: &ParentKind, parent: &Value, context: &Context, desired: &mut Desired);

    /// Every kind that it can give, or has to prune.
    fn writes(&self) -> Vec<Resource>;

    /// The same as `!writes().is_empty()`, but cheap enough for every review.
    fn has_output(&self) -> bool {
        !self.writes().is_empty()
    }

    /// Those of them that it can still give.
    fn creates(&self) -> Vec<ApiKind> {
        self.writes().into_iter().map(|resource| resource.kind).collect()
    }

    /// Others' objects that it reads.
    fn reads(&self) -> Vec<WatchedInput> {
        Vec::new()
    }

    /// What it needs besides managing the kinds that it writes.
    fn further_permissions(&self) -> Vec<Permission>;

    /// It stands for the user's definitions.
    fn is_users(&self) -> bool;
}

/// An object that belongs with a parent, without its marks.
#[derive(Clone, Debug)]
pub struct Companion {
    /// The name of a user's definition, or `builtin:<group>`.
    pub definition: String,
    pub id: ObjectRef,
    pub object: Value,
    pub phase: WritePhase,
    /// If it cannot be written, the parent is refused.
    pub required: bool,
    /// It is written at admission. Otherwise it waits until the parent is stored.
    pub before_storage: bool,
    /// Existing objects with these labels become the definition's, as if Trellis had made them.
    pub adopt: Option<Selector>,
    /// What a message about a conflict calls it, where its own name would say nothing.
    pub alias: Option<String>,
    /// It lies outside the home, under a name that only the holder of that home can ask for.
    pub is_named_after_home: bool,
    /// It is not written unless these companions are in place.
    pub after: Vec<ObjectRef>,
    /// Within a phase, lower ranks are written first. It is above the rank of all that it depends on.
    pub rank: usize,
    /// Its rank stands in its marks, since it matters when the parent is deleted.
    pub is_ordered: bool,
    /// It is written once, and is then the tenant's.
    pub is_once: bool,
    pub sharing: Sharing,
}

/// What others may add to a companion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    Nothing,
    /// Controllers add Secrets to the lists of any ServiceAccount.
    Secrets,
    Anything,
}

/// One input or source that a definition has read, for `status` and `why`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InputUse {
    pub definition: String,
    /// Such as "ConfigMap platform/tiers".
    pub object: String,
    pub is_found: bool,
}

/// The order of writes. Companions of one phase do not depend on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WritePhase {
    /// Names that two parents can compete for. The parent that loses one writes nothing that depends on it.
    Claim,
    Fill,
    /// Objects that name one of the phase before.
    Refer,
}

impl Companion {
    /// `object` is complete, with its namespace. A grant waits for storage.
    pub fn new(definition: &str, object: Value) -> Self {
        let id = ObjectRef::of(&object);
        Self {
            definition: definition.into(),
            phase: if id.is_namespace() { WritePhase::Claim } else { WritePhase::Fill },
            required: true,
            before_storage: !id.kind.is_grant(),
            adopt: None,
            alias: None,
            is_named_after_home: false,
            after: Vec::new(),
            rank: 0,
            is_ordered: false,
            is_once: false,
            sharing: if id.kind == SERVICE_ACCOUNT { Sharing::Secrets } else { Sharing::Nothing },
            id,
            object,
        }
    }

    /// The definition's `adopt` selects this object.
    pub fn adopts(&self, found: &Value) -> bool {
        self.adopt.as_ref().is_some_and(|selector| selector.matches(found))
    }

    /// Its name in a message about a conflict.
    pub fn describe(&self) -> String {
        self.alias.clone().unwrap_or_else(|| self.id.to_string())
    }
}

/// Why a definition gave less than it should.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DefinitionProblem {
    pub definition: String,
    /// A sentence that stands alone, and holds no secret.
    pub message: String,
    /// Where in the definition the cause lies, such as `object.spec.hard`. It may be empty.
    pub field: String,
    /// An input could not be read, so the parent is not at fault and another try may succeed.
    pub is_transient: bool,
    /// A tenant can bring it about, so the grants that depend on it must not stay as they are.
    pub ends_grants: bool,
}

impl DefinitionProblem {
    pub fn new(definition: &str, message: impl Into<String>) -> Self {
        Self {
            definition: definition.into(),
            message: message.into(),
            field: String::new(),
            is_transient: false,
            ends_grants: false,
        }
    }

    /// How it refuses a parent, in a cluster and in `check` alike.
    pub fn violation(&self) -> Violation {
        Violation::new("spec", Cause::Invalid, &self.message)
    }
}

/// What becomes of a definition's existing objects that it no longer gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrunePolicy {
    Prune,
    /// They stay and lose their marks.
    Keep,
    /// The definition fails for this parent. Its objects stay as they are, but its grants end: otherwise
    /// a tenant could keep one by making the definition fail.
    RevokeGrants,
}

#[derive(Clone, Debug, Default)]
pub struct Desired {
    /// The namespaces that the companions go to. `None` if they are not known.
    pub homes: Option<Vec<String>>,
    /// The kind's selectors leave this parent out, so no definition matches it.
    pub is_unselected: bool,
    /// A definition that labels the homes waits or fails. Writing them now would take its labels away.
    pub lacks_home_metadata: bool,
    pub inputs: BTreeSet<InputUse>,
    /// The definitions that do not match, each with the reason.
    pub unmatched: Vec<(String, String)>,
    pub companions: Vec<Companion>,
    /// An input is still missing. Admission warns, and `CompanionsReady` says so.
    pub waiting: Vec<DefinitionProblem>,
    /// It cannot be derived. See `refusals`.
    pub failed: Vec<DefinitionProblem>,
    /// What becomes of each definition's leftovers. One that waits for an input, or is off, has no entry.
    pub settled: BTreeMap<String, PrunePolicy>,
    /// Every definition was evaluated, so one that is not mentioned here has been deleted.
    pub has_all_definitions: bool,
    /// Existing objects that cannot be updated, so are deleted and made anew.
    pub obsolete: BTreeSet<ObjectRef>,
    /// Fields for the parent's status, once its home is in place.
    pub status: Map<String, Value>,
}

/// Stands in a `DefinitionProblem` that is about the parent as a whole.
const WHOLE: &str = "builtin:home";

impl Desired {
    /// The failures that refuse a parent. Those of built-in groups do not: they lie in the operator's
    /// or another controller's objects, which the requester cannot mend.
    pub fn refusals(&self) -> impl Iterator<Item = &DefinitionProblem> {
        self.failed.iter().filter(|failure| failure.definition == WHOLE || !is_builtin(&failure.definition))
    }

    pub fn problems(&self) -> impl Iterator<Item = &DefinitionProblem> {
        self.waiting.iter().chain(&self.failed)
    }

    /// The only home of a built-in kind's parent.
    pub fn home(&self) -> Option<&str> {
        self.homes.as_ref()?.first().map(String::as_str)
    }

    /// For many look-ups.
    pub fn ids(&self) -> BTreeSet<&ObjectRef> {
        self.companions.iter().map(|companion| &companion.id).collect()
    }

    pub fn gives(&self, id: &ObjectRef) -> bool {
        self.companions.iter().any(|companion| companion.id == *id)
    }

    /// It lacks a grant that `before` gives, or gives that grant differently.
    pub fn revokes(&self, before: &Self) -> bool {
        let is_given = |grant: &Companion| {
            self.companions.iter().any(|now| now.id == grant.id && now.object == grant.object)
        };
        before.companions.iter().any(|companion| companion.id.kind.is_grant() && !is_given(companion))
    }

    /// Nothing can be derived for this parent.
    pub fn fail_whole(&mut self, message: impl Into<String>) {
        self.failed.push(DefinitionProblem::new(WHOLE, message));
    }
}
