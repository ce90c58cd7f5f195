//! Gardener's extension contract, for Infrastructures of type `local`.

use serde_json::{Value, json};

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

const OPERATION: &str = "gardener.cloud/operation";
const EXTENSION: &str = "extensions.gardener.cloud/infrastructure";

#[test]
fn a_local_infrastructure_is_created_migrated_restored_and_deleted() {
    let cluster = Cluster::start();
    cluster.install(brisk(json!({})));
    let proxy = cluster.proxy();
    let _trellis = cluster.launch().through(&proxy).start();
    let (path, vpn) = (INFRASTRUCTURE.at("default", "web"), SERVICE.at("default", "vpn-shoot"));
    let reaches = |path: &str, kind: &str, state: &str| {
        cluster.wait_for(path, &format!("is at {kind} {state}"), |found| {
            let last = &found["status"]["lastOperation"];
            last["type"] == kind
                && last["state"] == state
                && (state == "Error" || annotation(found, OPERATION).is_none())
        })
    };
    let ask = |operation: &str| cluster.patch(&path, annotated(OPERATION, operation)).ok();

    assert_eq!(
        cluster.create(&infrastructure("default", "web")).ok()["metadata"]["finalizers"],
        json!([EXTENSION])
    );
    let created = reaches(&path, "Create", "Succeeded");
    assert_eq!(
        (&created["status"]["lastOperation"]["progress"], &created["status"]["observedGeneration"]),
        (&json!(100), &json!(1))
    );
    ask("reconcile");
    reaches(&path, "Reconcile", "Succeeded");

    ask("migrate");
    assert_eq!(reaches(&path, "Migrate", "Succeeded")["metadata"]["finalizers"], Value::Null);
    ask("reconcile");
    reaches(&path, "Migrate", "Succeeded");
    wait_for_rest(&proxy);
    assert_eq!(cluster.companions(&[SERVICE, NETWORK_POLICY]), [] as [Value; 0]);

    let failing = proxy.on("POST", "/services", Fault::Status(500));
    ask("restore");
    let failed = reaches(&path, "Restore", "Error");
    assert_eq!(
        (annotation(&failed, OPERATION), &failed["status"]["lastOperation"]["progress"]),
        (Some("restore"), &json!(50))
    );
    assert!(
        failed["status"]["lastError"]["description"].as_str().unwrap().contains("Service default/vpn-shoot")
    );
    failing.release();
    let restored = reaches(&path, "Restore", "Succeeded");
    assert_eq!(
        (&restored["status"]["lastError"], &restored["metadata"]["finalizers"]),
        (&Value::Null, &json!([EXTENSION]))
    );
    let service = cluster.must_get(&vpn);

    // A second one, stored behind Trellis's back, neither takes the first one's objects nor deletes them.
    let second = cluster.unregistered(|| cluster.create(&infrastructure("default", "second")).ok());
    cluster.wait_until_unready(
        &second,
        "Failed",
        "belongs to Infrastructure.extensions.gardener.cloud/default/web",
    );
    cluster.delete(path_of(&second)).ok();
    cluster.wait_until_gone(path_of(&second));
    assert_eq!(cluster.must_get(&vpn), service);
    cluster.delete(&path).ok();
    cluster.wait_until_gone(&path);
    assert_eq!(cluster.companions(&[SERVICE, NETWORK_POLICY]), [] as [Value; 0]);

    let waiting =
        cluster.create(&with(infrastructure("default", "web"), annotated(OPERATION, "wait-for-state"))).ok();
    let other =
        cluster.create_ready(&with(infrastructure("default", "other"), json!({"spec": {"type": "gcp"}})));
    assert_eq!(
        (&other["status"]["lastOperation"], &other["metadata"]["finalizers"]),
        (&Value::Null, &Value::Null)
    );
    wait_for_rest(&proxy);
    assert_eq!((cluster.must_get(&path), cluster.get(&vpn)), (waiting, None));
    ask("restore");
    reaches(&path, "Restore", "Succeeded");
    cluster.must_get(&vpn);

    // Someone else's finalizer holds it through a migration, which ends all the same.
    cluster.patch(&path, json!({"metadata": {"finalizers": [EXTENSION, "example.com/theirs"]}})).ok();
    cluster.delete(&path).ok();
    reaches(&path, "Delete", "Succeeded");
    ask("migrate");
    reaches(&path, "Migrate", "Succeeded");
    wait_for_rest(&proxy);
}
