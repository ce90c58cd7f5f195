//! Kubernetes's own kinds as parents, and kinds that have only rules.

use serde_json::{Value, json};

use super::{TEAMS, examples};
use crate::{
    harness::{fixtures::*, *},
    support::*,
};

const RECIPES: [&str; 2] = ["recipes/disruption-budget.yaml", "recipes/keep-isolation.yaml"];

fn deployment(name: &str, replicas: u32) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod("shop", name)["spec"]});
    let spec =
        json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    with(object(DEPLOYMENT, Some("shop"), name), json!({"spec": spec}))
}

fn config() -> Value {
    let mirror = with(
        object(SECRET, None, "${object.metadata.name}"),
        json!({"stringData": {"key": "${object.data.key}"}}),
    );
    json!({
        "parents": {
            "ConfigMap": {"selector": {"matchLabels": {"mirror": "yes"}}, "namespaceSelector": {"matchLabels": {"open": "yes"}}},
            TEAMS: {"clusterScoped": true, "resource": "teamsters", "homes": "[object.metadata.name]"},
        },
        "companions": {"mirror": {"parent": "ConfigMap", "object": mirror}},
    })
}

#[test]
fn a_kind_of_kubernetes_gets_companions_but_no_finalizer_or_condition() {
    let cluster = Cluster::start();
    cluster.add_crd(&example("teams/crd.yaml"));
    let shop =
        cluster.create(&with(namespace("shop"), json!({"metadata": {"labels": {"open": "yes"}}}))).ok();
    let mut trellis = cluster.run_trellis(examples(&RECIPES, config()));
    let tenant = cluster.writer("tenant");
    a_budget_follows_its_deployment(&cluster, &tenant, &mut trellis);
    any_field_counts_and_the_selectors_decide(&cluster, &tenant);
    a_kind_with_only_rules_is_left_untouched(&cluster, &tenant, &trellis);
    cluster.assert_alive(&shop);
    let fix = "the plural of Team.acme.example is not teamsters: set `resource: teams`";
    cluster.trellis(&["doctor"], "").failed(fix);
    assert!(trellis.logs().contains(fix));
}

fn a_budget_follows_its_deployment(cluster: &Cluster, tenant: &Client, trellis: &mut Replica) {
    let (web, budget) = (DEPLOYMENT.at("shop", "web"), |name| DISRUPTION_BUDGET.at("shop", name));
    let stored = tenant.create(&deployment("web", 3)).ok();
    assert_eq!(cluster.must_get(budget("web"))["spec"]["selector"]["matchLabels"]["app"], "web");
    cluster.wait_for(budget("web"), "is confirmed", |found| !is_pending(found));
    assert_eq!(cluster.must_get(&web), stored, "nothing is written onto it");
    assert_eq!([&stored["metadata"]["finalizers"], &stored["metadata"]["annotations"]], [&Value::Null; 2]);
    tenant.patch(format!("{web}/scale"), json!({"spec": {"replicas": 1}})).ok();
    cluster.wait_until_gone(budget("web"));
    tenant.patch(&web, json!({"spec": {"replicas": 2}})).ok();
    cluster.must_get(budget("web"));
    for _ in 0..5 {
        tenant.delete(&web).ok();
        let again = tenant.create(&deployment("web", 2)).ok();
        cluster.wait_for(budget("web"), "is the successor's", |found| {
            !is_pending(found) && annotation(found, "trellis.garden/parent-uid") == Some(uid(&again))
        });
    }
    tenant.delete(&web).ok();
    cluster.wait_until_gone(budget("web"));

    let theirs = tenant
        .create(&with(object(DISRUPTION_BUDGET, Some("shop"), "own"), json!({"spec": {"maxUnavailable": 5}})))
        .ok();
    let warned = tenant.create(&deployment("own", 2));
    assert!(
        warned.is_ok() && warned.warnings.concat().contains("was not made by Trellis"),
        "{:?}",
        warned.warnings
    );
    cluster.wait_for_event("CompanionsFailed", "PodDisruptionBudget shop/own was not made by Trellis");
    assert_eq!(cluster.must_get(budget("own")), theirs);

    tenant.create(&deployment("missed", 2)).ok();
    cluster.wait_for(budget("missed"), "is confirmed", |found| !is_pending(found));
    trellis.stop();
    tenant.delete(DEPLOYMENT.at("shop", "missed")).ok();
    tenant.create(&deployment("late", 2)).ok();
    trellis.restart();
    cluster.wait_for(budget("late"), "has caught up", |_| true);
    cluster.wait_for_event("Orphaned", "Deployment.apps/shop/missed is not stored");
}

fn any_field_counts_and_the_selectors_decide(cluster: &Cluster, tenant: &Client) {
    let mirrored =
        |namespace| with(config_map(namespace, "note"), json!({"metadata": {"labels": {"mirror": "yes"}}}));
    let (note, mirror) = (CONFIG_MAP.at("shop", "note"), SECRET.at("shop", "note"));
    for parent in [mirrored("default"), config_map("shop", "plain"), mirrored("shop")] {
        tenant.create(&parent).ok();
    }
    assert_eq!(cluster.companions(&[SECRET]).iter().map(path_of).collect::<Vec<_>>(), [&*mirror]);
    tenant
        .patch(&note, json!({"data": {"key": null}}))
        .refused(422, "definition \"mirror\" failed: object.stringData.key");
    tenant.patch(&note, json!({"data": {"key": "new"}})).ok();
    cluster.wait_for(&mirror, "follows", |found| found["data"]["key"] == "bmV3");
    cluster.patch(NAMESPACE.named("default"), json!({"metadata": {"labels": {"open": "yes"}}})).ok();
    cluster.wait_for(SECRET.at("default", "note"), "follows its namespace's label", |_| true);
    tenant.patch(&note, json!({"metadata": {"labels": null}})).ok();
    cluster.wait_until_gone(&mirror);
}

fn a_kind_with_only_rules_is_left_untouched(cluster: &Cluster, tenant: &Client, trellis: &Replica) {
    let policy = |namespace, rule| {
        with(
            object(NETWORK_POLICY, Some(namespace), "mine"),
            json!({"spec": {"podSelector": {}, "ingress": [rule]}}),
        )
    };
    let open = tenant.create(&policy("shop", json!({})));
    open.refused(422, "(rule \"stays-isolated\")");
    assert_eq!(open.causes(), [("spec.ingress", "FieldValueInvalid")]);
    let stored = tenant.create(&policy("shop", json!({"from": [{"podSelector": {}}]}))).ok();
    assert_eq!([&stored["metadata"]["finalizers"], &stored["metadata"]["annotations"]], [&Value::Null; 2]);
    tenant
        .patch(path_of(&stored), json!({"spec": {"ingress": [{}]}}))
        .refused(422, "(rule \"stays-isolated\")");
    tenant.clone().in_group("platform").patch(path_of(&stored), json!({"spec": {"ingress": [{}]}})).ok();
    tenant.create(&policy("kube-system", json!({}))).ok();
    cluster.create_ready(&kubexcloud_project("isolated"));
    let watches = trellis.metrics();
    assert!(
        watches.contains("deployments.apps/parents")
            && !watches.contains("networkpolicies.networking.k8s.io/parents")
    );
}
