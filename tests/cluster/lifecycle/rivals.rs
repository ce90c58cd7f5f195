//! Other controllers, webhooks and Trellises that undo what Trellis writes.

use serde_json::{Value, json};

use crate::{
    harness::{fixtures::*, *},
    support::*,
    webhook::Webhook,
};

#[test]
fn every_fight_backs_off() {
    let cluster = Cluster::start();
    let trellis = cluster.run_trellis(brisk(json!({})));
    let policy = |name: &str| NETWORK_POLICY.at(&format!("kxc-proj-{name}"), POLICY);
    let project = |name: &str| KUBEXCLOUD_PROJECT.named(name);
    let fights = [
        ("digest", policy("digest"), annotated("trellis.garden/digest", Value::Null)),
        ("uid", policy("uid"), annotated("trellis.garden/parent-uid", "another")),
        ("parent", policy("parent"), annotated("trellis.garden/parent", Value::Null)),
        ("status", project("status") + "/status", json!({"status": {"conditions": []}})),
        ("finalizer", project("finalizer"), json!({"metadata": {"finalizers": null}})),
    ];
    for (name, path, undo) in fights {
        cluster.create_ready(&kubexcloud_project(name));
        let mut versions = std::collections::BTreeSet::new();
        eventually(&format!("the fight over the {name} is reported"), || {
            versions
                .insert(cluster.patch(&path, undo.clone()).ok()["metadata"]["resourceVersion"].to_string());
            cluster
                .list(EVENT.all())
                .iter()
                .any(|event| event["reason"] == "Fight" && event["regarding"]["name"] == name)
        });
        // Each undoing that changed something followed one write of Trellis.
        assert!(versions.len() < 40, "{name}: {} rounds", versions.len());
    }
    assert!(trellis.metric("trellis_fights_total", &[]) >= 5.0);
}

#[test]
fn two_trellises_back_off_and_doctor_names_them() {
    let cluster = Cluster::start();
    let first = cluster.run_trellis(brisk(json!({})));
    let project = cluster.create_ready(&kubexcloud_project("dev"));
    cluster.trellis(&["doctor"], "").ok();
    cluster.create(&namespace("second")).ok();
    cluster.bind(TRELLIS_USER, Some("second"), "cluster-admin");
    cluster.install(brisk(json!({"projects": {"alsoAllow": ["monitoring"]}})));
    let second = cluster.launch().namespace("second").spawn();
    cluster.wait_for_event("Fight", "a second Trellis");
    cluster.trellis(&["doctor"], "").failed("more than one namespace (second, trellis-system)");
    eventually("the pauses have grown", || {
        first.metric("trellis_fights_total", &[]) + second.metric("trellis_fights_total", &[]) >= 3.0
    });
    for replica in [&first, &second] {
        let updates = replica.metric("trellis_companion_writes_total", &[("action", "update")]);
        assert!(updates < 40.0, "{updates} updates");
    }
    drop(first);
    cluster.wait_until_ready(&project);
}

#[test]
fn a_rewritten_mark_or_a_blocked_deletion_is_not_ready() {
    let cluster = Cluster::start();
    cluster.install(brisk(json!({})));
    let proxy = cluster.proxy();
    let trellis = cluster.launch().through(&proxy).start();
    let earlier = cluster.create_ready(&kubexcloud_project("earlier"));
    let labeller = Webhook::start(
        &cluster,
        MUTATING_WEBHOOKS,
        NETWORK_POLICY,
        |_| json!([{"op": "add", "path": "/metadata/labels/app.kubernetes.io~1managed-by", "value": "policy-engine"}]),
    );
    let cause = "another webhook rewrites app.kubernetes.io/managed-by on NetworkPolicy";
    let answer = cluster.create(&kubexcloud_project("later"));
    assert!(answer.warnings.iter().any(|warning| warning.contains(cause)), "{answer:?}");
    let later = answer.ok();
    cluster.patch(NETWORK_POLICY.at("kxc-proj-earlier", POLICY), annotated("touched", "yes")).ok();
    for parent in [&earlier, &later] {
        cluster.wait_until_unready(parent, "Failed", cause);
    }
    trellis.wait_for_gauge("trellis_parents_failing", 2);
    cluster.wait_for_event("CompanionsFailed", cause);
    let status = cluster.trellis(&["status"], "").ok();
    assert!(status.contains("Parents: 2 failed") && status.contains(cause), "{status}");
    drop(labeller);
    for parent in [&earlier, &later] {
        cluster.wait_until_ready(parent);
    }

    let blocked = proxy.on("DELETE", "/namespaces/kxc-proj-later", Fault::Status(403));
    cluster
        .patch(path_of(&later), json!({"metadata": {"finalizers": [FINALIZER, "example.com/theirs"]}}))
        .ok();
    cluster.delete(path_of(&later)).ok();
    let cause = "cannot delete Namespace kxc-proj-later";
    cluster.wait_until_unready(&later, "Terminating", cause);
    cluster.wait_for_event("CompanionsFailed", cause);
    trellis.wait_for_gauge("trellis_parents_failing", 1);
    assert!(cluster.trellis(&["status"], "").ok().contains(cause));
    blocked.release();
    cluster.wait_until_unready(&later, "Terminating", "waits for the finalizer example.com/theirs");
    trellis.wait_for_gauge("trellis_parents_terminating", 1);
    trellis.wait_for_gauge("trellis_parents_failing", 0);
}
