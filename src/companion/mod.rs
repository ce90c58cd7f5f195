//! Companions: how they are derived and marked, and the decisions about them.

mod derivation;
pub mod marks;

pub use self::derivation::{Apis, Companion, Context, Derivation, Facts, Leftovers, Shortfall, derive};

pub struct Lifecycle {}
