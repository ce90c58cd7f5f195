//! Trellis against a real etcd, kube-apiserver and controller manager, through its chart.

// clippy.toml lifts these only inside test functions, not in their helpers.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../harness/mod.rs"]
mod harness;

mod admission;
mod cel;
mod certificates;
mod chart;
mod custom;
mod day_two;
mod declared;
mod doctor;
mod gardener;
mod guards;
mod import;
mod lifecycle;
mod operator_tools;
mod oracle;
mod shoots;
#[path = "../snapshots/assert.rs"]
mod snapshot;
mod support;
mod tutorials;
mod upgrade;
mod webhook;
