//! Trellis's calls to the API server. One replica only admits and the other only reconciles, each
//! through a proxy of its own, so what happens during admission is told exactly from what follows.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    Plan,
    harness::*,
    load::{PROJECT, start_cluster, values, wait_until_idle},
    table::{Goal, Table},
};

/// Time drives these calls, not parents.
const UPKEEP: [&str; 3] = ["/leases", "webhookconfigurations", "trellis-ca"];

/// Reads and writes since the last count. Each kind of call is listed, to show which could go.
fn count(proxy: &Proxy) -> [f64; 2] {
    let mut calls = proxy.calls();
    proxy.clear();
    calls.retain(|call| !UPKEEP.iter().any(|part| call.path.contains(part)));
    let numbered = regex::Regex::new(r"\bn\d+\b|[0-9a-f]{8,}").unwrap();
    let mut tally = BTreeMap::<String, usize>::new();
    for call in &calls {
        let path = numbered.replace_all(call.path.split('?').next().unwrap_or_default(), "*");
        *tally.entry(format!("{} {path}", call.method)).or_default() += 1;
    }
    tally.iter().for_each(|(call, count)| eprintln!("{count:12} {call}"));
    let reads = calls
        .iter()
        .filter(|call| ["GET", "WATCH"].contains(&&*call.method) || call.path.contains("accessreviews"))
        .count();
    [reads as f64, (calls.len() - reads) as f64]
}

pub fn run(plan: &Plan, table: &mut Table) {
    let cluster = start_cluster();
    cluster.install(values());
    let (reconciling, admitting) = (cluster.proxy(), cluster.proxy());
    let mut leader = cluster.launch().through(&reconciling).start();
    eventually("it leads", || leader.metric("trellis_leader", &[]) == 1.0);
    leader.route(false);
    let follower = cluster.launch().through(&admitting).start();
    cluster.create(&fixtures::namespace("istio-ingress")).ok();
    cluster.create(&crate::shoot::profile()).ok();
    cluster.create(&fixtures::gardener_project(PROJECT)).ok();
    wait_until_idle(&leader, 1);

    let each = plan.scaled(50);
    let shoot: fn(&str) -> Value = |name| fixtures::aws_shoot(PROJECT, name);
    for (kind, parent) in
        [("Project", fixtures::kubexcloud_project as fn(&str) -> Value), ("Shoot with SNI", shoot)]
    {
        reconciling.clear();
        admitting.clear();
        (0..each).for_each(|index| drop(cluster.create(&parent(&format!("n{index}"))).ok()));
        wait_until_idle(&leader, 1);
        for (phase, proxy) in [("during", &admitting), ("after", &reconciling)] {
            for (verb, calls) in ["reads", "writes"].into_iter().zip(count(proxy)) {
                table.state(
                    &format!("API {verb} per {kind}, {phase} admission"),
                    "",
                    calls / each as f64,
                    Goal::Report,
                );
            }
        }
    }
    assert_eq!(leader.metric("trellis_admission_reviews_total", &[]), 0.0, "the leader admitted too");

    drop(follower);
    leader.restart();
    let parents = 2 * each + 1;
    wait_until_idle(&leader, parents);
    let [reads, writes] = count(&reconciling);
    table.state(&format!("API reads and watches at a restart, {parents} parents"), "", reads, Goal::Report);
    table.state("API writes at that restart", "", writes, Goal::AtMost(0.0));
}
