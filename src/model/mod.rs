//! The central types, and every decision about companions.
//!
//! A [`Catalog`] lists the [`ParentKind`]s. A kind's [`Policy`]s default and validate a parent, and its
//! [`Generator`]s say what is [`Desired`]. They read the cluster only through [`Inputs`]. The planners in
//! [`plan`] hold what is desired against what exists, and give the [`Step`]s that the executor runs.
//!
//! Everything here is a pure function, and nothing names a particular kind of parent.

pub mod adoption;
mod catalog;
pub mod claim;
pub mod condition;
mod desired;
pub mod drift;
mod hooks;
mod inputs;
mod kind;
pub mod marks;
pub mod once;
mod ordering;
mod parent;
mod permission;
pub mod plan;
mod policy;
pub mod records;
pub mod sharing;
pub mod state;
#[cfg(test)]
pub mod testing;

pub use self::{
    catalog::Catalog,
    condition::{ConditionUse, Observed, Progress, Status},
    desired::{
        Companion, Context, DefinitionProblem, Desired, Generator, InputUse, PrunePolicy, Sharing, WritePhase,
    },
    hooks::{
        ClusterHook, ClusterPlan, Conclusion, Configured, FINALIZER, Objection, Operation, ParentHooks,
        ParentWrite, Singleton, Upkeep, Work, WorkloadError, WorkloadHook,
    },
    inputs::{Access, Answer, Inputs, Question, Selection, Source, WatchedInput},
    kind::{Conventions, Declaration, DeletePhase, Evidence, Group, Home, Order, ParentKind},
    marks::is_builtin,
    ordering::role_of,
    parent::{Parent, ParentKey, ParentObject},
    permission::{Permission, Reach},
    plan::{Action, Step},
    policy::{Mode, Policy, ReviewInput},
};
