//! No namespace is open for a moment while Cilium's CRD comes and goes.

use serde_json::{Value, json};

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

fn crd() -> String {
    CRD.named(&CILIUM_POLICY.crd_name())
}

/// etcd counts all writes in one sequence.
fn revision(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

#[test]
fn every_network_policy_is_older_than_the_deletion_of_the_crd() {
    let cluster = Cluster::start();
    cluster.install_crds(&[Crds::Cilium]);
    cluster.install(json!({}));
    let proxy = cluster.proxy();
    let mut trellis = cluster.launch().through(&proxy).start();
    let [dev, paused, orphaned, leaving] =
        ["dev", "paused", "orphaned", "leaving"].map(|name| cluster.create_ready(&kubexcloud_project(name)));
    let gardeners = cluster.create_ready(&gardener_project("ops"));
    cluster.create_ready(&gardener_project("closing"));
    cluster.create_ready(&shoot("closing", "web"));
    cluster.delete(path_of(&gardener_project("closing"))).ok();
    cluster.patch(path_of(&paused), annotated("trellis.garden/paused", "true")).ok();
    trellis.stop();
    cluster.patch(path_of(&orphaned), json!({"metadata": {"finalizers": null}})).ok();
    cluster.delete(path_of(&orphaned)).ok();
    trellis.restart();
    // Its namespace takes no new object, and must not hold the others up.
    let held = CILIUM_POLICY.at("kxc-proj-leaving", POLICY);
    cluster.patch(&held, json!({"metadata": {"finalizers": ["example.com/theirs"]}})).ok();
    cluster.delete(path_of(&leaving)).ok();
    cluster.wait_for(&held, "is being deleted", is_deleting);

    let dry = cluster.dry_run().delete(crd());
    assert!(dry.warnings.iter().any(|warning| warning.contains("would create a NetworkPolicy")), "{dry:?}");
    let failing = proxy.on("POST", "/networkpolicies", Fault::Status(500));
    cluster.delete(crd()).refused(503, "would lose its isolation: cannot create NetworkPolicy");
    failing.release();
    let wait_for = |seconds: u8| {
        let step = json!({"op": "add", "path": "/webhooks/0/timeoutSeconds", "value": seconds});
        cluster.patch(VALIDATING_WEBHOOKS.named("trellis-cilium"), json!([step])).ok();
        cluster.settle_webhooks();
    };
    wait_for(8);
    let hanging = proxy.on("POST", "/networkpolicies", Fault::Hang);
    cluster.delete(crd()).refused(429, "Try again to go on");
    hanging.release();
    wait_for(30);
    assert!(!is_deleting(&cluster.must_get(crd())));
    assert_eq!(cluster.companions(&[NETWORK_POLICY]), [] as [Value; 0]);

    let dev_policy =
        with(object(NETWORK_POLICY, Some("kxc-proj-dev"), POLICY), json!({"spec": {"podSelector": {}}}));
    cluster.create(&dev_policy).ok();
    cluster.delete(crd()).refused(409, &format!("NetworkPolicy kxc-proj-dev/{POLICY} is not Trellis's"));
    cluster.delete(path_of(&dev_policy)).ok();

    let confirmations = proxy.on("PATCH", "/networkpolicies", Fault::Hold);
    let deletion = cluster.delete(crd()).ok();
    for home in ["kxc-proj-dev", "kxc-proj-paused", "kxc-proj-orphaned", "garden-ops", "garden-closing"] {
        let policy = cluster.must_get(NETWORK_POLICY.at(home, POLICY));
        assert!(revision(&policy) < revision(&deletion), "{home} was open");
        let nobody_confirms = ["kxc-proj-orphaned", "garden-closing"].contains(&home);
        assert_eq!(is_pending(&policy), !nobody_confirms, "{home}");
    }
    confirmations.release();
    cluster.patch(&held, json!({"metadata": {"finalizers": null}})).ok();
    cluster.wait_until_gone(crd());
    for home in ["kxc-proj-dev", "kxc-proj-paused", "garden-ops"] {
        cluster.wait_for(NETWORK_POLICY.at(home, POLICY), "is confirmed", |found| !is_pending(found));
    }
    for parent in [&dev, &gardeners] {
        cluster.wait_until_ready(parent);
    }
    assert_eq!(trellis.metric("trellis_companion_writes_total", &[("action", "update")]), 0.0);
}

#[test]
fn the_old_policy_outlasts_a_failing_successor_and_a_refused_deletion_leaves_nothing() {
    let cluster = Cluster::start();
    cluster.install(brisk(json!({})));
    let proxy = cluster.proxy();
    let mut trellis = cluster.launch().through(&proxy).start();
    let project = cluster.create_ready(&kubexcloud_project("dev"));
    let (policy, cilium) =
        (NETWORK_POLICY.at("kxc-proj-dev", POLICY), CILIUM_POLICY.at("kxc-proj-dev", POLICY));
    let first = cluster.must_get(&policy);

    // Cilium comes, and goes again before the change is made.
    let blocked = proxy.on("POST", "/ciliumnetworkpolicies", Fault::Status(500));
    cluster.install_crds(&[Crds::Cilium]);
    cluster.wait_until_unready(&project, "Failed", "cannot create CiliumNetworkPolicy");
    cluster.remove_crds(&[Crds::Cilium]);
    cluster.wait_until_ready(&project);
    assert_eq!(uid(&cluster.wait_for(&policy, "is confirmed", |found| !is_pending(found))), uid(&first));
    blocked.release();

    cluster.install_crds(&[Crds::Cilium]);
    cluster.wait_until_gone(&policy);
    let in_force = cluster.must_get(&cilium);

    let refuser = VALIDATING_WEBHOOKS.named(&cluster.refuse_labelled(CRD));
    cluster
        .patch(
            &refuser,
            json!([{"op": "add", "path": "/webhooks/0/rules/0/operations/0", "value": "DELETE"}]),
        )
        .ok();
    cluster.settle_webhooks();
    cluster.patch(crd(), doomed(json!({}))).ok();
    cluster.delete(crd()).refused(500, "refuser.example.com");
    eventually("what was written is swept", || trellis.metric("trellis_sweeps_total", &[]) == 1.0);
    assert_eq!((cluster.get(&policy), cluster.must_get(&cilium)), (None, in_force));
    cluster.delete(&refuser).ok();
    cluster.settle_webhooks();

    // A stopped Trellis holds no deletion up, and catches up when it is back.
    trellis.stop();
    cluster.remove_crds(&[Crds::Cilium]);
    trellis.restart();
    cluster.wait_for(&policy, "is back", |_| true);

    cluster.install_crds(&[Crds::Cilium]);
    cluster.wait_until_gone(&policy);
    cluster.install(brisk(json!({"projects": {"policyKind": "NetworkPolicy"}})));
    trellis.restart();
    cluster.wait_until_gone(&cilium);
    let settled = cluster.must_get(&policy);
    cluster.remove_crds(&[Crds::Cilium]);
    assert_eq!(cluster.must_get(&policy), settled);
}
