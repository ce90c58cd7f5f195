//! What the built-in kinds' types, defaults and rules are made of. It knows none of those kinds.
//!
//! [`shape`] declares a type. A rule walks it with [`At`], which knows the path of every value:
//! `kubelet.max_pods().not_negative()`. A default walks it with [`Slot`], which notes the patch:
//! `proxy.mode().fill("IPTables")`.

mod at;
pub mod cidr;
pub mod decode;
mod path;
mod seen;
pub mod shape;
mod slot;
mod version;

pub use self::{
    at::{At, Report, Scope},
    seen::Seen,
    shape::{IntOrString, Lazy, List, Map, Opaque, Skipped, Text},
    slot::{Patch, Slot},
    version::Version,
};
mod openapi;
pub use self::openapi::openapi;
