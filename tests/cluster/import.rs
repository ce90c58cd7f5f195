//! The move from Kyverno: its objects are adopted in place, and its clean-up then finds none of them.

use serde_json::{Value, json};

use crate::harness::{fixtures::*, *};

const POLICIES: &str = r#"
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: basics}
spec:
  rules:
  - name: settings
    match: &shops {resources: {kinds: [Namespace], names: [shop*]}}
    generate:
      {apiVersion: v1, kind: ConfigMap, name: settings, namespace: &own "{{ request.name }}", synchronize: true,
       data: {data: {of: *own}}}
  - name: starter
    match: *shops
    generate: {apiVersion: v1, kind: ConfigMap, name: starter, namespace: *own, data: {data: {edited: "no"}}}
  - name: pull
    match: *shops
    generate:
      {apiVersion: v1, kind: Secret, name: pull, namespace: *own, synchronize: true,
       clone: {namespace: default, name: pull}}
  - name: space
    match: &guilds {resources: {kinds: [example.com/v1/Guild]}}
    generate: {apiVersion: v1, kind: Namespace, name: &hall "{{ request.name }}-hall", synchronize: true}
  - name: viewer
    match: *guilds
    generate:
      {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, name: viewer, namespace: *hall, synchronize: true,
       data: {roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view},
              subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: ada}]}}
---
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata: {name: robots}
spec:
  evaluation: {synchronize: {enabled: true}}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [namespaces]}]
  matchConditions: [{name: shops, expression: "object.metadata.name.startsWith('shop')"}]
  generate:
  - expression: >-
      generator.Apply(object.metadata.name,
        [{'apiVersion': dyn('v1'), 'kind': dyn('ServiceAccount'), 'metadata': dyn({'name': 'robot'})}])
"#;

const GUILD: Kind = Kind { api_version: "example.com/v1", kind: "Guild", plural: "guilds" };

/// The labels that Kyverno gives an object. A GeneratingPolicy has no rules.
fn marks(policy: &str, rule: Option<&str>, trigger: &Value) -> Value {
    let group = trigger["apiVersion"].as_str().unwrap().split_once('/').map_or("", |(group, _)| group);
    json!({"metadata": {"labels": {
        "app.kubernetes.io/managed-by": "kyverno",
        "generate.kyverno.io/policy-name": policy,
        "generate.kyverno.io/policy-namespace": rule.map(|_| ""),
        "generate.kyverno.io/rule-name": rule,
        "generate.kyverno.io/trigger-group": group,
        "generate.kyverno.io/trigger-version": "v1",
        "generate.kyverno.io/trigger-kind": trigger["kind"],
        "generate.kyverno.io/trigger-namespace": "",
        "generate.kyverno.io/trigger-uid": trigger["metadata"]["uid"],
    }}})
}

fn is_adopted(object: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    // What is not synchronized is written once, and then loses Trellis's marks too.
    let manager = (object["metadata"]["name"] != "starter").then_some("trellis");
    !labels.to_string().contains("kyverno") && labels["app.kubernetes.io/managed-by"].as_str() == manager
}

#[test]
fn kyvernos_objects_are_adopted_in_place_and_outlive_their_policy() {
    let cluster = Cluster::start();
    let crd = cluster.create(&with(GUILD.stand_in(), json!({"spec": {"scope": "Cluster"}}))).ok();
    cluster.wait_until_served(&crd);
    let guild = cluster
        .request("POST", &GUILD.all(), Some(("application/json", &object(GUILD, None, "smiths"))))
        .ok();
    let shop = cluster.create(&namespace("shop")).ok();
    let secret = |namespace| with(object(SECRET, Some(namespace), "pull"), json!({"data": {"key": "YQ=="}}));
    cluster.create(&secret("default")).ok();
    let viewer = with(
        binding(ROLE_BINDING, Some("smiths-hall"), CLUSTER_ROLE, "view", "ada"),
        json!({"metadata": {"name": "viewer"}}),
    );
    let generated = [
        (
            with(config_map("shop", "settings"), json!({"data": {"of": "shop"}})),
            marks("basics", Some("settings"), &shop),
        ),
        (
            with(config_map("shop", "starter"), json!({"data": {"edited": "yes"}})),
            marks("basics", Some("starter"), &shop),
        ),
        (secret("shop"), marks("basics", Some("pull"), &shop)),
        (object(SERVICE_ACCOUNT, Some("shop"), "robot"), marks("robots", None, &shop)),
        (namespace("smiths-hall"), marks("basics", Some("space"), &guild)),
        (viewer, marks("basics", Some("viewer"), &guild)),
    ]
    .map(|(object, marks)| cluster.create(&with(object, marks)).ok());
    // No definition gives this one, so it shows that the clean-up below does delete.
    let stray = cluster.create(&with(config_map("shop", "stray"), marks("basics", Some("gone"), &shop))).ok();

    let values = cluster.trellis(&["import", "-"], POLICIES).ok();
    let _trellis = cluster.run_trellis(documents(&values).remove(0));
    for object in &generated {
        cluster.wait_for(path_of(object), "is adopted", is_adopted);
    }

    let kinds = "configmaps,secrets,serviceaccounts,rolebindings,namespaces";
    for selector in ["generate.kyverno.io/policy-name", "app.kubernetes.io/managed-by=kyverno"] {
        cluster.kubectl(&["delete", kinds, "--all-namespaces", "--wait=false", "-l", selector], "").ok();
    }
    assert_eq!(cluster.get(path_of(&stray)), None);
    for before in &generated {
        let after = cluster.must_get(path_of(before));
        assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"], "{after}");
        assert_eq!(
            (&after["metadata"]["deletionTimestamp"], &after["data"]),
            (&Value::Null, &before["data"]),
            "{after}"
        );
    }

    cluster.create(&namespace("shop-new")).ok();
    cluster.wait_for(CONFIG_MAP.at("shop-new", "settings"), "is derived", |settings| {
        settings["data"]["of"] == "shop-new"
    });
}
