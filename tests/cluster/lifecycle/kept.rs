//! Namespaces that outlive their parent, and how a parent gets one.

use serde_json::{Value, json};

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

fn delete_keeping(cluster: &Cluster, parent: &Value) {
    cluster.delete(format!("{}?propagationPolicy=Orphan", path_of(parent))).ok();
    cluster.wait_until_gone(path_of(parent));
}

/// Runs the command that a refusal prints.
fn follow_advice(cluster: &Cluster, refusal: &Answer) {
    refusal.refused(409, "trellis.garden/adopt-by=");
    let command = refusal.message().split('`').nth(1).unwrap();
    cluster.kubectl(&command.strip_prefix("kubectl ").unwrap().split(' ').collect::<Vec<_>>(), "").ok();
}

#[track_caller]
fn assert_isolated_and_guarded(tenant: &Client, home: &str) {
    let policy = NETWORK_POLICY.at(home, POLICY);
    assert_eq!(tenant.must_get(&policy)["spec"]["ingress"][0]["from"][0], json!({"podSelector": {}}));
    tenant.patch(&policy, json!({"spec": {"ingress": [{}]}})).refused(403, "'trellis-companions'");
    for path in [policy, NAMESPACE.named(home)] {
        tenant.delete(path).refused(403, "'trellis-companions'");
    }
}

#[test]
fn a_trusted_user_gets_a_kept_home_back_and_gives_any_other() {
    let cluster = Cluster::start();
    let trellis = cluster.run_trellis(brisk(json!({})));
    let tenant = cluster.writer("tenant");
    let parents = [(kubexcloud_project("shop"), "kxc-proj-shop"), (gardener_project("dev"), "garden-dev")];
    let homes = parents.each_ref().map(|(parent, home)| {
        delete_keeping(&cluster, &cluster.create_ready(parent));
        // It is its users' now.
        tenant.patch(NETWORK_POLICY.at(home, POLICY), json!({"spec": {"ingress": [{}]}})).ok();
        cluster.must_get(NAMESPACE.named(home))
    });
    trellis.wait_for_gauge("trellis_kept_namespaces", 2);
    let status = cluster.trellis(&["status"], "").ok();
    assert!(status.contains("Namespace garden-dev  kept, from Project.core.gardener.cloud/dev"), "{status}");
    for ((parent, name), home) in parents.iter().zip(&homes) {
        tenant.create(parent).refused(409, "was kept from an earlier parent");
        cluster.create_ready(parent);
        assert_eq!(annotation(&cluster.assert_alive(home), KEEP), Some("true"));
        assert_isolated_and_guarded(&tenant, name);
    }
    trellis.wait_for_gauge("trellis_kept_namespaces", 0);

    let other = cluster.create(&namespace("kxc-proj-other")).ok();
    let refusal = tenant.create(&kubexcloud_project("other"));
    let given = annotated("trellis.garden/adopt-by", "Project.cloud.kubexcloud.com/other");
    tenant.patch(path_of(&other), given).refused(403, "is a mark of Trellis");
    follow_advice(&cluster, &refusal);
    cluster.wait_until_ready(&tenant.create(&kubexcloud_project("other")).ok());
    assert_isolated_and_guarded(&tenant, "kxc-proj-other");
    cluster.delete(KUBEXCLOUD_PROJECT.named("other")).ok();
    cluster.wait_until_gone(KUBEXCLOUD_PROJECT.named("other"));
    cluster.assert_alive(&other);
    tenant.create(&kubexcloud_project("other")).refused(409, "was kept");

    // Adopting a Gardener namespace cuts no traffic, and nor does its return.
    cluster.create(&namespace("garden-old")).ok();
    follow_advice(&cluster, &cluster.create(&gardener_project("old")));
    delete_keeping(&cluster, &cluster.create_ready(&gardener_project("old")));
    let heir = with(gardener_project("heir"), json!({"spec": {"namespace": "garden-old"}}));
    cluster.create(&heir).refused(409, "was kept when Project.core.gardener.cloud/old was deleted");
    cluster.create_ready(&gardener_project("old"));
    assert_eq!(cluster.get(NETWORK_POLICY.at("garden-old", POLICY)), None);

    let garden = with(gardener_project("mine"), json!({"spec": {"namespace": "garden"}}));
    tenant.create(&garden).refused(403, "Namespace garden is Gardener's own");
    assert_eq!(cluster.get(NAMESPACE.named("garden")), None);
    cluster.create_ready(&garden);
}

#[test]
fn no_home_is_lost_with_a_projects_namespace_or_by_the_order_of_a_restore() {
    let cluster = Cluster::start();
    let mut trellis = cluster.run_trellis(brisk(json!({})));
    let project = cluster.create_ready(&gardener_project("dev"));
    let web = cluster.create_ready(&shoot("dev", "web"));
    let [garden, plane] =
        ["garden-dev", "shoot--dev--web"].map(|name| cluster.must_get(NAMESPACE.named(name)));
    cluster.delete(path_of(&garden)).ok();
    cluster.wait_until_gone(path_of(&web));
    assert_eq!(label(&cluster.assert_alive(&plane), "trellis.garden/kept"), Some("true"));
    cluster.wait_for(path_of(&garden), "is made anew", |found| uid(found) != uid(&garden));
    cluster.wait_until_ready(&project);
    assert_eq!(
        cluster.create_ready(&shoot("dev", "web"))["status"]["clusterIdentity"],
        web["status"]["clusterIdentity"]
    );

    let (shop, home) = (cluster.create_ready(&kubexcloud_project("shop")), NAMESPACE.named("kxc-proj-shop"));
    let records = |found: &Value| annotation(found, "trellis.garden/kept-home").is_some();
    cluster.patch(&home, annotated(KEEP, "true")).ok();
    let backup = cluster.wait_for(path_of(&shop), "records its home's keep mark", records);
    cluster.drop_unreleased(&mut trellis, &shop);
    cluster.delete(&home).ok();
    cluster.wait_until_gone(&home);
    cluster.create(&restorable(&backup)).ok();
    let restored =
        cluster.wait_for(&home, "is to be kept again", |found| annotation(found, KEEP) == Some("true"));
    cluster.wait_for(path_of(&shop), "records the new home", |found| {
        annotation(found, "trellis.garden/kept-home") == Some(uid(&restored))
    });

    // Taking the mark off the home is still all that it takes.
    cluster.patch(&home, annotated(KEEP, Value::Null)).ok();
    cluster.delete(path_of(&shop)).ok();
    cluster.wait_until_gone(&home);
}
