//! Types and rules that several kinds share.

pub mod labels;
pub mod metadata;
pub mod tolerations;
mod types;

pub use self::types::*;
