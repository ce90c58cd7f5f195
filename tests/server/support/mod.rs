//! Certificates, a client, and `trellis serve` with no cluster. The cluster tests and benchmarks use them too.

// Each of them uses a part.
#![allow(dead_code, unused_imports)]

mod client;
mod pki;
mod process;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub use self::{
    client::{Answer, Connection, Endpoint, Protocol, provider},
    pki::{Ca, Pair},
    process::{Standalone, Workspace},
};

/// Long, because a loaded machine must not fail a test. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !holds().await {
        assert!(start.elapsed() < PATIENCE, "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// The review of a dry-run CREATE.
pub fn review(uid: &str, object: Value) -> String {
    let (group, version) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let resource = object["kind"].as_str().unwrap().to_lowercase() + "s";
    let request = json!({
        "uid": uid,
        "kind": {"group": group, "version": version, "kind": object["kind"]},
        "resource": {"group": group, "version": version, "resource": resource},
        "name": object["metadata"]["name"],
        "namespace": object["metadata"]["namespace"].as_str().unwrap_or_default(),
        "operation": "CREATE",
        "userInfo": {"username": "tenant", "groups": ["system:authenticated"]},
        "object": object,
        "oldObject": null,
        "dryRun": true,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string()
}

/// A review that Trellis allows.
pub fn valid_review(uid: &str) -> String {
    let metadata = json!({"name": "dev", "uid": "5f0c1d52-0000-4000-8000-000000000001"});
    review(
        uid,
        json!({"apiVersion": "cloud.kubexcloud.com/v1alpha1", "kind": "Project", "metadata": metadata}),
    )
}
