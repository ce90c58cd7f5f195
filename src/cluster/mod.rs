//! Talking to the API server: calls, discovery, watches with their caches, and the Lease.
//!
//! Every call has a deadline, only a 404 counts as "absent", and no error quotes a Secret. This layer
//! knows nothing of parents and companions.

mod api;
mod cache;
mod discovery;
pub mod lease;
mod watch;

pub use self::{
    api::{Api, ApiError, Query},
    cache::{Change, EventType, version},
    discovery::{Served, all_api_versions},
    watch::{Listener, Spec, Watch, WatchSet, Watcher},
};
