//! Trellis defaults and validates Projects, Shoots and Infrastructures, and creates what belongs
//! with them before `kubectl apply` returns. The interface is the `trellis` command.

// The core: no I/O, no clock, no async.
mod companion;
mod config;
mod custom;
mod digest;
mod json;
mod kinds;
mod object;
mod rules;
mod verdict;

// The shell around it.
mod admission;
mod certs;
mod cli;
mod cluster;
mod engine;
mod health;
mod manifest;
mod metrics;
mod reconcile;
mod server;

#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzz;
#[cfg(test)]
mod generated;

pub use cli::run;
