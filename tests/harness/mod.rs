//! A real control plane with Trellis on it, for tests and benchmarks.
//!
//! ```text
//! let cluster = Cluster::start();                    // derefs to the administrator's `Client`
//! cluster.install_crds(&[Crds::Cilium]);
//! let trellis = cluster.run_trellis(json!({"config": {"pendingGrace": "2s"}}));
//! cluster.create(&fixtures::kubexcloud_project("dev")).ok();
//! let home = cluster.get(NAMESPACE.named("kxc-proj-dev")).unwrap();
//! eventually("the home is confirmed", || ..);
//! ```
//!
//! Everything stops when it is dropped, and when the test's process dies.

// Each test crate and benchmark uses a part of it.
#![allow(dead_code, unused_imports)]

mod client;
mod cluster;
mod command;
mod crds;
pub mod fixtures;
mod forwarder;
pub mod kinds;
mod proxy;
mod replica;
mod settle;

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use self::{
    client::{Answer, Client},
    cluster::Cluster,
    command::{Output, documents, helm_template, program, run},
    crds::Crds,
    kinds::*,
    proxy::{Call, Fault, Proxy, Rule},
    replica::{Launch, Replica, free_port},
};

/// Where the chart is installed.
pub const TRELLIS_NAMESPACE: &str = "trellis-system";
pub const TRELLIS_USER: &str = "system:serviceaccount:trellis-system:trellis";

/// Long, because a loaded machine must not fail a test. Only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(120);

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
});

/// A path in the checkout.
pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path in the folder of upstream data beside the checkout, if it is there.
pub fn shared(path: &str) -> Option<PathBuf> {
    Some(checkout("../shared").join(path)).filter(|path| path.exists())
}

/// What `eventually` can wait for: `true`, `Some` or `Ok`. The last `Err` is shown on failure.
pub trait Attempt {
    type Value;
    fn outcome(self) -> Result<Self::Value, String>;
}

impl Attempt for bool {
    type Value = ();
    fn outcome(self) -> Result<(), String> {
        self.then_some(()).outcome()
    }
}

impl<T> Attempt for Option<T> {
    type Value = T;
    fn outcome(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: std::fmt::Display> Attempt for Result<T, E> {
    type Value = T;
    fn outcome(self) -> Result<T, String> {
        self.map_err(|error| format!("; last seen: {error}"))
    }
}

#[track_caller]
pub fn eventually<A: Attempt>(what: &str, attempt: impl FnMut() -> A) -> A::Value {
    // A shorter wait makes a failing test quicker to work on.
    let seconds = std::env::var("TRELLIS_PATIENCE").ok().and_then(|seconds| seconds.parse().ok());
    eventually_within(seconds.map_or(PATIENCE, Duration::from_secs), what, attempt)
}

#[track_caller]
pub fn eventually_within<A: Attempt>(
    limit: Duration,
    what: &str,
    mut attempt: impl FnMut() -> A,
) -> A::Value {
    let start = Instant::now();
    loop {
        match attempt().outcome() {
            Ok(value) => return value,
            Err(last) if start.elapsed() > limit => panic!("waited {limit:?} in vain until {what}{last}"),
            Err(_) => std::thread::sleep(
                (start.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_millis(200)),
            ),
        }
    }
}
