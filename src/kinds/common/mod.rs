//! What the kinds have in common.

mod types;

pub use self::types::*;
