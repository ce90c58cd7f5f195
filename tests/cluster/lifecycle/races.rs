//! Creates that meet a deletion, or each other.

use serde_json::json;

use super::Sort;
use crate::{
    harness::{fixtures::*, *},
    support::*,
    webhook::Webhook,
};

for_both_sorts!(a_create_that_is_retried_during_a_deletion_gets_its_namespace);

fn a_create_that_is_retried_during_a_deletion_gets_its_namespace(sort: Sort) {
    let cluster = Cluster::start();
    let _trellis = cluster.run_trellis(sort.prepare(&cluster));
    // Another webhook is slow, so the old parent can go between Trellis's answer and storage.
    let slow = Webhook::start(&cluster, VALIDATING_WEBHOOKS, sort.kind(), |_| {
        std::thread::sleep(std::time::Duration::from_millis(150));
        json!([])
    });
    let names: Vec<_> = (0..8).map(|index| format!("p{index}")).collect();
    std::thread::scope(|scope| {
        for name in &names {
            let cluster = &cluster;
            scope.spawn(move || {
                let project = sort.parent(name);
                cluster.create_ready(&project);
                cluster.delete(path_of(&project)).ok();
                let stored = eventually("the name is free", || {
                    let answer = cluster.create(&project);
                    assert!([201, 409].contains(&answer.code), "{answer}");
                    answer.result()
                });
                let home = cluster.must_get(NAMESPACE.named(&format!("kxc-proj-{name}")));
                assert_eq!(annotation(&home, "trellis.garden/parent-uid"), Some(uid(&stored)));
            });
        }
    });
    drop(slow);

    // Trellis's own refusal is what closes the gap, and clients still see the reason that they know.
    cluster.create_ready(&gardener_project("ops"));
    cluster.create_ready(&gardener_project("dev"));
    let duplicate =
        cluster.create(&with(gardener_project("dev"), json!({"spec": {"namespace": "garden-ops"}})));
    duplicate.refused(409, "denied the request: projects.core.gardener.cloud \"dev\" already exists");
    assert_eq!(duplicate.body["reason"], "AlreadyExists");
}

#[test]
fn one_tenants_accounts_cannot_use_up_everyones_pending_limit() {
    let cluster = Cluster::start();
    let _trellis = cluster.run_trellis(json!({"config": {"pendingLimits": {"perRequester": 2, "total": 3}}}));
    cluster.refuse_labelled(KUBEXCLOUD_PROJECT);
    let account = |name: &str| cluster.tenant(&format!("system:serviceaccount:{name}"));
    for name in ["one", "two"] {
        account(&format!("team:{name}")).create(&doomed(kubexcloud_project(name))).refused(500, "refuser");
    }
    account("team:three").create(&kubexcloud_project("three")).refused(429, "pendingLimits.perRequester");
    let neighbour = account("neighbour:one");
    neighbour.create(&doomed(kubexcloud_project("four"))).refused(500, "refuser");
    neighbour.create(&kubexcloud_project("five")).refused(429, "pendingLimits.total");
    cluster.create(&kubexcloud_project("five")).ok();
    cluster.must_get(NETWORK_POLICY.at("kxc-proj-five", POLICY));
}
