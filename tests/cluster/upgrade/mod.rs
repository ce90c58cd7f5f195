//! What a release stored opens whole.
//!
//! `format-1.jsonl` is what the program and chart of commit 8d81801 left in a cluster that served Cilium's
//! policy, with `format-1.values.json`. The CA in it was made for this file, and protects nothing.

use serde_json::{Value, json};

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

fn etcd_key(object: &Value) -> String {
    let path = path_of(object);
    let group = object["apiVersion"].as_str().unwrap().split('/').next().unwrap();
    let resource = match path.rsplit('/').nth(1).unwrap() {
        "services" => "services/specs".into(),
        plural if group == "v1" || group.ends_with(".k8s.io") => plural.into(),
        plural => format!("{group}/{plural}"),
    };
    let namespace =
        object["metadata"]["namespace"].as_str().map(|name| format!("{name}/")).unwrap_or_default();
    format!("/registry/{resource}/{namespace}{}", object["metadata"]["name"].as_str().unwrap())
}

/// Later formats add these marks in place.
fn without_later_marks(object: &Value) -> Value {
    let marks = json!({"trellis.garden/companion": null, "trellis.garden/order": null});
    with(
        object.clone(),
        json!({"metadata": {"annotations": marks, "managedFields": null, "resourceVersion": null}}),
    )
}

#[test]
fn format_1_opens_with_no_companion_remade() {
    let stored: Vec<Value> =
        include_str!("format-1.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let cluster = Cluster::start();
    cluster.install_crds(&[Crds::Cilium]);
    cluster.install(serde_json::from_str(include_str!("format-1.values.json")).unwrap());
    stored.iter().for_each(|object| cluster.plant(&etcd_key(object), object));
    let before: Vec<_> =
        stored.iter().map(|object| cluster.wait_for(path_of(object), "is planted", |_| true)).collect();
    let trellis = cluster.start_trellis();

    for home in ["kxc-proj-shop", "kxc-proj-adopter", "garden-dev"] {
        cluster.wait_for(NETWORK_POLICY.at(home, POLICY), "stands beside Cilium's", |_| true);
    }
    cluster.wait_for_event("NotSwept", "Namespace kxc-proj-refused stays");
    let states =
        || serde_json::from_str::<Value>(&cluster.trellis(&["status", "-o", "json"], "").ok()).unwrap();
    eventually("every parent is ready", || states()["summary"] == json!({"ready": 5, "absent": 1}));
    for before in &before {
        let now = cluster.must_get(path_of(before));
        if before["metadata"]["name"] == "trellis-ca" {
            // Years from now this CA is due, and then it is replaced for that reason alone.
            assert!(now == *before || trellis.logs().contains(r#""reason":"due""#), "{}", trellis.logs());
        } else if before["kind"] == "Project" {
            assert_eq!((uid(&now), &now["metadata"]["finalizers"]), (uid(before), &json!([FINALIZER])));
        } else if before["metadata"]["finalizers"].is_array() {
            for field in ["uid", "technicalID", "clusterIdentity", "lastOperation"] {
                assert_eq!(now["status"][field], before["status"][field]);
            }
        } else {
            assert_eq!(without_later_marks(&now), without_later_marks(before));
        }
    }

    let web = cluster.must_get(path_of(&shoot("dev", "web")));
    assert_eq!(
        cluster.patch(path_of(&web), json!({"metadata": {"labels": {"a": "b"}}})).ok()["spec"],
        web["spec"]
    );

    // What format 1 adopted is given back, what it kept returns, and its finalizers release.
    cluster.patch(KUBEXCLOUD_PROJECT.named("adopter"), json!({"metadata": {"labels": {"tier": null}}})).ok();
    cluster.wait_for(CONFIG_MAP.at("kxc-proj-adopter", "settings"), "is the tenant's again", |found| {
        found["data"] == json!({"theirs": "precious"}) && found["metadata"]["annotations"].is_null()
    });
    cluster
        .tenant("tenant")
        .create(&kubexcloud_project("former"))
        .refused(409, "override companions.trellis.garden");
    cluster.create_ready(&kubexcloud_project("former"));
    for parent in [kubexcloud_project("shop"), shoot("dev", "web")] {
        cluster.delete(path_of(&parent)).ok();
    }
    for home in ["kxc-proj-shop", "shoot--dev--web"] {
        cluster.wait_until_gone(NAMESPACE.named(home));
    }
}
