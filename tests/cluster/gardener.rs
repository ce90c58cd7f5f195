//! What Gardener's admission plugins do, and living in a garden.

use serde_json::{Value, json};

use crate::{
    harness::{fixtures::*, *},
    support::*,
};

fn profile(versions: Value) -> Value {
    let spec = json!({
        "type": "local", "regions": [{"name": "local"}], "kubernetes": {"versions": versions},
        "machineTypes": [{"name": "local", "cpu": "2", "memory": "8Gi"}],
        "machineImages": [{"name": "local", "versions": [{"version": "1.0.0"}, {"version": "1.1.0"}]}],
    });
    with(object(CLOUD_PROFILE, None, "local"), json!({"spec": spec}))
}

fn asking(name: &str, version: Value, machine_type: &str) -> Value {
    let pool = json!({"name": "main", "machine": {"type": machine_type}, "minimum": 1, "maximum": 2});
    with(
        shoot("dev", name),
        json!({"spec": {"kubernetes": {"version": version}, "provider": {"workers": [pool]}}}),
    )
}

fn relabel(client: &Client, parent: &Value) {
    let before = client.must_get(path_of(parent));
    let after =
        client.patch(path_of(parent), json!({"metadata": {"labels": {"touched": uid(&before)}}})).ok();
    assert_eq!(after["spec"], before["spec"]);
}

#[test]
fn profiles_complete_and_refuse_owners_manage_members_and_no_default_traps() {
    let cluster = Cluster::start();
    let mut trellis = cluster.run_trellis(json!({}));
    cluster.create(&gardener_project("dev")).ok();
    profiles(&cluster);
    members(&cluster);

    // With the kind switched off, these are stored without any default.
    cluster.install(json!({"config": {"shoots": {"enabled": false}}}));
    let held = with(shoot("dev", "going"), json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    let stored = [shoot("dev", "bare"), held].map(|one| cluster.create(&one).ok());
    cluster.delete(path_of(&stored[1])).ok();
    let field = "spec.provider.workers[*].kubernetes.kubelet.maxPods";
    cluster.install(json!({"config": {"defaults": [{"parent": "Shoot.core.gardener.cloud", "field": field, "value": 300}]}}));
    trellis.restart();
    for parent in stored {
        let spec = &cluster.patch(path_of(&parent), json!({"metadata": {"labels": {"a": "b"}}})).ok()["spec"];
        let kubelet = &spec["kubernetes"]["kubelet"];
        assert!(
            kubelet["kubeReserved"].is_null() && spec["provider"]["workers"][0]["kubernetes"].is_null(),
            "{spec}"
        );
    }
    relabel(&cluster, &shoot("dev", "web"));
    let new = cluster.create(&asking("new", json!("1.33"), "local")).ok();
    assert_eq!(new["spec"]["provider"]["workers"][0]["kubernetes"]["kubelet"]["maxPods"], 300);
}

fn profiles(cluster: &Cluster) {
    let early = cluster.create(&asking("early", json!("1.33"), "any")).ok();
    assert_eq!(early["spec"]["kubernetes"]["version"], "1.33", "there is no profile yet");

    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(240);
    let versions = json!([
        {"version": "1.33.9", "classification": "preview"}, {"version": "1.33.5"},
        {"version": "1.32.1", "expirationDate": format!("{soon:.0}")},
        {"version": "1.31.1", "expirationDate": "2020-01-01T00:00:00Z"},
    ]);
    cluster.create(&profile(versions)).ok();
    let web = cluster.create(&asking("web", json!("1.33"), "local")).ok();
    let machine =
        json!({"type": "local", "architecture": "amd64", "image": {"name": "local", "version": "1.1.0"}});
    assert_eq!(
        (&web["spec"]["kubernetes"]["version"], &web["spec"]["provider"]["workers"][0]["machine"]),
        (&json!("1.33.5"), &machine)
    );
    let ending = cluster.dry_run().create(&asking("ending", json!("1.32"), "local"));
    assert!(ending.warnings.iter().any(|warning| warning.contains("\"1.32.1\" expires on")), "{ending:?}");
    let elsewhere =
        with(asking("no", json!("1.33"), "local"), json!({"spec": {"cloudProfile": {"name": "other"}}}));
    for (wrong, field, text) in [
        (asking("no", json!("1.31.1"), "local"), "spec.kubernetes.version", "offers 1.33.9, 1.33.5, 1.32.1"),
        (asking("no", json!("1.33"), "huge"), "spec.provider.workers[0].machine.type", "offers local"),
        (elsewhere, "spec.cloudProfile.name", "does not exist"),
    ] {
        let answer = cluster.create(&wrong);
        answer.refused(422, text);
        assert_eq!(answer.causes().iter().map(|cause| cause.0).collect::<Vec<_>>(), [field]);
    }

    let spec = json!({"parent": {"kind": "CloudProfile", "name": "local"}, "machineTypes": [{"name": "huge", "cpu": "64", "memory": "1Ti"}]});
    cluster.create(&with(object(NAMESPACED_PROFILE, Some("garden-dev"), "more"), json!({"spec": spec}))).ok();
    let reference = json!({"spec": {"cloudProfile": {"kind": "NamespacedCloudProfile", "name": "more"}}});
    let large = cluster.create(&with(asking("large", json!("1.33"), "huge"), reference)).ok();
    assert_eq!(large["spec"]["kubernetes"]["version"], "1.33.5");

    cluster.apply(&profile(json!([{"version": "1.33.7"}, {"version": "1.34.0"}]))).ok();
    eventually("the change has arrived", || {
        cluster.dry_run().create(&asking("probe", json!("1.33"), "local")).body["spec"]["kubernetes"]["version"]
            == "1.33.7"
    });
    relabel(cluster, &early);
    relabel(cluster, &web);
    let omitted = cluster
        .patch(path_of(&web), json!({"spec": {"purpose": "testing", "kubernetes": {"version": null}}}));
    assert_eq!(omitted.ok()["spec"]["kubernetes"]["version"], "1.33.5");
}

fn members(cluster: &Cluster) {
    let user = |name: &str| json!({"kind": "User", "name": name, "role": "admin"});
    let spec = json!({"owner": {"kind": "User", "name": "lead"}, "members": [user("deputy")]});
    let team = cluster.create(&with(gardener_project("team"), json!({"spec": spec}))).ok();
    let lead = &team["spec"]["members"][1];
    assert_eq!(
        (&lead["name"], &lead["role"], &lead["roles"]),
        (&json!("lead"), &json!("admin"), &json!(["owner"]))
    );

    let rule = |verb: &str| json!([{"apiGroups": ["core.gardener.cloud"], "resources": ["projects"], "verbs": [verb]}]);
    ["lead", "deputy"].iter().for_each(|name| cluster.grant(name, None, rule("patch")));
    let add = |member: Value| json!([{"op": "add", "path": "/spec/members/-", "value": member}]);
    let (deputy, usurp) = (cluster.as_user("deputy"), json!({"spec": {"owner": {"name": "deputy"}}}));
    deputy.patch(path_of(&team), usurp.clone()).refused(403, "manage-members");
    deputy.patch(path_of(&team), add(user("friend"))).refused(403, "manage-members");
    deputy
        .patch(path_of(&team), add(json!({"kind": "ServiceAccount", "namespace": "ci", "name": "robot"})))
        .ok();
    cluster.as_user("lead").patch(path_of(&team), add(user("friend"))).ok();
    cluster.grant("deputy", None, rule("manage-members"));
    deputy.patch(path_of(&team), usurp).ok();
}

#[test]
fn in_a_garden_what_is_off_writes_nothing_and_a_shoots_companions_arrive() {
    let cluster = Cluster::start();
    let mut values =
        documents(&std::fs::read_to_string(checkout("examples/values/garden.yaml")).unwrap()).remove(0);
    let note = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "${object.metadata.name}-note"}});
    let definition = json!({"name": "note", "parent": "Shoot.core.gardener.cloud", "selector": {"matchLabels": {"note": "yes"}}, "object": note});
    // The chart's CRDs stand in for Gardener's API server.
    values = with(values, json!({"webhook": null, "crds": null, "config": {"companions": [definition]}}));
    let mut trellis = cluster.run_trellis(values.clone());
    for kind in [INFRASTRUCTURE, KUBEXCLOUD_PROJECT] {
        assert_eq!(cluster.get(CRD.named(&kind.crd_name())), None);
    }
    let account = cluster.as_user(TRELLIS_USER);
    let may_patch = |kind: Kind| {
        account.may(
            json!({"group": kind.api_version.split('/').next(), "resource": kind.plural, "verb": "patch"}),
        )
    };
    assert!(
        may_patch(SHOOT)
            && !may_patch(INFRASTRUCTURE)
            && !account.may(json!({"resource": "secrets", "verb": "create"}))
    );

    let project = cluster.create(&gardener_project("dev")).ok();
    cluster.patch(format!("{}/status", path_of(&project)), json!({"status": {"phase": "Failed"}})).ok();
    cluster.create(&namespace("garden-dev")).ok();
    let plain = cluster.create(&shoot("dev", "plain")).ok();
    let noted =
        cluster.create(&with(shoot("dev", "web"), json!({"metadata": {"labels": {"note": "yes"}}}))).ok();
    cluster.must_get(CONFIG_MAP.at("garden-dev", "web-note"));
    cluster.wait_until_ready(&noted);
    assert_eq!(cluster.must_get(path_of(&project))["status"], json!({"phase": "Failed"}));
    assert_eq!(cluster.must_get(path_of(&plain))["status"]["conditions"], Value::Null);
    assert_eq!(cluster.get(CONFIG_MAP.at("kube-system", "cluster-identity")), None);

    // As Gardener does, this refuses every invalid parent before Trellis sees it.
    let rule = json!({"apiGroups": ["core.gardener.cloud"], "apiVersions": ["*"], "resources": ["shoots"], "operations": ["CREATE"]});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "object.metadata.namespace != 'default'"}]});
    cluster.create(&with(object(ADMISSION_POLICY, None, "gardener"), json!({"spec": policy}))).ok();
    let binding = json!({"spec": {"policyName": "gardener", "validationActions": ["Deny"]}});
    cluster.create(&with(object(ADMISSION_POLICY_BINDING, None, "gardener"), binding)).ok();
    cluster.settle_policies();
    let doctor = cluster.trellis(&["doctor"], "").ok();
    assert!(!doctor.contains("FAIL"), "{doctor}");

    cluster.install(with(values, json!({"config": {"shoots": {"enabled": false}}})));
    trellis.restart();
    cluster.must_get(CRD.named(&SHOOT.crd_name()));
    cluster.delete(path_of(&noted)).ok();
    cluster.wait_until_gone(path_of(&noted));
}
