//! Deleted, edited and stripped companions come back; others' fields stay.

use serde_json::{Value, json};

use super::Sort;
use crate::{
    harness::{fixtures::*, *},
    support::*,
};

#[test]
fn damage_is_repaired_in_place_and_then_nothing_is_written() {
    let cluster = Cluster::start();
    cluster.install(brisk(json!({})));
    let proxy = cluster.proxy();
    let mut trellis = cluster.launch().through(&proxy).start();
    let (project, web) = (gardener_project("dev"), shoot("dev", "web"));
    for parent in [&project, &web, &infrastructure("shoot--dev--web", "web")] {
        cluster.create_ready(parent);
    }
    let (policy, vpn) = (NETWORK_POLICY.at("garden-dev", POLICY), SERVICE.at("shoot--dev--web", "vpn-shoot"));
    let (home, identity) =
        (NAMESPACE.named("shoot--dev--web"), CONFIG_MAP.at("shoot--dev--web", "cluster-identity"));
    let theirs = json!({"metadata": {"labels": {"theirs": "stays"}, "finalizers": ["example.com/theirs"]}});
    let service = cluster.patch(&vpn, theirs).ok();
    let edits = [
        (&policy, json!({"spec": {"ingress": [{}]}})),
        (&policy, json!({"spec": {"podSelector": {"matchLabels": {"only": "some"}}}})),
        (&policy, json!({"metadata": {"labels": null}})),
        (&vpn, json!({"spec": {"ports": [{"name": "vpn", "port": 9999}]}})),
        (&vpn, json!({"spec": {"selector": {"more": "narrow"}}})),
        (&home, json!({"metadata": {"labels": null}})),
    ];
    let essence = |object: &Value| json!([uid(object), object["metadata"]["labels"], object["spec"]]);
    for (path, edit) in &edits {
        let before = essence(&cluster.must_get(path));
        cluster.patch(path, edit.clone()).ok();
        cluster.wait_for(path, &format!("is repaired after {edit}"), |found| essence(found) == before);
    }
    cluster.wait_for_event("Repaired", "Service shoot--dev--web/vpn-shoot, which was changed");
    eventually("each is counted", || trellis.metric("trellis_repairs_total", &[]) == 6.0);

    cluster.patch(&vpn, json!({"metadata": {"annotations": null}})).ok();
    cluster.wait_for(&vpn, "has its marks", |found| annotation(found, "trellis.garden/parent").is_some());

    let theirs = json!({"type": "APIServerAvailable", "status": "True", "reason": "Theirs"});
    cluster
        .patch(
            format!("{}/status", path_of(&web)),
            json!([{"op": "add", "path": "/status/conditions/-", "value": theirs}]),
        )
        .ok();
    for (change, expected) in [(json!([{"type": "dns"}]), Some("true")), (json!(null), None)] {
        cluster.patch(path_of(&web), json!({"spec": {"extensions": change}})).ok();
        assert_eq!(*condition(&cluster.wait_until_ready(&web), "APIServerAvailable"), theirs);
        assert_eq!(label(&cluster.must_get(&home), "extensions.gardener.cloud/dns"), expected);
    }
    let now = cluster.must_get(&vpn);
    assert_eq!(
        (essence(&now), &now["metadata"]["finalizers"]),
        (essence(&service), &json!(["example.com/theirs"]))
    );

    // While it is down: one deleted, one stripped, one swapped for another identity.
    let before = [&policy, &home, &identity].map(|path| cluster.must_get(path));
    trellis.stop();
    cluster.delete(&policy).ok();
    cluster.patch(&home, json!({"metadata": {"labels": null}})).ok();
    cluster.delete(&identity).ok();
    let forged = json!({"immutable": true, "data": {"cluster-identity": "forged", "key": null}});
    cluster.create(&with(config_map("shoot--dev--web", "cluster-identity"), forged)).ok();
    trellis.restart();
    cluster.wait_for(&policy, "is back", |found| found["spec"] == before[0]["spec"]);
    cluster.wait_for(&home, "has its labels", |found| essence(found) == essence(&before[1]));
    cluster.wait_for(&identity, "is the same", |found| found["data"] == before[2]["data"]);
    cluster.wait_for_event("Repaired", &format!("NetworkPolicy garden-dev/{POLICY}, which was deleted"));

    wait_for_rest(&proxy);
    trellis.stop();
    proxy.clear();
    trellis.restart();
    eventually("every parent is surveyed", || {
        trellis.metric("trellis_reconciles_total", &[("outcome", "ok")]) >= 3.0
    });
    assert_eq!(lasting_writes(&proxy), [] as [String; 0]);
}

for_both_sorts!(repair_pauses_and_backs_off);

fn repair_pauses_and_backs_off(sort: Sort) {
    let cluster = Cluster::start();
    let trellis = cluster.run_trellis(sort.prepare(&cluster));
    let project = cluster.create_ready(&sort.parent("dev"));
    let policy = NETWORK_POLICY.at("kxc-proj-dev", POLICY);

    cluster.patch(path_of(&project), annotated("trellis.garden/paused", "true")).ok();
    // With another writer, only the API server can tell the policy's defaulted fields from drift.
    cluster.patch(&policy, annotated("note", "mine")).ok();
    assert!(cluster.trellis(&["status"], "").ok().contains("ready       NetworkPolicy"));
    let stripped = json!({"spec": {"ingress": null}});
    let before = cluster.must_get(&policy);
    cluster.patch(&policy, stripped).ok();
    cluster.wait_until_unready(&project, "Paused", "NetworkPolicy");
    cluster.patch(&policy, json!({"spec": before["spec"]})).ok();
    cluster.wait_until_ready(&project);
    cluster.delete(&policy).ok();
    cluster.wait_until_unready(&project, "Paused", "NetworkPolicy");
    assert_eq!(cluster.get(&policy), None);
    cluster.patch(path_of(&project), annotated("trellis.garden/paused", Value::Null)).ok();
    cluster.wait_until_ready(&project);
    cluster.must_get(&policy);

    eventually("Trellis backs off", || {
        cluster.patch(&policy, json!({"spec": {"ingress": [{}]}})).ok();
        trellis.metric("trellis_fights_total", &[]) >= 1.0
    });
    cluster.patch(&policy, json!({"spec": {"ingress": [{}]}})).ok();
    cluster.wait_until_unready(&project, "Failed", "another controller");
    cluster.wait_for_event("Fight", POLICY);
    cluster.wait_until_ready(&project);
    assert_ne!(cluster.must_get(&policy)["spec"]["ingress"], json!([{}]));
}
