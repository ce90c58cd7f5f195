//! A Namespace as the parent: no write gets in before its companions.

use std::{fs, thread};

use serde_json::{Value, json};

use super::examples;
use crate::{
    harness::{fixtures::*, *},
    support::*,
};

const PREPARING: &str = "trellis.garden/preparing";
const BY_LIMIT_RANGER: &str = "kubernetes.io/limit-ranger";
const BASELINE: [(Kind, &str); 3] =
    [(NETWORK_POLICY, "default-deny"), (RESOURCE_QUOTA, "baseline"), (LIMIT_RANGE, "baseline")];

fn values() -> Value {
    let absent = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "absent"});
    let waits = json!({"parent": "Namespace", "selector": {"matchLabels": {"waits": "yes"}}, "copy": absent});
    // With the default lease, no leader changes under a slow machine.
    with(
        examples(&["recipes/namespace-baseline.yaml"], json!({"companions": {"waits": waits}})),
        json!({"config": {"reconciler": null}}),
    )
}

/// One etcd gives all objects their versions, so a lower one was stored earlier.
#[track_caller]
fn assert_prepared_before(cluster: &Cluster, first: &Value) {
    let version =
        |object: &Value| object["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap();
    let namespace = first["metadata"]["namespace"].as_str().unwrap();
    for (kind, name) in BASELINE {
        let companion = cluster.must_get(kind.at(namespace, name));
        // The quota's status is written again for each Pod.
        assert!(
            kind == RESOURCE_QUOTA || version(&companion) < version(first),
            "{} came after {}",
            path_of(&companion),
            path_of(first)
        );
    }
}

#[test]
fn no_write_gets_into_a_new_namespace_before_its_companions() {
    let cluster = Cluster::start();
    let tenant = cluster.writer("tenant");
    let theirs = existing_namespaces_are_previewed(&cluster);
    cluster.install(values());
    let proxy = cluster.proxy();
    let leaderless = proxy.on("*", "/leases", Fault::Status(500));
    let mut trellis = cluster.launch().through(&proxy).start();
    every_client_gets_through(&cluster, &tenant);
    let touched = tenant.patch(NAMESPACE.named("old"), annotated("note", "mine")).ok();
    tenant.create(&config_map("old", "work")).ok();
    assert_eq!((label(&touched, PREPARING), cluster.get(LIMIT_RANGE.at("old", "baseline"))), (None, None));
    let alike =
        example("recipes/namespace-baseline.yaml")["config"]["companions"]["baseline-deny"]["object"].take();
    let alike = tenant.create(&with(alike, json!({"metadata": {"namespace": "taken"}}))).ok();
    a_companion_that_cannot_be_written_refuses_the_held_write(&cluster, &tenant, &proxy);
    leaderless.release();
    sixteen_clients_race_the_leader(&cluster, &tenant);
    the_leader_does_not_overtake_a_pod_that_waits_for_its_account(&cluster, &tenant);

    cluster.wait_until_ready(&namespace("old"));
    cluster.wait_until_unready(
        &namespace("taken"),
        "Failed",
        "ResourceQuota taken/baseline was not made by Trellis",
    );
    assert_eq!(cluster.must_get(path_of(&theirs))["spec"], theirs["spec"]);
    let adopted = cluster.must_get(path_of(&alike));
    assert_eq!(
        (uid(&adopted), annotation(&adopted, "trellis.garden/parent")),
        (uid(&alike), Some("Namespace/taken"))
    );
    for spared in ["kube-system", "kube-public", TRELLIS_NAMESPACE, "default"] {
        assert_eq!(cluster.list(LIMIT_RANGE.within(spared)), [] as [Value; 0]);
        assert_eq!(cluster.must_get(NAMESPACE.named(spared))["status"]["conditions"], Value::Null);
    }
    tenant.create(&namespace("idle")).ok();
    cluster.wait_for(NAMESPACE.named("idle"), "is opened by the leader", |found| {
        label(found, PREPARING).is_none()
    });
    for (parent, home) in [
        (kubexcloud_project("dev"), "kxc-proj-dev"),
        (gardener_project("dev"), "garden-dev"),
        (shoot("dev", "web"), "shoot--dev--web"),
    ] {
        cluster.create(&parent).ok();
        BASELINE.iter().for_each(|(kind, name)| drop(cluster.must_get(kind.at(home, name))));
    }

    let leaderless = proxy.on("*", "", Fault::Status(500));
    tenant.create(&namespace("stuck")).ok();
    trellis.kill();
    drop(leaderless);
    while_trellis_is_down(&cluster, &tenant);
}

fn existing_namespaces_are_previewed(cluster: &Cluster) -> Value {
    for name in ["old", "taken"] {
        cluster.create(&namespace(name)).ok();
    }
    let theirs =
        with(object(RESOURCE_QUOTA, Some("taken"), "baseline"), json!({"spec": {"hard": {"pods": "7"}}}));
    let theirs = cluster.create(&theirs).ok();
    let diff = cluster.trellis(
        &["diff", "--values", cluster.file("values.json", values().to_string()).to_str().unwrap()],
        "",
    );
    diff.failed("create  LimitRange old/baseline");
    diff.failed("5 to create, 1 to fail.");
    theirs
}

fn every_client_gets_through(cluster: &Cluster, tenant: &Client) {
    let file = |name: &str| format!("---\n{}\n---\n{}", namespace(name), config_map(name, "first"));
    cluster.kubectl(&["apply", "-f-"], &file("applied")).ok();
    cluster.kubectl(&["apply", "--server-side", "-f-"], &file("server-side")).ok();
    let chart = tempfile::tempdir().unwrap();
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
    fs::write(chart.path().join("templates/app.yaml"), object(CONFIG_MAP, None, "first").to_string())
        .unwrap();
    cluster
        .helm(&["install", "app", chart.path().to_str().unwrap(), "-n", "charted", "--create-namespace"], "")
        .ok();
    for name in ["applied", "server-side", "charted"] {
        assert_prepared_before(cluster, &cluster.must_get(CONFIG_MAP.at(name, "first")));
    }

    let gated =
        tenant.create(&with(namespace("gated"), json!({"metadata": {"labels": {"waits": "yes"}}}))).ok();
    cluster.wait_for(SERVICE_ACCOUNT.at("gated", "default"), "has passed the gate", |_| true);
    tenant.dry_run().create(&config_map("gated", "first")).ok();
    let still = tenant.patch(path_of(&gated), json!({"metadata": {"labels": {PREPARING: null}}})).ok();
    assert_eq!(
        (label(&still, PREPARING), cluster.list(LIMIT_RANGE.within("gated")).len()),
        (Some("true"), 0)
    );
    let setup =
        json!({"name": "setup", "image": "example.com/setup", "resources": {"limits": {"memory": "1Gi"}}});
    let pod = |name| with(pod("gated", name), json!({"spec": {"initContainers": [setup]}}));
    let held = tenant.create(&pod("first"));
    assert!(held.warnings.concat().contains("definition \"waits\" waits"), "{held} {:?}", held.warnings);
    let held = held.ok();
    assert_eq!(held["spec"]["containers"][0]["resources"]["limits"]["memory"], "512Mi");
    // The gate gives the defaults itself, since the API server's cache may lag. They are those that it would give.
    assert_eq!(annotation(&held, BY_LIMIT_RANGER), None);
    let later = eventually("the API server gives the defaults", || {
        let tried = tenant.dry_run().create(&pod("later")).ok();
        annotation(&tried, BY_LIMIT_RANGER).is_some().then_some(tried)
    });
    for list in ["containers", "initContainers"] {
        assert_eq!(held["spec"][list][0]["resources"], later["spec"][list][0]["resources"]);
    }
    assert_eq!(label(&cluster.must_get(path_of(&gated)), PREPARING), None);
}

fn a_companion_that_cannot_be_written_refuses_the_held_write(
    cluster: &Cluster,
    tenant: &Client,
    proxy: &Proxy,
) {
    let broken = proxy.on("POST", "/namespaces/broken/limitranges", Fault::Status(500));
    tenant.create(&namespace("broken")).ok();
    tenant
        .create(&config_map("broken", "first"))
        .refused(503, "Namespace broken is not ready: cannot create LimitRange broken/baseline");
    broken.release();
    assert_prepared_before(cluster, &tenant.create(&config_map("broken", "first")).ok());

    let unlisted = proxy.on("GET", "/namespaces/unlisted/limitranges", Fault::Status(500));
    tenant.create(&namespace("unlisted")).ok();
    cluster.wait_for(SERVICE_ACCOUNT.at("unlisted", "default"), "exists", |_| true);
    tenant.create(&pod("unlisted", "first")).refused(503, "cannot list every LimitRange");
    unlisted.release();
}

fn sixteen_clients_race_the_leader(cluster: &Cluster, tenant: &Client) {
    let balancer = |namespace: &str| {
        with(
            object(SERVICE, Some(namespace), "open"),
            json!({"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}),
        )
    };
    thread::scope(|scope| {
        for client in 0..16 {
            scope.spawn(move || {
                let name = format!("burst-{client}");
                tenant.create(&namespace(&name)).ok();
                thread::scope(|scope| {
                    scope.spawn(|| {
                        assert_prepared_before(cluster, &tenant.create(&config_map(&name, "first")).ok())
                    });
                    scope.spawn(|| tenant.create(&balancer(&name)).refused(403, "exceeded quota: baseline"));
                });
            });
        }
    });
}

/// The API server looks for LimitRanges before that wait, and decides only after it whether to call the gate.
fn the_leader_does_not_overtake_a_pod_that_waits_for_its_account(cluster: &Cluster, tenant: &Client) {
    let selectors = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "slow"}},
        "objectSelector": {"matchExpressions": [{"key": "late", "operator": "DoesNotExist"}]},
    });
    cluster.refuse(SERVICE_ACCOUNT, selectors);
    let slow = tenant.create(&namespace("slow")).ok();
    thread::scope(|scope| {
        let first =
            scope.spawn(|| eventually("the Pod is stored", || tenant.create(&pod("slow", "first")).result()));
        cluster.wait_for(RESOURCE_QUOTA.at("slow", "baseline"), "is in force", |quota| {
            !quota["status"]["hard"].is_null()
        });
        let account = object(SERVICE_ACCOUNT, Some("slow"), "default");
        // As the controller manager, whose first objects pass the gate.
        let manager = cluster.as_user("system:serviceaccount:kube-system:service-account-controller");
        manager.create(&with(account, json!({"metadata": {"labels": {"late": "yes"}}}))).ok();
        assert_eq!(first.join().unwrap()["spec"]["containers"][0]["resources"]["limits"]["memory"], "512Mi");
    });
    assert_eq!(label(&cluster.wait_until_ready(&slow), PREPARING), None);
}

fn while_trellis_is_down(cluster: &Cluster, tenant: &Client) {
    tenant.create(&config_map("idle", "work")).ok();
    tenant.patch(NAMESPACE.named("idle"), annotated("note", "mine")).ok();
    tenant.delete(NAMESPACE.named("idle")).ok();
    cluster.wait_until_gone(NAMESPACE.named("idle"));
    cluster.create(&namespace("kube-extra")).ok();
    cluster.create(&config_map(TRELLIS_NAMESPACE, "work")).ok();
    tenant.create(&namespace("new")).refused(500, "failed calling webhook");
    tenant.create(&config_map("stuck", "first")).refused(500, "gate.trellis.garden");
    let opened = tenant.patch(NAMESPACE.named("stuck"), json!({"metadata": {"labels": {PREPARING: null}}}));
    opened.refused(403, "trellis.garden/preparing is a mark of Trellis");

    cluster.trellis(&["cleanup"], "").ok();
    assert_eq!(cluster.list(format!("{}?labelSelector={PREPARING}", NAMESPACE.all())), [] as [Value; 0]);
    eventually("the namespace works", || tenant.create(&config_map("stuck", "first")).result());
}
