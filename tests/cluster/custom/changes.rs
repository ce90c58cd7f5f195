//! What becomes of existing parents when the definitions change.

use serde_json::{Value, json};

use super::{PROJECTS, definition, is_confirmed, labelled, readiness, wait_until_ready};
use crate::harness::{fixtures::*, *};

const HOME: &str = "kxc-proj-dev";
const CLAIM: Kind =
    Kind { api_version: "v1", kind: "PersistentVolumeClaim", plural: "persistentvolumeclaims" };

fn note(name: &str, data: Value, keys: Value) -> Value {
    with(definition(name, CONFIG_MAP, json!({"data": data})), keys)
}

fn claim(keys: Value) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}});
    with(definition("data", CLAIM, json!({"spec": spec})), keys)
}

fn viewers(role: &str) -> Value {
    let binding = binding(ROLE_BINDING, None, CLUSTER_ROLE, role, "auditor");
    definition("auditors", ROLE_BINDING, with(binding, json!({"metadata": {"name": "auditors"}})))
}

fn before() -> Value {
    let plain = |name| note(name, json!({"a": "1", "b": "2"}), json!({}));
    let quota = definition("deleted", RESOURCE_QUOTA, json!({"spec": {"hard": {"pods": 5, "cpu": "1000m"}}}));
    let selected = note("selected", json!({}), json!({"selector": {"matchLabels": {"tier": "small"}}}));
    json!([
        plain("changed"),
        plain("retired"),
        plain("kept"),
        plain("broken"),
        selected,
        quota,
        claim(json!({})),
        viewers("view")
    ])
}

fn after() -> Value {
    let policy = definition(
        "closed",
        NETWORK_POLICY,
        json!({"spec": {"podSelector": {}, "policyTypes": ["Ingress"]}}),
    );
    json!([
        note("changed", json!({"a": "3"}), json!({})),
        note("retired", json!({}), json!({"retired": true})),
        note("kept", json!({}), json!({"retired": true, "keep": true})),
        note("broken", json!({"a": "${object.spec.absent}"}), json!({"required": false})),
        claim(json!({"retired": true})),
        viewers("edit"),
        with(policy, json!({"replaces": "isolationPolicy"})),
        {"name": "labels", "parent": PROJECTS, "home": {"labels": {"added": "later"}}},
    ])
}

#[test]
fn a_change_reaches_existing_parents_and_removes_only_what_it_says() {
    let cluster = Cluster::start();
    let mut trellis = cluster.run_trellis(json!({"config": {"companions": before()}}));
    cluster.create(&labelled("dev", json!({"tier": "small"}))).ok();
    wait_until_ready(&cluster, "dev");
    let map = |name| CONFIG_MAP.at(HOME, name);
    let uid = cluster.must_get(map("changed"))["metadata"]["uid"].clone();

    cluster.must_get(map("selected"));
    cluster.patch(KUBEXCLOUD_PROJECT.named("dev"), json!({"metadata": {"labels": {"tier": "large"}}})).ok();
    cluster.wait_until_gone(map("selected"));
    assert_eq!(trellis.metric("trellis_repairs_total", &[]), 0.0, "respelt quantities are no drift");

    cluster.install(json!({"config": {"companions": after()}}));
    trellis.restart();
    let changed = cluster.wait_for(map("changed"), "has changed", |map| map["data"] == json!({"a": "3"}));
    assert_eq!(changed["metadata"]["uid"], uid);
    cluster.wait_until_gone(map("retired"));
    cluster.wait_for(map("kept"), "has lost its marks", |map| !is_confirmed(map));
    cluster.wait_for(NAMESPACE.named(HOME), "has the label", |home| {
        home["metadata"]["labels"]["added"] == "later"
    });
    cluster.wait_for(ROLE_BINDING.at(HOME, "auditors"), "has its new role", |binding| {
        binding["roleRef"]["name"] == "edit"
    });
    eventually("only the replacement is left", || {
        let policies = cluster.list(NETWORK_POLICY.within(HOME));
        policies.iter().map(|policy| &policy["metadata"]["name"]).eq(["closed"])
    });
    cluster.wait_for(KUBEXCLOUD_PROJECT.named("dev"), "names the broken definition", |parent| {
        readiness(parent)["message"].as_str().is_some_and(|message| message.contains("\"broken\" failed"))
    });
    assert_eq!(cluster.must_get(map("broken"))["data"]["a"], "1");
    assert!(cluster.must_get(CLAIM.at(HOME, "data"))["metadata"]["deletionTimestamp"].is_null());

    assert!(is_confirmed(&cluster.must_get(RESOURCE_QUOTA.at(HOME, "deleted"))));
    assert!(!cluster.as_user(TRELLIS_USER).may(json!({"resource": "resourcequotas", "verb": "delete"})));
    let status = cluster.trellis(&["status"], "").ok();
    let listed = |line: &str| {
        line.contains("ResourceQuota kxc-proj-dev/deleted") && line.contains("definition deleted")
    };
    assert!(status.lines().any(listed), "{status}");
}

#[test]
fn a_rollout_settles_on_the_new_definitions() {
    let cluster = Cluster::start();
    let for_creator = |name, keys| note(name, json!({"creator": "${creator}"}), keys);
    let values = |version: &str, more: &[Value]| {
        let companions = [&[note("version", json!({"is": version}), json!({}))], more].concat();
        json!({"config": {"companions": companions}})
    };
    cluster.install(json!({}));
    cluster.install(json!({"config": {"projects": {"kubexcloud": false}}}));
    cluster.create(&kubexcloud_project("older")).ok();
    let old = cluster.run_trellis(values("old", &[]));
    cluster.create(&kubexcloud_project("dev")).ok();
    wait_until_ready(&cluster, "dev");

    let added =
        [for_creator("open", json!({})), for_creator("guarded", json!({"when": "creator != ''"})), members()];
    cluster.install(values("new", &added));
    let new = cluster.start_trellis();
    let is_new = |map: &Value| map["data"]["is"] == "new";
    cluster.wait_for(CONFIG_MAP.at(HOME, "version"), "is new", is_new);
    eventually("the old replica stands back", || old.metric("trellis_leader", &[]) == 0.0);
    let updates = || old.metric("trellis_companion_writes_total", &[("action", "update")]);
    let updates_before = updates();
    // Both still admit. Whichever does, the new definitions win.
    for index in 0..6 {
        cluster.create(&kubexcloud_project(&format!("mixed-{index}"))).ok();
        cluster.wait_for(CONFIG_MAP.at(&format!("kxc-proj-mixed-{index}"), "version"), "is new", is_new);
    }
    assert!(is_new(&cluster.must_get(CONFIG_MAP.at(HOME, "version"))));
    assert_eq!((updates(), new.metric("trellis_repairs_total", &[])), (updates_before, 0.0));

    old.route(false);
    a_parent_without_a_creator_gets_none_by_being_edited(&cluster);
    a_grant_is_pruned_even_while_another_name_is_taken(&cluster);
}

fn a_parent_without_a_creator_gets_none_by_being_edited(cluster: &Cluster) {
    let path = KUBEXCLOUD_PROJECT.named("older");
    let edited = cluster.patch(&path, json!({"metadata": {"labels": {"edited": "yes"}}})).ok();
    assert!(edited["metadata"]["annotations"]["trellis.garden/created-by"].is_null());
    cluster.wait_for(&path, "waits for a creator", |parent| {
        readiness(parent)["message"].as_str().is_some_and(|message| message.contains("\"open\" waits"))
    });
    cluster.must_get(CONFIG_MAP.at("kxc-proj-older", "version"));
    assert_eq!(
        ["open", "guarded"].map(|name| cluster.get(CONFIG_MAP.at("kxc-proj-older", name))),
        [None, None]
    );
}

/// A ClusterRoleBinding for each user in the annotation `members`.
fn members() -> Value {
    let binding = binding(CLUSTER_ROLE_BINDING, None, CLUSTER_ROLE, "view", "${item}");
    let each = "object.metadata.annotations.?members.orValue('').split(',').filter(user, user != '')";
    with(definition("members", CLUSTER_ROLE_BINDING, binding), json!({"forEach": each, "required": false}))
}

fn a_grant_is_pruned_even_while_another_name_is_taken(cluster: &Cluster) {
    let set = |members| {
        let patch = json!({"metadata": {"annotations": {"members": members}}});
        cluster.patch(KUBEXCLOUD_PROJECT.named("dev"), patch).ok()
    };
    cluster.create(&binding(CLUSTER_ROLE_BINDING, None, CLUSTER_ROLE, "view", "stranger")).ok();
    set("leaver");
    cluster.wait_for(CLUSTER_ROLE_BINDING.named("leaver-view"), "is confirmed", is_confirmed);
    set("stranger");
    cluster.wait_until_gone(CLUSTER_ROLE_BINDING.named("leaver-view"));
    assert!(!is_confirmed(&cluster.must_get(CLUSTER_ROLE_BINDING.named("stranger-view"))));
}
