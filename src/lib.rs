//! Trellis defaults and validates Kubernetes objects, and creates what belongs with them before
//! `kubectl apply` returns. The interface is the `trellis` command.
//!
//! `docs/concepts/architecture.md` explains the layers, and `tests/offline/layers.rs` holds the code to them.

// The core: no I/O, no clock, no async.
mod base;
mod builtin;
mod cel;
mod definitions;
mod model;
mod schema;

// The shell around it.
mod cli;
mod cluster;
mod config;
mod runtime;
mod telemetry;

#[cfg(fuzzing)]
#[doc(hidden)]
pub use cli::fuzz;
pub use cli::run;
