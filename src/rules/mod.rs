//! What the kinds' types, defaults and rules are built from.

mod at;
pub mod cron;
mod duration;
pub mod names;
mod path;
mod quantity;
pub mod shape;
mod slot;

pub use self::{
    at::{At, MAX_VIOLATIONS, Quoted, Report, Scope, Seen},
    duration::Duration,
    quantity::Quantity,
    shape::{IntOrString, List, Map, Opaque, Skipped, Unread},
    slot::{Patch, Slot},
};
