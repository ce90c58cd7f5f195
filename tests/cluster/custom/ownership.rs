//! A definition meets objects that Trellis did not make, and fields that a kind does not have.

use serde_json::{Value, json};

use super::{definition, labelled, viewer};
use crate::{
    harness::{fixtures::*, *},
    support::*,
};

const HOME: &str = "kxc-proj-dev";

fn on_label(definition: Value) -> Value {
    with(definition, json!({"selector": {"matchLabels": {"on": "yes"}}}))
}

fn switch(cluster: &Cluster, on: Option<&str>) -> Answer {
    cluster.patch(KUBEXCLOUD_PROJECT.named("dev"), json!({"metadata": {"labels": {"on": on}}}))
}

fn theirs(kind: Kind, name: &str, body: Value) -> Value {
    with(object(kind, Some(HOME), name), body)
}

/// Without what the API server keeps for itself.
fn content(object: &Value) -> Value {
    with(
        object.clone(),
        json!({"metadata": {"resourceVersion": null, "managedFields": null, "generation": null}, "status": null}),
    )
}

#[test]
fn a_tenants_object_is_never_deleted_remade_or_robbed_of_a_value() {
    let cluster = Cluster::start();
    let ours = json!({"data": {"ours": "1"}});
    let pull = json!({"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": "{}"}});
    let port = |ip: &str| json!({"spec": {"clusterIP": ip, "ports": [{"port": 80}]}});
    let definitions = |keys: Value| {
        let all = [
            definition("settings", CONFIG_MAP, ours.clone()),
            definition("quota", RESOURCE_QUOTA, json!({"spec": {"hard": {"pods": "20", "secrets": "9"}}})),
            viewer("readers", "contractor"),
            with(definition("valued", CONFIG_MAP, ours.clone()), keys.clone()),
            with(definition("registry", SECRET, pull.clone()), keys.clone()),
            with(definition("unselected", CONFIG_MAP, ours.clone()), keys),
            viewer("editors", "contractor"),
            definition("fixed", SERVICE, port("None")),
        ];
        brisk(json!({"companions": all.map(on_label)}))
    };
    let mut trellis = cluster.run_trellis(definitions(json!({})));
    let project = cluster.create_ready(&kubexcloud_project("dev"));
    let tenant = cluster.writer("tenant");
    let give = json!({"metadata": {"labels": {"give": "yes"}}});
    let friend = |name: &str, role| {
        with(
            binding(ROLE_BINDING, Some(HOME), CLUSTER_ROLE, role, "friend"),
            json!({"metadata": {"name": name}}),
        )
    };
    let by_helm =
        json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}}, "data": {"theirs": "1"}});
    let shared = [
        theirs(CONFIG_MAP, "settings", by_helm),
        theirs(RESOURCE_QUOTA, "quota", json!({"spec": {"hard": {"pods": "5", "services": "3"}}})),
        friend("readers", "view"),
    ]
    .map(|object| tenant.create(&object).ok());
    let clashing = [
        with(theirs(CONFIG_MAP, "valued", json!({"data": {"ours": "precious"}})), give.clone()),
        with(theirs(SECRET, "registry", json!({"stringData": {"password": "hunter2"}})), give),
        theirs(CONFIG_MAP, "unselected", json!({"data": {"ours": "precious"}})),
        friend("editors", "edit"),
        theirs(SERVICE, "fixed", port("")),
    ]
    .map(|object| tenant.create(&object).ok());

    let switched = switch(&cluster, Some("yes"));
    assert!(switched.warnings.iter().any(|warning| warning.contains("another type")), "{switched:?}");
    switched.ok();
    let failed = cluster.wait_until_unready(
        &project,
        "Failed",
        "Secret kxc-proj-dev/registry was not made by Trellis",
    );
    let message = condition(&failed, "CompanionsReady")["message"].as_str().unwrap();
    for part in ["another value for the key \"ours\"", "another role", "`adopt`", "cannot adopt Service"] {
        assert!(message.contains(part) && !message.contains("precious"), "{part}: {message}");
    }
    trellis.wait_for_gauge("trellis_parents_failing", 1);
    assert_eq!(cluster.must_get(path_of(&shared[0]))["data"], json!({"ours": "1", "theirs": "1"}));
    assert_eq!(cluster.must_get(path_of(&shared[1]))["spec"]["hard"]["pods"], "20");
    eventually("the grant holds", || cluster.has_access("contractor", HOME));

    switch(&cluster, None).ok();
    for before in shared.iter().chain(&clashing) {
        cluster.wait_for(path_of(before), "is as its tenant made it", |now| content(now) == content(before));
    }
    eventually("the grant has ended", || !cluster.has_access("contractor", HOME));
    trellis.wait_for_gauge("trellis_parents_failing", 0);

    cluster.install(definitions(json!({"adopt": {"matchLabels": {"give": "yes"}}})));
    trellis.restart();
    switch(&cluster, Some("yes")).ok();
    cluster.wait_for(path_of(&clashing[0]), "is overwritten", |now| now["data"] == ours["data"]);
    cluster.wait_for(path_of(&clashing[1]), "is made anew", |now| now["type"] == pull["type"]);
    cluster.wait_until_unready(&project, "Failed", "kxc-proj-dev/unselected was not made by Trellis");
    switch(&cluster, None).ok();
    clashing[..2].iter().for_each(|adopted| cluster.wait_until_gone(path_of(adopted)));
    assert_eq!(cluster.must_get(path_of(&clashing[2])), clashing[2]);
}

#[test]
fn a_misspelt_field_is_never_dropped() {
    let cluster = Cluster::start();
    let policy = |key: &str| {
        let spec = json!({"podSelector": {}, "ingress": [{key: [{"podSelector": {}}]}]});
        on_label(definition("closed", NETWORK_POLICY, json!({"spec": spec})))
    };
    let chosen = |definition: Value| {
        let name = definition["name"].clone();
        with(definition, json!({"selector": {"matchLabels": {"typo": name}}}))
    };
    let rule =
        json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"], "resourceName": ["one"]});
    let typos = [
        chosen(definition("quota", RESOURCE_QUOTA, json!({"spec": {"hrad": {"pods": "5"}}}))),
        chosen(definition("token", SECRET, json!({"dta": {"key": "aHVudGVyMg=="}}))),
        chosen(definition("reader", ROLE, json!({"rules": [rule]}))),
    ];
    cluster.install(brisk(json!({"companions": typos})));
    let mut refused = cluster.launch().spawn();
    assert_eq!(refused.wait_for_exit().code(), Some(2));
    assert!(refused.logs().contains("companions[0].object.spec.hrad: unknown field: did you mean \"hard\"?"));

    // Without Trellis's own check, the API server's remains.
    let unchecked = |definition| with(definition, json!({"checkSchema": false}));
    let values = |key| {
        brisk(
            json!({"companions": typos.iter().cloned().chain([policy(key)]).map(unchecked).collect::<Value>()}),
        )
    };
    let mut trellis = cluster.run_trellis(values("from"));
    for (name, field) in [("quota", "spec.hrad"), ("token", "dta")] {
        for client in [cluster.dry_run(), cluster.clone()] {
            let refusal = client.create(&labelled(name, json!({"typo": name})));
            refusal.refused(422, &format!("of definition \"{name}\": unknown field \"{field}\""));
        }
    }
    // A grant is written only after the parent is stored.
    let reader = cluster.create(&labelled("reader", json!({"typo": "reader"}))).ok();
    cluster.wait_until_unready(&reader, "Failed", "\"reader\": unknown field \"rules[0].resourceName\"");
    assert_eq!(cluster.get(ROLE.at("kxc-proj-reader", "reader")), None);

    let project = cluster.create_ready(&labelled("dev", json!({"on": "yes"})));
    let before = cluster.must_get(NETWORK_POLICY.at(HOME, "closed"));
    cluster.install(values("form"));
    let diff = cluster.trellis(&["diff", "--config", cluster.config_file().to_str().unwrap()], "");
    diff.failed("fail    cannot update NetworkPolicy kxc-proj-dev/closed of definition \"closed\"");
    trellis.restart();
    cluster.wait_until_unready(&project, "Failed", "\"closed\": unknown field \"spec.ingress[0].form\"");
    assert_eq!(cluster.must_get(path_of(&before))["spec"], before["spec"]);
    let status = cluster.trellis(&["status", "--problems"], "").ok();
    assert!(status.contains("/dev  failed") && status.contains("spec.ingress[0].form"), "{status}");
}
