//! The recipes for Projects, installed together.

use std::fs;

use serde_json::{Value, json};

use super::{is_confirmed, labelled, wait_until_ready};
use crate::harness::{fixtures::*, *};

const CREATED_BY: &str = "trellis.garden/created-by";

/// Merged as Helm merges several values files.
fn recipes() -> Value {
    let names = [
        "creator-as-admin",
        "default-deny-egress",
        "members",
        "pod-security",
        "quota-by-tier",
        "self-service",
    ];
    let recipes = names.into_iter().map(|name| example(&format!("recipes/{name}.yaml")));
    recipes
        .inspect(|recipe| assert_eq!(recipe["guards"], json!({"pauseAndKeep": true})))
        .reduce(with)
        .unwrap()
}

fn may_create_projects(cluster: &Cluster, user: &str) -> Client {
    let rule = json!({"apiGroups": ["cloud.kubexcloud.com"], "resources": ["projects"], "verbs": ["create"]});
    cluster.grant(user, None, json!([rule]));
    cluster.as_user(user)
}

#[test]
fn the_recipes_do_what_they_say() {
    let cluster = Cluster::start();
    let trellis = cluster.run_trellis(recipes());
    quota_and_limits_follow_the_tier(&cluster);
    pod_security_and_the_egress_policy_are_there_at_once(&cluster);
    members_come_and_go(&cluster);
    the_creator_is_recorded_and_fixed(&cluster);
    a_lead_edits_only_their_own_project_and_cannot_raise_its_tier(&cluster);
    // What the API server fills in or respells is no drift.
    assert_eq!(trellis.metric("trellis_repairs_total", &[]), 0.0, "{}", trellis.metrics());
}

fn quota_and_limits_follow_the_tier(cluster: &Cluster) {
    let refusal = cluster.create(&labelled("odd", json!({"tier": "huge"})));
    refusal.refused(422, "must be small or large (rule \"known-tier\")");
    assert_eq!(refusal.causes(), [("metadata.labels[tier]", "FieldValueInvalid")]);

    assert_eq!(cluster.create(&kubexcloud_project("tier")).ok()["metadata"]["labels"]["tier"], "small");
    let (quota, limits) =
        (RESOURCE_QUOTA.at("kxc-proj-tier", "quota"), LIMIT_RANGE.at("kxc-proj-tier", "limits"));
    let small = cluster.must_get(&quota);
    assert_eq!(small["spec"]["hard"], json!({"pods": "20", "requests.cpu": "4", "requests.memory": "16Gi"}));
    assert_eq!(cluster.must_get(&limits)["spec"]["limits"][0]["default"]["memory"], "512Mi");
    wait_until_ready(cluster, "tier");

    cluster.patch(KUBEXCLOUD_PROJECT.named("tier"), json!({"metadata": {"labels": {"tier": "large"}}})).ok();
    let large = cluster.wait_for(&quota, "has grown", |quota| quota["spec"]["hard"]["pods"] == "200");
    assert_eq!(large["metadata"]["uid"], small["metadata"]["uid"]);
    cluster
        .wait_for(&limits, "has grown", |limits| limits["spec"]["limits"][0]["default"]["memory"] == "2Gi");
}

fn pod_security_and_the_egress_policy_are_there_at_once(cluster: &Cluster) {
    cluster.create(&labelled("safe", json!({"cost-centre": "4711"}))).ok();
    let labels = &cluster.must_get(NAMESPACE.named("kxc-proj-safe"))["metadata"]["labels"];
    assert_eq!([&labels["pod-security.kubernetes.io/enforce"], &labels["cost-centre"]], ["baseline", "4711"]);
    let policy = cluster.must_get(NETWORK_POLICY.at("kxc-proj-safe", "default-deny-egress"));
    assert_eq!(policy["spec"]["policyTypes"], json!(["Egress"]));
    assert_eq!(policy["spec"]["egress"][1]["ports"][0], json!({"protocol": "UDP", "port": 53}));

    let spec = json!({"hostNetwork": true, "containers": [{"name": "main", "image": "example.com/main"}]});
    let pod = with(object(POD, Some("kxc-proj-safe"), "host"), json!({"spec": spec}));
    // The namespace's default account follows a moment later.
    eventually("Pod Security refuses the pod", || {
        let answer = cluster.dry_run().create(&pod);
        answer.message().contains("violates PodSecurity \"baseline").then_some(()).ok_or(answer)
    });

    cluster
        .patch(KUBEXCLOUD_PROJECT.named("safe"), json!({"metadata": {"labels": {"cost-centre": null}}}))
        .ok();
    cluster.wait_for(NAMESPACE.named("kxc-proj-safe"), "has lost the label", |home| {
        home["metadata"]["labels"]["cost-centre"].is_null()
    });
}

fn members_come_and_go(cluster: &Cluster) {
    const OIDC: &str = "https://issuer.example.com/#team-lead";
    let user = |name, role| json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": name, "role": role});
    let robot = json!({"kind": "ServiceAccount", "namespace": "default", "name": "robot", "role": "viewer", "roles": ["admin"]});
    let members = |members: Value| json!({"spec": {"members": members}});
    let expect = |expected: &[(&str, &str)]| {
        eventually("the bindings are the members'", || {
            let bindings = cluster.list(ROLE_BINDING.within("garden-team"));
            let pair = |binding: &Value| json!([binding["subjects"][0]["name"], binding["roleRef"]["name"]]);
            let found: Vec<_> = bindings.iter().map(pair).collect();
            let same =
                found.len() == expected.len() && expected.iter().all(|pair| found.contains(&json!(pair)));
            same.then_some(()).ok_or(json!(found))
        });
    };
    let first = json!([user(OIDC, "admin"), user("reader", "viewer"), user("clerk", "uam"), robot]);
    cluster.create(&with(gardener_project("team"), members(first))).ok();
    // The creator is the owner, and so a member.
    expect(&[("admin", "admin"), (OIDC, "admin"), ("reader", "view"), ("robot", "admin")]);
    cluster.patch(GARDENER_PROJECT.named("team"), members(json!([user(OIDC, "viewer")]))).ok();
    expect(&[("admin", "admin"), (OIDC, "view")]);
}

fn the_creator_is_recorded_and_fixed(cluster: &Cluster) {
    let claim = json!({"metadata": {"annotations": {CREATED_BY: "team-lead"}}});
    let admin_of =
        |home| cluster.must_get(ROLE_BINDING.at(home, "creator-admin"))["subjects"][0]["name"].clone();
    let created = may_create_projects(cluster, "tenant")
        .create(&with(kubexcloud_project("claimed"), claim.clone()))
        .ok();
    assert_eq!(created["metadata"]["annotations"][CREATED_BY], "tenant");
    assert_eq!(admin_of("kxc-proj-claimed"), "tenant");

    let rule = json!({"apiGroups": ["cloud.kubexcloud.com"], "resources": ["projects"], "verbs": ["patch"]});
    cluster.grant("tenant", None, json!([rule]));
    for change in [claim.clone(), json!({"metadata": {"annotations": null}})] {
        let answer = cluster.as_user("tenant").patch(KUBEXCLOUD_PROJECT.named("claimed"), change);
        assert!(answer.is_ok() || answer.message().contains(CREATED_BY), "{answer}");
        assert_eq!(
            cluster.must_get(KUBEXCLOUD_PROJECT.named("claimed"))["metadata"]["annotations"][CREATED_BY],
            "tenant"
        );
    }

    // The administrator is trusted, as a backup tool is.
    cluster.create(&with(kubexcloud_project("restored"), claim)).ok();
    assert_eq!(admin_of("kxc-proj-restored"), "team-lead");
}

fn a_lead_edits_only_their_own_project_and_cannot_raise_its_tier(cluster: &Cluster) {
    let (lead, own) = (may_create_projects(cluster, "lead"), KUBEXCLOUD_PROJECT.named("own"));
    let (note, tier) =
        (json!({"metadata": {"labels": {"note": "x"}}}), json!({"metadata": {"labels": {"tier": "large"}}}));
    lead.create(&labelled("own", json!({"tier": "large"}))).refused(422, "(rule \"platform-sets-tier\")");
    lead.create(&kubexcloud_project("own")).ok();
    eventually("the lead may edit it", || lead.patch(&own, note.clone()).result());
    lead.patch(KUBEXCLOUD_PROJECT.named("tier"), note.clone()).refused(403, "cannot patch");
    let raised = lead.patch(&own, tier.clone());
    raised.refused(422, "(rule \"platform-sets-tier\")");
    assert_eq!(raised.causes(), [("metadata.labels[tier]", "FieldValueInvalid")]);
    lead.clone().in_group("platform").patch(&own, tier).ok();
    lead.patch(&own, json!({"metadata": {"labels": {"note": "y"}}})).ok();

    cluster.patch(&own, json!({"metadata": {"annotations": {CREATED_BY: "successor"}}})).ok();
    eventually("it is the successor's", || cluster.as_user("successor").patch(&own, note.clone()).result());
    lead.patch(&own, note).refused(403, "cannot patch");
}

fn the_chart_grants_only_what_the_definitions_need(cluster: &Cluster) {
    let trellis = cluster.as_user(TRELLIS_USER);
    let rbac = |verb, resource, name| {
        trellis.may(
            json!({"group": "rbac.authorization.k8s.io", "verb": verb, "resource": resource, "name": name}),
        )
    };
    assert!(rbac("bind", "clusterroles", "admin") && !rbac("bind", "clusterroles", "view"));
    assert!(!rbac("bind", "clusterroles", "cluster-admin") && !rbac("bind", "roles", "admin"));
    assert!(!rbac("escalate", "roles", "") && !rbac("create", "clusterrolebindings", ""));
}

#[test]
fn the_creator_can_install_a_chart_at_once_only_with_before_storage() {
    let cluster = Cluster::start();
    let mut values =
        documents(&fs::read_to_string(checkout("examples/recipes/creator-as-admin.yaml")).unwrap()).remove(0);
    let mut trellis = cluster.run_trellis(values.clone());
    let tenant = may_create_projects(&cluster, "tenant");
    the_chart_grants_only_what_the_definitions_need(&cluster);
    cluster.wait_for(CLUSTER_ROLE.named("admin"), "is aggregated", |role| {
        role["rules"].to_string().contains("secrets")
    });
    let chart = tempfile::tempdir().unwrap();
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
    fs::write(chart.path().join("templates/app.yaml"), object(CONFIG_MAP, None, "app").to_string()).unwrap();
    for round in 0..100 {
        tenant.create(&kubexcloud_project(&format!("q{round}"))).ok();
        tenant.request("GET", &SECRET.within(&format!("kxc-proj-q{round}")), None).ok();
    }
    for round in 0..5 {
        let (name, home) = (format!("p{round}"), format!("kxc-proj-p{round}"));
        tenant.create(&kubexcloud_project(&name)).ok();
        cluster
            .helm(
                &["install", "app", chart.path().to_str().unwrap(), "-n", &home, "--kube-as-user=tenant"],
                "",
            )
            .ok();
        cluster.must_get(CONFIG_MAP.at(&home, "app"));
    }

    values["config"]["companions"]["creator-admin"]["beforeStorage"] = false.into();
    cluster.install(values);
    trellis.restart();
    cluster.refuse_labelled(KUBEXCLOUD_PROJECT);
    tenant.create(&labelled("refused", json!({"refuse": "yes"}))).refused(500, "refuser.example.com");
    // Trellis has admitted it, though perhaps only after the API server gave up.
    cluster.wait_for(NAMESPACE.named("kxc-proj-refused"), "is pending", |home| !is_confirmed(home));
    tenant.create(&kubexcloud_project("stored")).ok();
    cluster.wait_for(ROLE_BINDING.at("kxc-proj-stored", "creator-admin"), "follows", is_confirmed);
    assert_eq!(cluster.list(ROLE_BINDING.within("kxc-proj-refused")), [] as [Value; 0]);
    assert!(
        !tenant.may(json!({"namespace": "kxc-proj-refused", "resource": "configmaps", "verb": "create"}))
    );
}
