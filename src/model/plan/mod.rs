//! The planners. Each holds what is desired against what exists, and says which writes close the gap.
//!
//! | Planner | Runs for |
//! |---|---|
//! | [`admission`] | A parent that is about to be stored |
//! | [`pending`] | A write into a Namespace whose parent is not known to be stored |
//! | [`repair`], with [`prune`] | A stored parent |
//! | [`in_force`] | Companions that are stored, but do not have their effect yet |
//! | [`release`] | A deleted parent |
//! | [`sweep`] | Companions whose parent is not stored |

pub mod admission;
pub mod in_force;
pub mod pending;
pub mod prune;
pub mod release;
pub mod repair;
pub mod sweep;
#[cfg(test)]
mod tests;

use serde_json::Value;

use crate::{
    base::ObjectRef,
    model::{Companion, ParentKind, is_builtin, marks},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Create,
    /// Rewrites what an earlier try at the same parent left pending.
    TakeOver,
    /// Binds a companion to its stored parent.
    Confirm,
    Adopt,
    /// `Adopt`, and at once `Update` to the step's `trial`. For what someone else has put into a new home.
    Seize,
    /// Writes a new quota's status, without which it is not enforced.
    Activate,
    /// Brings a companion to what is desired now.
    Update,
    /// Like `Update` for one that seems to have been changed, unless a dry run shows that it has not.
    Repair,
    /// Deletes an object that cannot be updated, and creates it anew.
    Replace,
    /// Changes a few fields, of a companion or of someone else's object.
    Patch,
    /// Leaves a companion to its users as it is.
    Unmark,
    /// Takes Trellis's fields and marks off a borrowed object.
    GiveBack,
    Delete,
    /// Ends a grant: deletes it despite any finalizer, or gives it back if it is borrowed.
    Revoke,
}

/// One write to one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    pub id: ObjectRef,
    pub definition: String,
    /// The precondition: the object is still this version. For a create it is null, and the name must be free.
    pub seen: Value,
    /// The whole object, or a merge patch for `Confirm`, `Adopt`, `Patch` and `Unmark`.
    pub body: Value,
    /// An apply that must pass as a dry run first.
    pub trial: Option<Value>,
    /// It is skipped unless the steps for these objects have succeeded.
    pub requires: Vec<ObjectRef>,
    /// If it fails, so does the whole plan's purpose: the parent is refused, or its release waits.
    pub is_required: bool,
}

impl Step {
    /// A step for a companion that is desired.
    pub fn for_companion(action: Action, companion: &Companion, seen: Option<&Value>, body: Value) -> Self {
        Self {
            action,
            id: companion.id.clone(),
            definition: companion.definition.clone(),
            seen: seen.cloned().unwrap_or_default(),
            body,
            trial: None,
            requires: Vec::new(),
            is_required: companion.required,
        }
    }

    /// A step for an object that exists.
    pub fn on(action: Action, seen: &Value, body: Value) -> Self {
        Self {
            action,
            id: ObjectRef::of(seen),
            definition: marks::definition_of(seen).into(),
            seen: seen.clone(),
            body,
            trial: None,
            requires: Vec::new(),
            is_required: true,
        }
    }

    /// `Delete`, `Revoke` or `GiveBack`, which need no body.
    pub fn ending(action: Action, seen: &Value) -> Self {
        Self::on(action, seen, Value::Null)
    }

    pub fn unmark(kind: &ParentKind, seen: &Value) -> Self {
        Self::on(Action::Unmark, seen, marks::removal(seen, kind.home.as_ref()))
    }

    /// The start of a message about its failure. It names the definition where the mistake may be there.
    pub fn failed(&self) -> String {
        let verb = match self.action {
            Action::Create | Action::TakeOver => "create",
            Action::Confirm => "confirm",
            Action::Adopt | Action::Seize => "adopt",
            Action::Activate => "activate",
            Action::Update | Action::Repair | Action::Patch => "update",
            Action::Replace => "replace",
            Action::Unmark => "unmark",
            Action::GiveBack => "give back",
            Action::Delete => "delete",
            Action::Revoke => "revoke",
        };
        let writes_content =
            matches!(verb, "create" | "adopt" | "update" | "replace") && self.action != Action::Patch;
        match writes_content && !is_builtin(&self.definition) {
            true => format!("cannot {verb} {} of definition {:?}", self.id, self.definition),
            false => format!("cannot {verb} {}", self.id),
        }
    }
}
