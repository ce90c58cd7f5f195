//! Setting a cluster up, loading it, and waiting until Trellis has nothing left to do.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    harness::*,
    measure::{family_cpu_seconds, milliseconds},
};

/// Owns the namespace of every Shoot.
pub const PROJECT: &str = "bench";
/// How many clients fill a cluster.
pub const CLIENTS: usize = 16;
const QUIET: Duration = Duration::from_secs(1);

/// A cluster that serves Cilium and Istio.
pub fn start_cluster() -> Cluster {
    let cluster = Cluster::start();
    cluster.install_crds(&[Crds::Cilium, Crds::Istio]);
    cluster
}

pub fn values() -> Value {
    json!({"config": {"shoots": {"exposure": "SNI", "defaultDomain": "example.org", "internalDomain": "example.net"}}})
}

/// Does `work(0)` to `work(count - 1)` on `clients` threads, and returns the milliseconds of each.
pub fn in_parallel(clients: usize, count: usize, work: impl Fn(usize) + Sync) -> Vec<f64> {
    let next = AtomicUsize::new(0);
    let client = || {
        let indexes = std::iter::from_fn(|| Some(next.fetch_add(1, Relaxed)).filter(|index| *index < count));
        indexes.map(|index| milliseconds(|| work(index))).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..clients).map(|_| scope.spawn(client)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

pub fn passes(trellis: &Replica) -> f64 {
    trellis.metric("trellis_reconciles_total", &[])
}

/// Waits until the leader has made `least_passes` and then stopped. Returns when it was last busy.
pub fn wait_until_idle(leader: &Replica, least_passes: usize) -> Instant {
    let (mut seen, mut busy_at) = (-1.0, Instant::now());
    eventually_within(Duration::from_secs(1800), "Trellis is idle", || {
        let passes = passes(leader);
        let backlog = leader.metric("trellis_parents_lagging", &[]);
        if passes != seen || passes < least_passes as f64 || backlog > 0.0 {
            (seen, busy_at) = (passes, Instant::now());
        }
        if busy_at.elapsed() >= QUIET {
            Ok(busy_at)
        } else {
            Err(format!("{passes} passes, {backlog} lagging"))
        }
    })
}

/// Waits until a control plane hardly uses the CPU. After a burst of new namespaces its controller manager has a
/// backlog, which would otherwise slow down the other side's turn.
pub fn wait_until_quiet(cluster: &Cluster) {
    const SAMPLE: Duration = Duration::from_millis(200);
    eventually_within(Duration::from_secs(600), "the control plane is quiet", || {
        let before = family_cpu_seconds(cluster.pid());
        thread::sleep(SAMPLE);
        family_cpu_seconds(cluster.pid()) - before < SAMPLE.as_secs_f64() / 4.0
    });
}

/// Fails unless there are `count` parents of this kind, and each has all its companions.
pub fn assert_ready(api: &Client, kind: Kind, count: usize) {
    let is_ready = |parent: &&Value| {
        let mut conditions = parent["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(|condition| condition["type"] == "CompanionsReady" && condition["status"] == "True")
    };
    assert_eq!(api.list(kind.all()).iter().filter(is_ready).count(), count, "ready {}", kind.plural);
}
