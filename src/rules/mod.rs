//! What the kinds' types, defaults and rules are built from.
//!
//! [`shape`] declares a type. A rule walks it with [`At`], which knows the path of every value:
//! `kubelet.max_pods().not_negative()`. A default walks it with [`Slot`], which notes the patch:
//! `proxy.mode().fill("IPTables")`.

mod at;
pub mod cidr;
pub mod cron;
pub mod decode;
mod duration;
pub mod names;
mod numbers;
mod path;
mod quantity;
mod seen;
pub mod shape;
mod slot;
mod version;

pub use self::{
    at::{At, MAX_VIOLATIONS, Quoted, Report, Scope},
    duration::Duration,
    quantity::Quantity,
    seen::Seen,
    shape::{IntOrString, List, Map, Opaque, Skipped, Text, Unread},
    slot::{Patch, Slot},
    version::Version,
};
