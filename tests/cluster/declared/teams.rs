//! A custom kind with several homes.

use serde_json::{Value, json};

use super::{TEAMS, examples};
use crate::{
    harness::{fixtures::*, *},
    support::*,
};

const APP_PROJECT: Kind =
    Kind { api_version: "argoproj.io/v1alpha1", kind: "AppProject", plural: "appprojects" };

fn values(config: Value) -> Value {
    examples(&["teams/values.yaml", "recipes/namespace-baseline.yaml", "recipes/argocd-project.yaml"], config)
}

fn stages(stages: &[&str]) -> Value {
    json!({"spec": {"stages": stages}})
}

#[test]
fn a_team_has_its_homes_when_the_create_returns_and_loses_none_by_accident() {
    let cluster = Cluster::start();
    cluster.add_crd(&APP_PROJECT.stand_in());
    cluster.create(&namespace("argocd")).ok();
    let mut trellis = cluster.run_trellis(values(json!({})));
    // The CRD comes after Trellis.
    cluster.add_crd(&example("teams/crd.yaml"));
    cluster.wait_for(CLUSTER_ROLE.named("edit"), "is aggregated", |role| {
        role["rules"].to_string().contains("secrets")
    });
    let tenant = cluster.writer("tenant");
    the_promise_holds(&cluster, &tenant);
    homes_come_and_go(&cluster, &tenant);
    nobody_takes_a_namespace_that_is_not_theirs(&cluster, &tenant);
    a_refused_create_leaves_nothing(&cluster, &tenant);
    another_controller_keeps_its_status(&cluster);
    assert!(trellis.metric("trellis_admission_reviews_total", &[("kind", TEAMS)]) > 0.0);
    assert!(cluster.trellis(&["doctor"], "").ok().contains("may do what it needs to"));
    leaving_the_selector_or_the_configuration_leaves_no_finalizer(&cluster, &mut trellis);
}

fn the_promise_holds(cluster: &Cluster, tenant: &Client) {
    let invalid = tenant.create(&team("web", &["dev", "kube"]));
    invalid.refused(422, "(rule \"known-stages\")");
    assert_eq!(invalid.causes(), [("spec.stages", "FieldValueInvalid")]);
    let web = example("teams/web.yaml");
    let preview = tenant.dry_run().create(&web).warnings.join("\n");
    assert!(
        preview.contains("would create Namespace web-test")
            && preview.contains("would create LimitRange web-test/baseline"),
        "{preview}"
    );
    assert_eq!(cluster.get(NAMESPACE.named("web-dev")), None);

    let stored = tenant.create(&web).ok();
    assert_eq!(
        (&stored["spec"]["stages"], &stored["metadata"]["finalizers"]),
        (&json!(["dev", "test", "prod"]), &json!([FINALIZER]))
    );
    assert_eq!(annotation(&stored, "trellis.garden/created-by"), None, "no expression reads it");
    for home in ["web-dev", "web-test", "web-prod"] {
        assert!(cluster.has_access("web-lead", home));
        assert_eq!(label(&cluster.must_get(NAMESPACE.named(home)), "acme.example/team"), Some("web"));
        assert_eq!(cluster.must_get(RESOURCE_QUOTA.at(home, "baseline"))["status"]["hard"]["pods"], "50");
        cluster.must_get(NETWORK_POLICY.at(home, "default-deny"));
    }
    assert_eq!(
        cluster.must_get(APP_PROJECT.at("argocd", "team-web"))["spec"]["destinations"][2]["namespace"],
        "web-prod"
    );
    cluster.wait_until_ready(&web);
    tenant
        .delete(ROLE_BINDING.at("web-dev", "lead"))
        .refused(403, "Trellis keeps this object for Team.acme.example/web");
    tenant.create(&web).refused(409, "teams.acme.example \"web\" already exists");
}

fn homes_come_and_go(cluster: &Cluster, tenant: &Client) {
    let (shop, path) = (cluster.create_ready(&team("shop", &["dev", "test"])), TEAM.named("shop"));
    let test = cluster.must_get(NAMESPACE.named("shop-test"));
    tenant.patch(&path, stages(&["dev", "prod"])).ok();
    assert!(cluster.has_access("shop-lead", "shop-prod"));
    cluster.must_get(LIMIT_RANGE.at("shop-prod", "baseline"));
    cluster.wait_for(path_of(&test), "is kept", |home| label(home, "trellis.garden/kept").is_some());
    assert_eq!(cluster.get(ROLE_BINDING.at("shop-test", "lead")), None);

    tenant.patch(&path, stages(&["dev", "test"])).ok();
    cluster.wait_for(ROLE_BINDING.at("shop-test", "lead"), "is back", |_| true);
    cluster.assert_alive(&test);
    let prod = cluster.wait_for(NAMESPACE.named("shop-prod"), "is kept", |home| {
        label(home, "trellis.garden/kept").is_some()
    });
    cluster.wait_until_ready(&shop);
    tenant.delete(&path).ok();
    cluster.wait_until_gone(&path);
    assert_eq!(
        [NAMESPACE.named("shop-dev"), APP_PROJECT.at("argocd", "team-shop")].map(|path| cluster.get(path)),
        [None, None]
    );
    cluster.assert_alive(&prod);
    tenant
        .create(&team("shop", &["prod"]))
        .refused(409, "Namespace shop-prod was kept from an earlier parent");
    cluster.create_ready(&team("shop", &["prod"]));
    cluster.assert_alive(&prod);
}

fn nobody_takes_a_namespace_that_is_not_theirs(cluster: &Cluster, tenant: &Client) {
    let theirs = cluster.create(&namespace("old-prod")).ok();
    tenant
        .create(&team("old", &["dev", "prod"]))
        .refused(409, "Namespace old-prod exists, and nothing shows");
    assert_eq!(cluster.get(NAMESPACE.named("old-dev")), None);
    tenant.create(&team("kube", &["dev"])).refused(409, "Namespace kube-dev belongs to the cluster");
    let old = cluster.create_ready(&team("old", &["dev"]));
    tenant.patch(path_of(&old), stages(&["dev", "prod"])).refused(409, "Namespace old-prod exists");
    // Neither giving up a grant nor a pause lets it through.
    tenant.patch(path_of(&old), stages(&["prod"])).refused(409, "Namespace old-prod exists");
    let paused = with(stages(&["prod"]), annotated("trellis.garden/paused", "true"));
    cluster.patch(path_of(&old), paused).refused(409, "Namespace old-prod exists");
    // Nor does it gain anything if it is stored without admission.
    cluster.as_user(TRELLIS_USER).patch(path_of(&old), stages(&["prod"])).ok();
    cluster.wait_until_unready(&old, "Failed", "Namespace old-prod exists");
    assert_eq!(cluster.get(ROLE_BINDING.at("old-prod", "lead")), None);

    cluster.patch(path_of(&theirs), annotated("trellis.garden/adopt-by", "old")).ok();
    cluster.wait_until_unready(
        &old,
        "Failed",
        &format!("is \"old\". For this parent it would have to be {TEAMS}/old"),
    );
    cluster.patch(path_of(&theirs), annotated("trellis.garden/adopt-by", format!("{TEAMS}/old"))).ok();
    cluster.wait_until_ready(&old);
    cluster.delete(path_of(&old)).ok();
    cluster.wait_until_gone(path_of(&old));
    cluster.assert_alive(&theirs);
}

fn a_refused_create_leaves_nothing(cluster: &Cluster, tenant: &Client) {
    cluster.refuse_labelled(TEAM);
    tenant.create(&doomed(team("lost", &["dev", "prod"]))).refused(500, "refuser");
    cluster.wait_for_event("Swept", "Namespace lost-prod");
    for path in
        [NAMESPACE.named("lost-dev"), NAMESPACE.named("lost-prod"), APP_PROJECT.at("argocd", "team-lost")]
    {
        cluster.wait_until_gone(path);
    }
}

fn another_controller_keeps_its_status(cluster: &Cluster) {
    let (team, status) = (cluster.create_ready(&team("ops", &[])), format!("{}/status", TEAM.named("ops")));
    let theirs = json!({"status": {"conditions": [{"type": "Billed", "status": "True"}]}});
    cluster.patch(&status, theirs.clone()).ok();
    assert_eq!(condition(&cluster.wait_until_ready(&team), "Billed")["status"], "True");
    // One that wipes the condition every time has its way in the end.
    cluster.patch(&status, theirs.clone()).ok();
    cluster.wait_until_ready(&team);
    cluster.patch(&status, theirs.clone()).ok();
    cluster.delete(APP_PROJECT.at("argocd", "team-ops")).ok();
    cluster.wait_for_event("Repaired", "AppProject argocd/team-ops");
    assert_eq!(cluster.must_get(path_of(&team))["status"], theirs["status"]);
}

fn leaving_the_selector_or_the_configuration_leaves_no_finalizer(cluster: &Cluster, trellis: &mut Replica) {
    let is_free = |team: &Value| team["metadata"]["finalizers"].is_null();
    let managed = |value: Value| json!({"metadata": {"labels": {"managed": value}}});
    let homes = ["web-prod", "shop-prod"].map(|name| cluster.must_get(NAMESPACE.named(name)));
    for name in ["web", "ops"] {
        cluster.patch(TEAM.named(name), managed("yes".into())).ok();
    }
    cluster.install(values(json!({"parents": {TEAMS: {"selector": {"matchLabels": {"managed": "yes"}}}}})));
    trellis.restart();
    cluster.wait_for(TEAM.named("shop"), "has lost the finalizer", is_free);
    cluster.patch(TEAM.named("web"), managed(Value::Null)).ok();
    let left = cluster.wait_for(TEAM.named("web"), "has lost the finalizer", is_free);
    assert_eq!(*condition(&left, "CompanionsReady"), Value::Null);
    assert_eq!(
        [ROLE_BINDING.at("web-prod", "lead"), APP_PROJECT.at("argocd", "team-web")]
            .map(|path| cluster.get(path)),
        [None, None]
    );

    let forgetful = cluster.file("values.json", "{}");
    cluster
        .trellis(&["diff", "-f", forgetful.to_str().unwrap()], "")
        .failed("abandon AppProject argocd/team-ops");
    cluster.install(brisk(json!({})));
    trellis.restart();
    cluster.wait_for(TEAM.named("ops"), "has lost the finalizer", is_free);
    let status = cluster.trellis(&["status", "team/ops"], "").ok();
    assert!(status.contains("/ops  unmanaged") && status.contains("abandoned"), "{status}");
    homes.iter().for_each(|home| drop(cluster.assert_alive(home)));
    cluster.install(brisk(json!({})));
    assert!(
        !cluster
            .as_user(TRELLIS_USER)
            .may(json!({"group": "acme.example", "resource": "teams", "verb": "list"}))
    );
}
