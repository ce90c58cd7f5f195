//! `trellis check` and `trellis render`, run as a user runs them, and the layers of the source.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "clippy.toml lifts these only inside #[test] functions"
)]

mod check;
mod conformance;
mod definitions;
mod docs;
mod gardener;
mod import;
mod kubectl;
mod layers;
mod render;
#[path = "../snapshots/assert.rs"]
mod snapshot;
mod support;
