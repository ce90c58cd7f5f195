//! What was never stored goes, unless there is any reason to keep it.

use std::thread;

use serde_json::json;

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

#[test]
fn leftovers_go_after_the_grace_but_work_and_adopted_namespaces_stay() {
    let cluster = Cluster::start();
    cluster.install(brisk(json!({})));
    let proxy = cluster.proxy();
    // No sweep until everything is laid out.
    let leaderless = proxy.on("*", "/leases", Fault::Status(500));
    let mut trellis = cluster.launch().through(&proxy).start();
    cluster.refuse_labelled(KUBEXCLOUD_PROJECT);
    let theirs = with(
        namespace("kxc-proj-theirs"),
        json!({"metadata": {"labels": {"app": "kxc", "project_cr": "theirs"}}}),
    );
    let theirs = cluster.create(&theirs).ok();
    let [_, retried, used, kept, _] = ["refused", "retried", "used", "kept", "theirs"].map(|name| {
        cluster.create(&doomed(kubexcloud_project(name))).refused(500, "refuser");
        cluster.must_get(NAMESPACE.named(&format!("kxc-proj-{name}")))
    });
    cluster.create(&config_map("kxc-proj-used", "work")).ok();
    cluster.patch(path_of(&kept), annotated("trellis.garden/keep", "true")).ok();
    cluster.create(&kubexcloud_project("retried")).ok();

    let between = proxy.on("POST", "kxc-proj-killed/networkpolicies", Fault::Hang);
    let admin = cluster.clone();
    let create = thread::spawn(move || admin.create(&kubexcloud_project("killed")));
    between.wait_for_hit();
    trellis.kill();
    create.join().unwrap().refused(500, "failed calling webhook");
    assert!(is_pending(&cluster.must_get(NAMESPACE.named("kxc-proj-killed"))));

    // A failed read is not "absent".
    let unreadable = proxy.on("GET", "/projects/refused", Fault::Status(500));
    leaderless.release();
    trellis.restart();
    eventually("the sweep has tried twice", || unreadable.hits() >= 2);
    assert!(!is_deleting(&cluster.must_get(NAMESPACE.named("kxc-proj-refused"))));
    unreadable.release();

    for name in ["kxc-proj-refused", "kxc-proj-killed"] {
        cluster.wait_until_gone(NAMESPACE.named(name));
    }
    cluster.wait_until_gone(NETWORK_POLICY.at("kxc-proj-theirs", POLICY));
    cluster.wait_for_event("NotSwept", "it holds ConfigMap kxc-proj-used/work");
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
