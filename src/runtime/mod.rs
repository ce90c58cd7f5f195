//! What runs in a replica. It knows no kind by name: all that it does comes from the `Catalog`.
//!
//! Admission and the reconciler work alike. The `resolver` fetches what the model's pure functions ask for,
//! those functions give a plan, and the `executor` writes it.
//!
//! | Part | Does |
//! |---|---|
//! | `server`, `certs` | Serve HTTPS, with a certificate that the API server trusts |
//! | `engine` | Starts and stops the parts below |
//! | `admission` | Answers reviews, on every replica |
//! | `reconcile` | Confirms, repairs, releases and sweeps, on the leader |
//! | `state` | What every replica knows about the cluster |
//! | `survey` | Plans for every parent and writes nothing, for `status` and `diff` |

pub mod admission;
pub mod certs;
pub mod engine;
mod executor;
mod listed;
mod permissions;
mod reconcile;
mod resolver;
pub mod server;
mod settings;
mod singletons;
mod state;
pub mod survey;

pub use self::{
    certs::settings::Certificates,
    permissions::permissions,
    server::limits::Limits,
    settings::{PendingLimits, Reconciler, Settings},
};
