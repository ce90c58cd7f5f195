//! Everything that talks to the API server.

pub mod api;
pub mod cache;
pub mod discovery;
mod identity;
pub mod lease;
pub mod lookup;
mod packed;
mod replica;
pub mod survey;
pub mod watch;
pub mod write;

pub use self::replica::{ParentListener, Replica};
