//! `trellis status` and `trellis diff`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{
    custom::{definition, is_confirmed, labelled, wait_until_ready},
    harness::{fixtures::*, *},
};

const PROJECTS: &str = "Project.cloud.kubexcloud.com";

fn diff(cluster: &Cluster, config: &Value, format: &str) -> Output {
    let file = cluster.file("config.yaml", config.to_string());
    cluster.trellis(&["diff", "--config", file.to_str().unwrap(), "-o", format], "")
}

fn name_of(entry: &Value) -> String {
    let parts = ["kind", "namespace", "name"].map(|key| entry[key].as_str());
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// What `diff` announces, as `action kind namespace name`.
fn announced(cluster: &Cluster, config: &Value) -> BTreeSet<String> {
    let output = diff(cluster, config, "json");
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}"));
    let changes = report["changes"].as_array().unwrap();
    assert_eq!(output.code, i32::from(!changes.is_empty()), "{output}");
    changes
        .iter()
        .map(|change| format!("{} {}", change["action"].as_str().unwrap(), name_of(change)))
        .collect()
}

/// The state of each companion in `status`, by `kind namespace name`.
fn states(cluster: &Cluster) -> (BTreeMap<String, String>, Value) {
    let report: Value = serde_json::from_str(&cluster.trellis(&["status", "-o", "json"], "").ok()).unwrap();
    let companions = report["parents"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|parent| parent["companions"].as_array().unwrap());
    (companions.map(|entry| (name_of(entry), entry["state"].as_str().unwrap().into())).collect(), report)
}

#[test]
fn status_and_diff_tell_what_is_and_what_would_be() {
    let cluster = Cluster::start();
    let secret = |value| definition("token", SECRET, json!({"stringData": {"key": value}}));
    let note = definition("note", CONFIG_MAP, json!({"data": {"key": "derived"}}));
    let config = json!({"companions": [note, secret("first-secret")], "shoots": {"exposure": "SNI", "defaultDomain": "example.com"}});
    diff_works_before_trellis_runs(&cluster, &config);

    let mut trellis = cluster.start_trellis();
    wait_until_ready(&cluster, "old");
    eventually("nothing is left to do", || announced(&cluster, &config).is_empty());
    let rotated =
        diff(&cluster, &with(config.clone(), json!({"companions": [note, secret("second-secret")]})), "text");
    rotated.failed("data.key: (hidden) -> (hidden)");
    // Each value, and the start of it in base64.
    assert!(
        ["-secret", "Zmlyc3Qt", "c2Vjb25k"].iter().all(|value| !rotated.stdout.contains(value)),
        "{rotated}"
    );

    status_names_what_waits_and_counts_routes(&cluster);
    cluster.refuse_labelled(KUBEXCLOUD_PROJECT);
    cluster.create(&labelled("refused", json!({"refuse": "yes"}))).refused(500, "refuser.example.com");
    cluster.wait_for(NAMESPACE.named("kxc-proj-refused"), "is pending", |home| !is_confirmed(home));
    cluster.create(&kubexcloud_project("lost")).ok();
    wait_until_ready(&cluster, "lost");
    trellis.stop();
    status_shows_damage_while_nothing_repairs_it(&cluster);
}

fn diff_works_before_trellis_runs(cluster: &Cluster, config: &Value) {
    cluster.trellis(&["status"], "").failed("ConfigMap trellis-system/trellis");
    assert!(announced(cluster, config).is_empty());
    let broken = diff(cluster, &json!({"mod": "Warn"}), "text");
    assert!(broken.code == 2 && broken.stderr.contains("mod: unknown key"), "{broken}");

    // The chart's CRDs with no webhook: parents that predate Trellis.
    let off = json!({"projects": {"kubexcloud": false}});
    cluster.install(json!({}));
    cluster.install(json!({"config": off}));
    cluster.create(&kubexcloud_project("old")).ok();
    let labels = json!({"app": "kxc", "project_cr": "old"});
    cluster.create(&with(namespace("kxc-proj-old"), json!({"metadata": {"labels": labels}}))).ok();
    let expected = [
        "adopt Namespace kxc-proj-old",
        "create ConfigMap kxc-proj-old note",
        "create NetworkPolicy kxc-proj-old allow-from-same-namespace-and-ingress",
        "create Secret kxc-proj-old token",
    ];
    assert_eq!(Vec::from_iter(announced(cluster, config)), expected);
    assert_eq!(cluster.get(CONFIG_MAP.at("kxc-proj-old", "note")), None);
    cluster.install(json!({"config": config}));
}

fn status_names_what_waits_and_counts_routes(cluster: &Cluster) {
    cluster.create(&gardener_project("dev")).ok();
    cluster.create(&shoot("dev", "one")).ok();
    let text = cluster.trellis(&["status"], "").ok();
    assert!(text.lines().any(|line| line.contains("waiting") && line.contains("Istio")), "{text}");
    assert!(text.contains("No SNI route is deployed"), "{text}");
    cluster.install_crds(&[Crds::Istio]);
    eventually("status counts the route", || states(cluster).1["sniRoutes"] == 1);
}

fn status_shows_damage_while_nothing_repairs_it(cluster: &Cluster) {
    cluster.patch(CONFIG_MAP.at("kxc-proj-old", "note"), json!({"data": {"key": "edited"}})).ok();
    cluster.delete(SECRET.at("kxc-proj-old", "token")).ok();
    cluster.patch(KUBEXCLOUD_PROJECT.named("lost"), json!({"metadata": {"finalizers": null}})).ok();
    cluster.delete(KUBEXCLOUD_PROJECT.named("lost")).ok();
    let (states, report) = states(cluster);
    for (companion, state) in [
        ("Namespace kxc-proj-old", "ready"),
        ("ConfigMap kxc-proj-old note", "drifted"),
        ("Secret kxc-proj-old token", "missing"),
        ("Namespace kxc-proj-refused", "pending"),
        ("Namespace kxc-proj-lost", "orphaned"),
    ] {
        assert_eq!(states[companion], state, "{companion}");
    }
    let lost = report["parents"]
        .as_array()
        .unwrap()
        .iter()
        .find(|parent| parent["parent"] == format!("{PROJECTS}/lost"));
    assert_eq!(lost.unwrap()["state"], "absent");
}

fn snapshot(cluster: &Cluster) -> BTreeMap<String, Value> {
    let kinds = [NAMESPACE, NETWORK_POLICY, CONFIG_MAP];
    let marked = |kind: Kind| {
        cluster.list(format!("{}?labelSelector=app.kubernetes.io/managed-by=trellis", kind.all()))
    };
    let named =
        |object: Value| (name_of(&with(object["metadata"].clone(), json!({"kind": object["kind"]}))), object);
    kinds.into_iter().flat_map(marked).map(named).collect()
}

#[test]
fn with_500_projects_diff_lists_what_then_happens_and_no_uid_changes() {
    let cluster = Cluster::start();
    let note = |name, value| definition(name, CONFIG_MAP, json!({"data": {"key": value}}));
    let for_some = |name| with(note(name, "some"), json!({"when": "object.metadata.name.endsWith('0')"}));
    let config = |companions| json!({"companions": companions, "projects": {"isolate": false}});
    let (old, new) = (
        config(json!([note("note", "old"), for_some("going")])),
        config(json!([
            note("note", "${object.metadata.name}"),
            with(for_some("going"), json!({"retired": true})),
            for_some("coming")
        ])),
    );
    let mut trellis = cluster.run_trellis(json!({"config": old}));
    std::thread::scope(|scope| {
        for client in 0..4 {
            let admin = Client::clone(&cluster);
            scope.spawn(move || {
                (0..125).for_each(|index| {
                    _ = admin.create(&kubexcloud_project(&format!("p{client}-{index}"))).ok()
                })
            });
        }
    });
    eventually("all are confirmed", || snapshot(&cluster).values().all(is_confirmed));
    let before = snapshot(&cluster);
    let announced_before = announced(&cluster, &new);
    assert_eq!(announced_before.len(), 500 + 2 * 52);

    cluster.install(json!({"config": new}));
    trellis.restart();
    eventually("some parents lag", || trellis.metric("trellis_parents_lagging", &[]) > 0.0);
    eventually("no parent lags", || trellis.metric("trellis_parents_lagging", &[]) == 0.0);
    eventually("nothing is left to do", || announced(&cluster, &new).is_empty());
    let after = snapshot(&cluster);
    let happened =
        before.keys().chain(after.keys()).filter_map(|name| match (before.get(name), after.get(name)) {
            (None, _) => Some(format!("create {name}")),
            (_, None) => Some(format!("prune {name}")),
            (Some(before), Some(after)) => {
                assert_eq!(before["metadata"]["uid"], after["metadata"]["uid"], "{name}");
                (before["data"] != after["data"]).then(|| format!("change {name}"))
            }
        });
    assert_eq!(happened.collect::<BTreeSet<_>>(), announced_before);
}
