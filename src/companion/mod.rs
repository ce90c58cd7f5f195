//! Companions: how they are derived and marked, and the decisions about them.
//!
//! Every decision here is a pure function from what was found to what to do. Admission and the
//! reconciler do the finding and the doing.

pub mod adoption;
pub mod claim;
pub mod condition;
mod derivation;
pub mod drift;
pub mod isolation;
mod lifecycle;
pub mod marks;
mod owner;
pub mod release;
pub mod state;
pub mod sweep;
#[cfg(test)]
pub mod testing;

pub use self::{
    derivation::{Apis, Companion, Context, Derivation, Facts, Leftovers, Shortfall, Step, derive},
    lifecycle::{
        Evidence, FINALIZER, Home, Input, Lifecycle, Operation, inputs_in_use, kinds_in_use, kinds_watched,
    },
    owner::{Owner, ParentKey},
};
