//! Where a kind, or a feature that has no parent, joins in with more than rules and companions.
//!
//! A hook writes nothing. It returns what is to be written.

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    base::{FieldPaths, ObjectRef, Resource, Violation, message_error},
    model::{
        Context, Inputs, Observed, Parent, ParentKind, Permission, Progress, ReviewInput, Status, Step,
        WatchedInput,
    },
};

pub const FINALIZER: &str = "trellis.garden/companions";

/// What is particular to one kind of parent. Each default is what a plain kind does.
pub trait ParentHooks: Send + Sync {
    /// The finalizer that this parent should have.
    fn finalizer(&self, kind: &ParentKind, _parent: &Value) -> Option<&'static str> {
        (kind.has_companions() && kind.takes_finalizer()).then_some(FINALIZER)
    }

    /// A finalizer whose name other controllers use too, if on this parent it is Trellis's to remove.
    fn shared_finalizer(&self, _kind: &ParentKind, _parent: &Value) -> Option<&'static str> {
        None
    }

    /// A merge patch with the defaults that the companions depend on, for a parent that admission never saw.
    fn backfill(&self, _parent: &Value) -> Option<Value> {
        None
    }

    /// Gives the value by which `Question::Indexed` finds a parent of this kind.
    fn index(&self) -> fn(&Value) -> Option<&str> {
        |_| None
    }

    /// Reasons to refuse a write that lie in other objects or in the requester. Unlike a policy's rules,
    /// they are looked for only in a cluster. `user` gives the request's `userInfo`.
    fn objections(&self, _input: &ReviewInput, _user: &dyn Fn() -> Value) -> Vec<Objection> {
        Vec::new()
    }

    /// `objections` makes sure that the namespace of a new parent belongs to another, stored parent. So
    /// nobody has to check that the sweep will spare it.
    fn lives_in_a_parents_home(&self) -> bool {
        false
    }

    /// `false` while the parent is to have no companions at all.
    fn has_companions(&self, _parent: &Value) -> bool {
        true
    }

    /// All that the kind's own generator reads of a parent. `None` if that may be any field.
    fn generator_fields(&self) -> Option<FieldPaths> {
        None
    }

    /// `false` if an update of this stored parent must leave new companions to the reconciler.
    fn provisions_updates(&self, _stored: &Value) -> bool {
        true
    }

    /// The home that the parent itself names, for a release when neither generators nor marks tell.
    fn recorded_home<'a>(&self, _parent: &'a Value) -> Option<&'a str> {
        None
    }

    /// Adds the kind's own fields and conditions to the status.
    fn status(&self, observed: &Observed, status: &mut Status) {
        status.set("observedGeneration", observed.generation());
    }

    /// Writes to others' objects that follow from this parent's inputs. `done` is the fingerprint of the
    /// last upkeep that succeeded.
    fn upkeep(&self, _parent: &Parent, _inputs: &Inputs, _done: Option<&str>) -> Option<Upkeep> {
        None
    }

    /// For a kind with a protocol of its own: what this pass is to do. `None` gives the usual pass.
    fn operation(&self, _kind: &ParentKind, _parent: &Value, _now: Timestamp) -> Option<Operation> {
        None
    }

    /// How that pass ends. `started` is the parent as `operation` saw it.
    fn conclude(&self, _started: &Value, _observed: &Observed, _status: &mut Status) -> Conclusion {
        Conclusion::default()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Objection {
    /// It is reported with the rules' violations.
    Invalid(Violation),
    Forbidden(String),
    Conflict(String),
}

pub struct Upkeep {
    pub steps: Vec<Step>,
    pub fingerprint: String,
}

#[derive(Debug, PartialEq)]
pub struct Operation {
    /// Written to the parent before the work begins.
    pub first: Vec<ParentWrite>,
    pub work: Work,
}

#[derive(Debug, PartialEq)]
pub enum Work {
    /// Not even the status is written.
    Nothing,
    Converge,
    Release,
    /// Delete the companions although the parent stays, and then report this.
    Withdraw(Progress, &'static str),
    /// Leave the companions as they are, and report this.
    Report(Progress, &'static str),
}

#[derive(Debug, Default, PartialEq)]
pub struct Conclusion {
    pub before_status: Vec<ParentWrite>,
    pub after_status: Vec<ParentWrite>,
}

#[derive(Debug, PartialEq)]
pub enum ParentWrite {
    /// See `ParentKind::preparation`.
    Prepare,
    /// A merge patch for `status`.
    Status(Value),
    RemoveAnnotation(&'static str),
    RemoveFinalizers,
}

/// Keeps objects right that belong to no parent. The leader runs it.
pub trait ClusterHook: Send + Sync {
    fn writes(&self) -> Vec<Resource>;
    fn reads(&self) -> Vec<WatchedInput>;
    fn plan(&self, context: &Context) -> ClusterPlan;
}

#[derive(Debug, Default)]
pub struct ClusterPlan {
    pub steps: Vec<Step>,
    /// An object that another controller has not dealt with in time, and a sentence that says so.
    pub overdue: Option<(Value, String)>,
}

pub struct Configured {
    pub workload: Value,
    pub warnings: Vec<String>,
}

message_error! {
    /// A workload cannot be configured yet, so its write is refused.
    WorkloadError
}

/// Changes a workload that someone else is writing into a home.
pub trait WorkloadHook: Send + Sync {
    /// The API group of the workloads that the registration sends.
    fn group(&self) -> &'static str;
    fn configure(
        &self,
        namespace: &str,
        workload: &Value,
        inputs: &Inputs,
    ) -> Result<Configured, WorkloadError>;
}

/// An input that Trellis creates if it is absent, and never changes.
pub trait Singleton: Send + Sync {
    fn id(&self) -> ObjectRef;
    /// It is created at the start, so that no dry run has to. Otherwise it is created when it is first read.
    fn is_eager(&self) -> bool;
    /// What to create. `earlier` is the object as last seen, if someone has deleted it. `None` if an
    /// input is missing.
    fn object(&self, earlier: Option<&Value>, inputs: &Inputs) -> Option<Value>;
    fn permissions(&self) -> Vec<Permission>;
}
