//! What was never stored goes, unless there is any reason to keep it.

use std::thread;

use serde_json::json;

use super::Sort;
use crate::{
    harness::{fixtures::*, *},
    support::*,
};

for_both_sorts!(leftovers_go_after_the_grace_but_work_and_adopted_namespaces_stay);

fn leftovers_go_after_the_grace_but_work_and_adopted_namespaces_stay(sort: Sort) {
    let cluster = Cluster::start();
    cluster.install(sort.prepare(&cluster));
    let proxy = cluster.proxy();
    // No sweep until everything is laid out.
    let leaderless = proxy.on("*", "/leases", Fault::Status(500));
    let mut trellis = cluster.launch().through(&proxy).start();
    cluster.refuse_labelled(sort.kind());
    let theirs = with(
        namespace("kxc-proj-theirs"),
        json!({"metadata": {"labels": {"app": "kxc", "project_cr": "theirs"}}}),
    );
    let theirs = cluster.create(&theirs).ok();
    let [_, retried, used, kept, _] = ["refused", "retried", "used", "kept", "theirs"].map(|name| {
        cluster.create(&doomed(sort.parent(name))).refused(500, "refuser");
        cluster.must_get(NAMESPACE.named(&format!("kxc-proj-{name}")))
    });
    cluster.create(&config_map("kxc-proj-used", "work")).ok();
    cluster.patch(path_of(&kept), annotated("trellis.garden/keep", "true")).ok();
    cluster.create(&sort.parent("retried")).ok();

    let between = proxy.on("POST", "kxc-proj-killed/networkpolicies", Fault::Hang);
    let admin = cluster.clone();
    let create = thread::spawn(move || admin.create(&sort.parent("killed")));
    between.wait_for_hit();
    trellis.kill();
    create.join().unwrap().refused(500, "failed calling webhook");
    assert!(is_pending(&cluster.must_get(NAMESPACE.named("kxc-proj-killed"))));

    // A failed read is not "absent".
    let unreadable = proxy.on("GET", &sort.kind().named("refused"), Fault::Status(500));
    leaderless.release();
    trellis.restart();
    eventually("the sweep has tried twice", || unreadable.hits() >= 2);
    assert!(!is_deleting(&cluster.must_get(NAMESPACE.named("kxc-proj-refused"))));
    unreadable.release();

    for name in ["kxc-proj-refused", "kxc-proj-killed"] {
        cluster.wait_until_gone(NAMESPACE.named(name));
    }
    cluster.wait_until_gone(NETWORK_POLICY.at("kxc-proj-theirs", POLICY));
    cluster.wait_for_event("NotSwept", "kxc-proj-used stays: it may hold someone's work");
    cluster.wait_for_event("NotSwept", "it is to be kept");
    assert_eq!(cluster.assert_alive(&theirs), theirs);
    assert!(!is_pending(&cluster.assert_alive(&retried)));
    cluster.assert_alive(&kept);
    cluster.assert_alive(&used);
    cluster.must_get(NETWORK_POLICY.at("kxc-proj-used", POLICY));
    assert_eq!(trellis.metric("trellis_sweeps_total", &[("kind", "Namespace")]), 2.0);
    eventually("the held ones are counted", || trellis.metric("trellis_orphaned_companions", &[]) == 4.0);
}

#[test]
fn a_pass_of_the_sweep_takes_no_more_than_its_limit() {
    let cluster = Cluster::start();
    let trellis = cluster.run_trellis(brisk(json!({"reconciler": {"sweepLimit": 1}})));
    cluster.refuse_labelled(KUBEXCLOUD_PROJECT);
    for name in ["one", "two", "three"] {
        cluster.create(&doomed(kubexcloud_project(name))).refused(500, "refuser");
    }
    eventually("all are swept", || trellis.metric("trellis_sweeps_total", &[]) == 3.0);
    let logs = trellis.logs();
    let swept = logs.lines().filter(|line| line.contains(r#""message":"swept""#));
    let time = |line| {
        serde_json::from_str::<serde_json::Value>(line).unwrap()["timestamp"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap()
    };
    let times: Vec<jiff::Timestamp> = swept.map(time).collect();
    // Passes are at least a second apart, however slow the machine.
    let gaps: Vec<_> =
        times.windows(2).map(|pair| pair[1].duration_since(pair[0]).as_millis() > 900).collect();
    assert_eq!(gaps, [true, true]);
}

#[test]
fn a_retry_that_races_the_sweep_keeps_its_namespace() {
    let cluster = Cluster::start();
    cluster.install(brisk(json!({})));
    let proxy = cluster.proxy();
    let _trellis = cluster.launch().through(&proxy).start();
    cluster.refuse_labelled(KUBEXCLOUD_PROJECT);
    let deletion = proxy.on("DELETE", "/namespaces/kxc-proj-race", Fault::Hold);
    cluster.create(&doomed(kubexcloud_project("race"))).refused(500, "refuser");
    let home = cluster.must_get(NAMESPACE.named("kxc-proj-race"));
    // The sweep has decided, and its call is on the way.
    deletion.wait_for_hit();
    let project = cluster.create(&kubexcloud_project("race")).ok();
    deletion.release();
    cluster.wait_until_ready(&project);
    wait_for_rest(&proxy);
    cluster.assert_alive(&home);

    // If the sweep was first, the retry is told to wait.
    cluster.create(&doomed(kubexcloud_project("late"))).refused(500, "refuser");
    cluster
        .patch(NAMESPACE.named("kxc-proj-late"), json!({"metadata": {"finalizers": ["example.com/hold"]}}))
        .ok();
    cluster.wait_for(NAMESPACE.named("kxc-proj-late"), "is swept", is_deleting);
    cluster.create(&kubexcloud_project("late")).refused(409, "Try again shortly");
}

#[test]
fn anyones_work_is_safe_and_a_refused_creator_keeps_nothing() {
    const WIDGET: Kind = Kind { api_version: "example.com/v1", kind: "Widget", plural: "widgets" };
    let cluster = Cluster::start();
    cluster.wait_until_served(&cluster.create(&WIDGET.stand_in()).ok());
    let recipe = std::fs::read_to_string(checkout("examples/recipes/creator-as-admin.yaml")).unwrap();
    let no_secrets = json!({"builtins": {"identityDelivery": false, "seedIdentity": false}});
    cluster.install(with(documents(&recipe).remove(0), brisk(no_secrets)));
    let proxy = cluster.proxy();
    let leaderless = proxy.on("*", "/leases", Fault::Status(500));
    let trellis = cluster.launch().through(&proxy).start();
    assert!(!cluster.as_user(TRELLIS_USER).may(json!({"resource": "secrets", "verb": "list"})));
    cluster.refuse_labelled(KUBEXCLOUD_PROJECT);
    let (creator, mesh) = (cluster.tenant("creator"), cluster.writer("mesh"));
    let leftover = |name: &str| {
        creator.create(&doomed(kubexcloud_project(name))).refused(500, "refuser");
        let home = format!("kxc-proj-{name}");
        eventually("the creator is admin", || cluster.has_access("creator", &home));
        (cluster.must_get(NAMESPACE.named(&home)), home)
    };

    let backend = json!({"spec": {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}});
    let works = [
        object(WIDGET, None, "it"),
        object(ROLE, None, "it"),
        with(object(INGRESS, None, "it"), backend),
        infrastructure("", "it"),
    ];
    let used = works.map(|work| {
        let (namespace, home) = leftover(&work["kind"].as_str().unwrap().to_lowercase());
        let work = with(work, json!({"metadata": {"namespace": home}}));
        mesh.create(&work).refused(403, "whose create did not go through");
        cluster.create(&work).ok();
        namespace
    });

    let (_, greedy) = leftover("greedy");
    creator
        .create(&binding(ROLE_BINDING, Some(&greedy), CLUSTER_ROLE, "admin", "creator"))
        .refused(403, "did not go through");
    let held = json!({"metadata": {"finalizers": ["example.com/mine"]}});
    creator.patch(ROLE_BINDING.at(&greedy, "creator-admin"), held.clone()).refused(403, "did not go through");
    creator.create(&with(config_map(&greedy, "istio-ca-root-cert"), held)).refused(403, "did not go through");
    mesh.create(&config_map(&greedy, "istio-ca-root-cert")).ok();
    cluster.create(&config_map(&greedy, "istio-ca-crl")).ok();
    cluster.dry_run().create(&config_map(&greedy, "not-stored")).ok();

    let (backup, _) = leftover("restored");
    cluster.delete(path_of(&backup)).ok();
    cluster.wait_until_gone(path_of(&backup));
    let restored = cluster.create(&restorable(&backup)).ok();

    // With no leader, it is the write that confirms the home of a stored parent.
    creator.create(&kubexcloud_project("stored")).ok();
    mesh.create(&config_map("kxc-proj-stored", "work")).ok();
    assert!(!is_pending(&cluster.must_get(NAMESPACE.named("kxc-proj-stored"))));

    leaderless.release();
    cluster.wait_until_gone(NAMESPACE.named(&greedy));
    cluster.wait_for_event("Swept", "Deleted Namespace kxc-proj-greedy");
    cluster.tenant("neighbour").create(&kubexcloud_project("greedy")).ok();
    for namespace in used.iter().chain([&restored]) {
        let name = namespace["metadata"]["name"].as_str().unwrap();
        cluster.wait_for_event("NotSwept", &format!("Namespace {name} stays"));
        cluster.assert_alive(namespace);
        assert_eq!(cluster.get(ROLE_BINDING.at(name, "creator-admin")), None);
    }
    assert_eq!(trellis.metric("trellis_sweeps_total", &[("kind", "Namespace")]), 1.0);
}

#[test]
fn what_an_old_replica_admits_during_a_rollout_is_never_swept() {
    let cluster = Cluster::start();
    let old = cluster.run_trellis(brisk(json!({})));
    for (name, config) in [
        ("group", json!({"builtins": {"projectNamespace": false}})),
        ("policy", json!({"builtins": {"projectNamespace": false, "isolationPolicy": false}})),
    ] {
        cluster.install(brisk(config));
        let new = cluster.start_trellis();
        new.route(false);
        new.wait_for_gauge("trellis_leader", 1);
        let home = format!("kxc-proj-{name}");
        cluster.create(&kubexcloud_project(name)).ok();
        let namespace = cluster.wait_for(NAMESPACE.named(&home), "is confirmed", |found| !is_pending(found));
        cluster.wait_for(NETWORK_POLICY.at(&home, POLICY), "is confirmed", |found| !is_pending(found));
        cluster.assert_alive(&namespace);
        assert_eq!(new.metric("trellis_sweeps_total", &[]) + old.metric("trellis_sweeps_total", &[]), 0.0);
    }
}
