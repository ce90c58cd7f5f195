//! Broken watches, unreadable parents, floods and lost leaders.

use serde_json::{Value, json};

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

#[test]
fn watches_recover_and_show_when_they_are_stale() {
    let cluster = Cluster::start();
    cluster.install(json!({}));
    let proxy = cluster.proxy();
    let trellis = cluster.launch().through(&proxy).start();
    let project = cluster.create_ready(&kubexcloud_project("dev"));
    let policy = NETWORK_POLICY.at("kxc-proj-dev", POLICY);
    let repairs = |after: &str| {
        cluster.delete(&policy).ok();
        cluster.wait_for(&policy, &format!("is repaired after {after}"), |_| true);
    };
    proxy.reset_watches();
    repairs("a reset");
    proxy.expire_watches();
    repairs("a 410 event");
    // The repaired policy comes and goes unseen, so the new listing looks like the last.
    let unlisted = proxy.on("GET", "/v1/networkpolicies?", Fault::Hold);
    cluster.patch(KUBEXCLOUD_PROJECT.named("dev"), annotated("trellis.garden/paused", "true")).ok();
    cluster.delete(&policy).ok();
    cluster.wait_until_unready(&project, "Paused", "NetworkPolicy");
    eventually("the watch lists anew", || {
        proxy.expire_watches();
        unlisted.hits() > 0
    });
    cluster.patch(KUBEXCLOUD_PROJECT.named("dev"), annotated("trellis.garden/paused", Value::Null)).ok();
    cluster.wait_until_ready(&project);
    cluster.delete(&policy).ok();
    unlisted.release();
    cluster.wait_for(&policy, "is repaired after a gap", |_| true);
    for code in [410, 429] {
        let refusals = proxy.on_first(2, "WATCH", "/networkpolicies", Fault::Status(code));
        proxy.reset_watches();
        eventually("the watch was refused", || refusals.hits() == 2);
        repairs(&format!("a {code}"));
    }

    assert_eq!(trellis.probe("/healthz").unwrap().0, 200);
    let silent = proxy.on("WATCH", "/networkpolicies", Fault::Hang);
    proxy.stall_watches();
    cluster.delete(&policy).ok();
    // Admission depends on no watch.
    for parent in [gardener_project("late"), shoot("late", "web")] {
        cluster.create(&parent).ok();
    }
    eventually("health names the stale watch", || {
        let (code, problems) = trellis.probe("/healthz").unwrap();
        code == 503 && problems.contains("networkpolicies.networking.k8s.io is stale")
    });
    assert!(
        trellis.metric("trellis_watch_staleness_seconds", &[("watch", "networkpolicies.networking.k8s.io")])
            >= 30.0
    );
    assert_eq!(trellis.probe("/readyz").unwrap().0, 200);
    silent.release();
    cluster.wait_for(&policy, "is repaired after a stall", |_| true);
    eventually("health recovers", || trellis.probe("/healthz").unwrap().0 == 200);
}

#[test]
fn it_recovers_unaided_when_the_api_server_restarts() {
    let cluster = Cluster::start();
    let trellis = cluster.run_trellis(brisk(json!({})));
    cluster.create_ready(&kubexcloud_project("before"));
    cluster.restart_api_server();
    let policy = NETWORK_POLICY.at("kxc-proj-before", POLICY);
    cluster.delete(&policy).ok();
    // The new API server's own webhook caches may still be filling.
    let after = eventually("a create passes", || cluster.create(&kubexcloud_project("after")).result());
    cluster.wait_until_ready(&after);
    cluster.wait_for(&policy, "is repaired", |_| true);
    eventually("it is healthy", || trellis.probe("/healthz").unwrap().0 == 200);
}

#[test]
fn an_unreadable_shoot_or_a_flood_does_not_stop_the_others() {
    let cluster = Cluster::start();
    let mut trellis = cluster.run_trellis(brisk(json!({})));
    let [_, odd, deep, sound] =
        [gardener_project("dev"), shoot("dev", "odd"), shoot("dev", "deep"), shoot("dev", "sound")]
            .map(|parent| cluster.create_ready(&parent));
    let homes = ["shoot--dev--odd", "shoot--dev--deep"].map(|name| cluster.must_get(NAMESPACE.named(name)));
    trellis.stop();
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let loosen = json!([{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec", "value": anything}]);
    cluster.patch(CRD.named("shoots.core.gardener.cloud"), loosen).ok();
    cluster.unregistered(|| {
        eventually("the CRD takes anything", || {
            cluster.patch(path_of(&odd), json!({"spec": {"provider": "a string"}})).result()
        });
        let nested = format!(r#"{{"spec":{{"deep":{}{}}}}}"#, "[".repeat(300), "]".repeat(300));
        cluster
            .kubectl(&["patch", "shoot", "deep", "-n", "garden-dev", "--type=merge", "-p", &nested], "")
            .ok();
    });
    let services = ["sound", "deep"].map(|name| SERVICE.at(&format!("shoot--dev--{name}"), "kube-apiserver"));
    services.iter().for_each(|service| drop(cluster.delete(service).ok()));
    trellis.restart();
    services.iter().for_each(|service| drop(cluster.wait_for(service, "is repaired", |_| true)));
    cluster.wait_until_unready(&odd, "Failed", "spec.provider.type cannot be read");

    for round in 0..150 {
        cluster.patch(path_of(&sound), annotated("round", round.to_string())).ok();
        cluster.patch(&services[0], json!({"spec": {"selector": {"round": round.to_string()}}})).ok();
    }
    cluster.wait_for_event("Fight", "shoot--dev--sound/kube-apiserver");
    assert!(cluster.list(EVENT.within("garden-dev")).len() < 40);
    assert_eq!(trellis.metric("trellis_orphaned_companions", &[]), 0.0);
    homes.iter().for_each(|home| drop(cluster.assert_alive(home)));

    for parent in [&odd, &deep] {
        cluster.delete(path_of(parent)).ok();
    }
    homes.iter().for_each(|home| drop(cluster.wait_for(path_of(home), "is released", is_deleting)));
}

#[test]
fn another_replica_takes_over_and_a_deletion_needs_none() {
    let cluster = Cluster::start();
    cluster.install(brisk(json!({})));
    let proxy = cluster.proxy();
    let mut first = cluster.launch().through(&proxy).start();
    let leads = |replica: &Replica| replica.metric("trellis_leader", &[]) == 1.0;
    let project = cluster.create_ready(&kubexcloud_project("dev"));
    let (policy, lease) = (NETWORK_POLICY.at("kxc-proj-dev", POLICY), LEASE.at(TRELLIS_NAMESPACE, "trellis"));

    cluster
        .patch(&lease, json!({"spec": {"holderIdentity": "someone-else", "leaseDurationSeconds": 3600}}))
        .ok();
    eventually("it steps down", || !leads(&first));
    cluster.delete(&policy).ok();
    let admitted = cluster.create(&kubexcloud_project("leaderless")).ok();
    proxy.clear();
    eventually("it has looked at the Lease twice", || {
        proxy.calls().iter().filter(|call| call.path.ends_with("/leases/trellis")).count() >= 2
    });
    assert_eq!((lasting_writes(&proxy), cluster.get(&policy)), (Vec::new(), None));
    cluster.patch(&lease, json!({"spec": {"holderIdentity": null}})).ok();
    cluster.wait_until_ready(&admitted);
    cluster.wait_for(&policy, "is repaired", |_| true);

    let mut second = cluster.start_trellis();
    first.kill();
    cluster.delete(&policy).ok();
    cluster.wait_for(&policy, "is repaired by the other replica", |_| true);
    assert!(leads(&second));

    // A replica with a newer configuration takes the lead from a living one.
    cluster.install(brisk(json!({"projects": {"alsoAllow": ["monitoring"]}})));
    first.restart();
    cluster
        .wait_for(&policy, "follows the new configuration", |found| found.to_string().contains("monitoring"));
    assert!(leads(&first) && !leads(&second));

    first.kill();
    second.kill();
    assert!(is_deleting(&cluster.delete(path_of(&project)).ok()));
    cluster.patch(path_of(&project), json!({"metadata": {"finalizers": Value::Null}})).ok();
    assert_eq!(cluster.get(path_of(&project)), None);
}

#[test]
fn cleanup_stops_the_reconciler_and_removes_only_our_finalizers() {
    let cluster = Cluster::start();
    let mut trellis = cluster.run_trellis(brisk(json!({})));
    let shared = with(kubexcloud_project("dev"), json!({"metadata": {"finalizers": ["example.com/theirs"]}}));
    let theirs = json!({"metadata": {"finalizers": ["extensions.gardener.cloud/infrastructure"]}, "spec": {"type": "gcp"}});
    let parents =
        [shared, infrastructure("default", "local"), with(infrastructure("default", "other"), theirs)];
    let finalizers = || {
        parents
            .iter()
            .map(|parent| cluster.must_get(path_of(parent))["metadata"]["finalizers"].clone())
            .collect::<Value>()
    };
    parents.iter().for_each(|parent| drop(cluster.create_ready(parent)));
    let (before, companions) = (finalizers(), cluster.companions(&[NAMESPACE, SERVICE, NETWORK_POLICY]));

    for _ in 0..2 {
        cluster.trellis(&["cleanup"], "").ok();
        assert_eq!(trellis.metric("trellis_leader", &[]), 0.0);
        assert_eq!(
            finalizers(),
            json!([["example.com/theirs"], null, ["extensions.gardener.cloud/infrastructure"]])
        );
    }
    for kind in [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, ADMISSION_POLICY, ADMISSION_POLICY_BINDING] {
        assert_eq!(cluster.list(kind.all()), [] as [Value; 0]);
    }
    assert_eq!(cluster.companions(&[NAMESPACE, SERVICE, NETWORK_POLICY]), companions);

    cluster.install(brisk(json!({})));
    trellis.restart();
    eventually("a reinstall takes them back", || finalizers() == before);
}
