//! Parents that live in someone's namespace, and kinds that have only rules.

use serde_json::{Value, json};

use super::{TEAMS, examples};
use crate::{
    harness::{fixtures::*, *},
    support::*,
};

const RECIPES: [&str; 2] = ["recipes/disruption-budget.yaml", "recipes/keep-isolation.yaml"];

/// Both are namespaced.
const SITE: Kind = Kind { api_version: "acme.example/v1", kind: "Site", plural: "sites" };
const POND: Kind = Kind { api_version: "acme.example/v1", kind: "Pond", plural: "ponds" };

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
    let unowned = |parent| json!({"parent": parent, "expression": "!has(object.metadata.ownerReferences)", "field": "metadata", "message": "has an owner"});
    json!({
        "parents": {
            "ConfigMap": {"selector": {"matchLabels": {"mirror": "yes"}}, "namespaceSelector": {"matchLabels": {"open": "yes"}}},
            TEAMS: {"clusterScoped": true, "resource": "teamsters", "homes": "[object.metadata.name]"},
            "Site.acme.example": {},
            "Pond.acme.example": {"clusterScoped": true, "homes": "[object.metadata.name]"},
        },
        "companions": {
            "mirror": {"parent": "ConfigMap", "object": mirror},
            "account": {"parent": "Site.acme.example", "object": object(SERVICE_ACCOUNT, None, "${object.metadata.name}")},
        },
        "rules": {"free": unowned("Project.cloud.kubexcloud.com"), "unowned": unowned("Site.acme.example")},
    })
}

#[test]
fn a_kind_of_kubernetes_gets_companions_but_no_finalizer_or_condition() {
    let cluster = Cluster::start();
    [example("teams/crd.yaml"), SITE.stand_in(), POND.stand_in()].iter().for_each(|crd| cluster.add_crd(crd));
    let shop =
        cluster.create(&with(namespace("shop"), json!({"metadata": {"labels": {"open": "yes"}}}))).ok();
    let mut trellis = cluster.run_trellis(examples(&RECIPES, config()));
    let tenant = cluster.writer("tenant");
    a_budget_follows_its_deployment(&cluster, &tenant, &mut trellis);
    any_field_counts_and_the_selectors_decide(&cluster, &tenant);
    a_kind_with_only_rules_is_left_untouched(&cluster, &tenant, &trellis);
    a_namespaced_custom_kind_never_takes_its_namespace_along(&cluster, &tenant);
    cluster.assert_alive(&shop);
    let doctor = cluster.trellis(&["doctor"], "");
    for fix in [
        "the plural of Team.acme.example is not teamsters: set `resource: teams`",
        "Pond.acme.example is namespaced: set `clusterScoped: false`",
    ] {
        doctor.failed(fix);
        assert!(trellis.logs().contains(fix));
    }
    tenant.create(&object(POND, Some("shop"), "lily")).refused(403, "wrong scope for Pond.acme.example");

    let held = cluster.create_ready(&object(SITE, Some("shop"), "held"));
    cluster.trellis(&["cleanup"], "").ok();
    assert_eq!(cluster.must_get(path_of(&held))["metadata"]["finalizers"], Value::Null);
}

fn a_namespaced_custom_kind_never_takes_its_namespace_along(cluster: &Cluster, tenant: &Client) {
    let (site, account) =
        (tenant.create(&object(SITE, Some("shop"), "blog")).ok(), SERVICE_ACCOUNT.at("shop", "blog"));
    cluster.must_get(&account);
    assert_eq!(
        cluster.wait_until_ready(&site)["metadata"]["finalizers"],
        json!(["trellis.garden/companions"])
    );
    cluster.delete(&account).ok();
    cluster.wait_for(&account, "is repaired", |_| true);

    let shop = cluster.must_get(NAMESPACE.named("shop"));
    let owners = json!([{"apiVersion": "v1", "kind": "Namespace", "name": "shop", "uid": uid(&shop)}]);
    for (parent, rule) in [(path_of(&site), "unowned"), (KUBEXCLOUD_PROJECT.named("isolated"), "free")] {
        let owned = cluster.patch(parent, json!({"metadata": {"ownerReferences": owners}}));
        owned.refused(422, &format!("metadata: has an owner (rule {rule:?})"));
    }
    tenant.delete(path_of(&site)).ok();
    cluster.wait_until_gone(path_of(&site));
    assert_eq!(cluster.get(&account), None);

    cluster.create(&namespace("brief")).ok();
    cluster.create_ready(&object(SITE, Some("brief"), "blog"));
    cluster.delete(NAMESPACE.named("brief")).ok();
    cluster.wait_until_gone(NAMESPACE.named("brief"));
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
