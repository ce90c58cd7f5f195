//! The chart's admission policies, as a tenant meets them.

use serde_json::{Value, json};

use crate::{
    harness::{
        fixtures::{self, object, with},
        *,
    },
    support::{KEEP, PAUSED},
};

const COMPANIONS: &str = "'trellis-companions'";
const CONFIRMATION: &str = "confirmation.gardener.cloud/deletion";
const HOME: &str = "kxc-proj-dev";

fn labels(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn annotations(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

#[test]
fn guards_hold_while_trellis_is_down() {
    let cluster = Cluster::start();
    let definition = |name: &str, kind: &str, body: Value| {
        let object = with(json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}), body);
        json!({"name": name, "parent": "Project.cloud.kubexcloud.com", "object": object})
    };
    let settings = with(annotations(json!({"owner": "platform"})), json!({"data": {"key": "value"}}));
    let mut trellis = cluster.run_trellis(json!({
        "guards": {"exemptUsers": ["backup"], "exemptGroups": ["operators"]},
        "config": {"companions": [definition("settings", "ConfigMap", settings), definition("deployer", "ServiceAccount", json!({}))]},
    }));
    let project = cluster.create(&fixtures::kubexcloud_project("dev")).ok();
    cluster.create(&fixtures::infrastructure(HOME, "local")).ok();
    cluster.wait_for(path_of(&project), "is ready", |found| {
        found["status"]["conditions"][0]["status"] == "True"
    });
    trellis.stop();

    let tenant = cluster.writer("tenant");
    companions_cannot_be_changed(&tenant);
    the_rest_of_a_companion_is_free(&tenant);
    marks_cannot_be_set(&tenant);
    project_labels_cannot_be_set(&tenant);
    an_adopted_object_has_other_writers(&cluster, &tenant);
    some_requesters_pass(&cluster);
    trellis_cannot_widen_its_registrations(&cluster);

    // Kubernetes's own controllers pass: the namespace empties although it holds companions.
    cluster.delete(NAMESPACE.named(HOME)).ok();
    tenant.patch(INFRASTRUCTURE.at(HOME, "local"), json!({"metadata": {"finalizers": null}})).ok();
    cluster.wait_until_gone(NAMESPACE.named(HOME));
}

fn companions_cannot_be_changed(tenant: &Client) {
    let policy = NETWORK_POLICY.at(HOME, "allow-from-same-namespace-and-ingress");
    let (home, settings) = (NAMESPACE.named(HOME), CONFIG_MAP.at(HOME, "settings"));
    for path in [
        &home,
        &policy,
        &settings,
        &format!("{policy}?propagationPolicy=Foreground"),
        &NETWORK_POLICY.within(HOME),
    ] {
        tenant.delete(path).refused(403, "so it cannot be deleted");
    }
    tenant.delete(&home).refused(403, "Trellis keeps this object for Project.cloud.kubexcloud.com/dev");
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "own", "uid": "1"});
    tenant
        .patch(&settings, json!({"metadata": {"ownerReferences": [owner]}}))
        .refused(403, "owner reference");
    for (path, patch, what) in [
        (&policy, json!({"spec": {"ingress": [{}]}}), "spec"),
        (&settings, json!({"data": {"key": "other"}}), "data"),
        (&settings, json!({"data": null}), "data"),
        (&settings, json!({"immutable": true}), "immutable"),
        (&settings, annotations(json!({"owner": "tenant"})), "owner"),
        (&settings, annotations(json!({"trellis.garden/annotations": null})), "trellis.garden/annotations"),
        (&policy, labels(json!({"app.kubernetes.io/managed-by": null})), "app.kubernetes.io/managed-by"),
        (&home, labels(json!({"trellis.garden/pending": "true"})), "trellis.garden/pending"),
        (&home, labels(json!({"project_cr": null})), "project_cr"),
        (&format!("{home}/status"), labels(json!({"app": "other"})), "app"),
    ] {
        let answer = tenant.patch(path, patch);
        answer.refused(403, "cannot be changed");
        answer.refused(403, &format!(" {what} "));
    }
    let relabelled = with(tenant.must_get(&home), labels(json!({"app": "other"})));
    tenant
        .request("PUT", &format!("{home}/finalize"), Some(("application/json", &relabelled)))
        .refused(403, COMPANIONS);
}

fn the_rest_of_a_companion_is_free(tenant: &Client) {
    let (home, service) = (NAMESPACE.named(HOME), SERVICE.at(HOME, "vpn-shoot"));
    for path in [&home, &service, &CONFIG_MAP.at(HOME, "settings")] {
        for value in [json!("true"), Value::Null] {
            let own = json!({"labels": {"own": value}, "annotations": {"own": value, "trellis.garden/keep": value}});
            tenant.patch(path, json!({"metadata": own})).ok();
        }
        tenant.patch(path, json!({"metadata": {"finalizers": ["example.com/own"]}})).ok();
        tenant.patch(path, json!({"metadata": {"finalizers": null}})).ok();
        tenant.replace(&tenant.must_get(path)).ok();
    }
    let condition = json!({"type": "Seen", "status": "True", "reason": "Test", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    tenant.patch(format!("{service}/status"), json!({"status": {"conditions": [condition]}})).ok();
    let finalized =
        with(tenant.must_get(&home), json!({"spec": {"finalizers": ["kubernetes", "example.com/own"]}}));
    tenant.dry_run().request("PUT", &format!("{home}/finalize"), Some(("application/json", &finalized))).ok();

    let account = SERVICE_ACCOUNT.at(HOME, "deployer");
    tenant.patch(&account, json!({"imagePullSecrets": [{"name": "registry"}]})).ok();
    tenant.patch(&account, json!({"automountServiceAccountToken": true})).refused(403, COMPANIONS);

    let own =
        with(fixtures::config_map(HOME, "own"), labels(json!({"app.kubernetes.io/managed-by": "Helm"})));
    tenant.create(&own).ok();
    tenant.patch(path_of(&own), json!({"data": {"key": "other"}})).ok();
    tenant.delete(path_of(&own)).ok();
}

fn marks_cannot_be_set(tenant: &Client) {
    for plain in [fixtures::namespace("own"), fixtures::config_map("default", "own")] {
        let mut marks = vec![
            (labels(json!({"app.kubernetes.io/managed-by": "trellis"})), "app.kubernetes.io/managed-by"),
            (labels(json!({"trellis.garden/pending": "true"})), "trellis.garden/pending"),
            (annotations(json!({"trellis.garden/parent": "x"})), "trellis.garden/parent"),
            (annotations(json!({"trellis.garden/created-by": "x"})), "trellis.garden/created-by"),
        ];
        // Operators copy labels to objects of their own. Only on a Namespace do those mean anything by themselves.
        marks.retain(|(_, key)| plain["kind"] == NAMESPACE.kind || *key == "trellis.garden/parent");
        for (mark, key) in &marks {
            tenant.create(&with(plain.clone(), mark.clone())).refused(403, &format!("{key} is a mark"));
        }
        tenant.create(&with(plain.clone(), annotations(json!({"trellis.garden/keep": "true"})))).ok();
        for (mark, key) in marks {
            tenant.patch(path_of(&plain), mark).refused(403, &format!("{key} is a mark"));
        }
    }
}

fn project_labels_cannot_be_set(tenant: &Client) {
    let own = NAMESPACE.named("own");
    for claim in [
        json!({"app": "kxc", "project_cr": "dev"}),
        json!({"gardener.cloud/role": "project"}),
        json!({"gardener.cloud/role": "shoot"}),
        json!({"project.gardener.cloud/name": "dev"}),
    ] {
        let guard = "'trellis-project-labels'";
        tenant.create(&with(fixtures::namespace("claimed"), labels(claim.clone()))).refused(403, guard);
        tenant.patch(&own, labels(claim.clone())).refused(403, guard);
        tenant.patch(format!("{own}/status"), labels(claim)).refused(403, guard);
    }
    tenant.patch(&own, labels(json!({"app": "kxc", "gardener.cloud/role": "extension"}))).ok();
}

fn an_adopted_object_has_other_writers(cluster: &Cluster, tenant: &Client) {
    let marks = json!({"trellis.garden/parent": "Project.cloud.kubexcloud.com/dev", "trellis.garden/adopted": "true"});
    let marks = with(annotations(marks), labels(json!({"app.kubernetes.io/managed-by": "trellis"})));
    let adopted = with(fixtures::config_map(HOME, "adopted"), marks);
    let path = path_of(&adopted);
    cluster
        .request(
            "PATCH",
            &format!("{path}?fieldManager=trellis"),
            Some(("application/apply-patch+yaml", &adopted)),
        )
        .ok();
    tenant.patch(&path, json!({"data": {"theirs": "1"}})).ok();
    tenant.patch(&path, json!({"data": {"key": "other"}})).refused(403, COMPANIONS);
    tenant.patch(&path, json!({"data": {"key": null}})).refused(403, COMPANIONS);
}

fn some_requesters_pass(cluster: &Cluster) {
    let settings = CONFIG_MAP.at(HOME, "settings");
    let edit = |client: Client| client.dry_run().patch(&settings, json!({"data": null}));
    // Every right within a namespace is not the right to override.
    cluster.bind("team-lead", Some(HOME), "cluster-admin");
    edit(cluster.as_user("team-lead")).refused(403, COMPANIONS);
    for group in ["operators", "system:nodes", "system:serviceaccounts:kube-system"] {
        edit(cluster.as_user("team-lead").in_group(group)).ok();
    }
    edit(cluster.writer("backup")).ok();
    edit(cluster.as_user(TRELLIS_USER)).ok();
    cluster.bind("team-lead", None, "trellis-override");
    edit(cluster.as_user("team-lead")).ok();
}

fn trellis_cannot_widen_its_registrations(cluster: &Cluster) {
    let trellis = cluster.as_user(TRELLIS_USER).dry_run();
    let add = |path: &str, value: Value| json!([{"op": "add", "path": path, "value": value}]);
    let secrets =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["CREATE"]});
    for kind in [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS] {
        let path = kind.named("trellis");
        let copy =
            with(cluster.must_get(&path)["webhooks"][0].clone(), json!({"name": "more.trellis.garden"}));
        for change in [
            add("/webhooks/0/rules/-", secrets.clone()),
            add("/webhooks/-", copy),
            add("/webhooks/0/failurePolicy", "Ignore".into()),
            add("/webhooks/0/clientConfig/url", "https://elsewhere.example.com".into()),
            add("/webhooks/0/clientConfig", json!({"service": {"namespace": "default", "name": "other"}})),
            add("/metadata/annotations/injector", "other".into()),
            json!([{"op": "remove", "path": "/webhooks/0/matchConditions"}]),
            json!([{"op": "remove", "path": "/webhooks/0"}]),
        ] {
            trellis.patch(&path, change.clone()).refused(403, "only the caBundle and the path");
            cluster.dry_run().patch(&path, change).ok();
        }
        trellis.patch(&path, add("/webhooks/0/clientConfig/caBundle", "b3RoZXI=".into())).ok();
    }
}

fn pause_and_keep_are_reserved(cluster: &Cluster, tenant: &Client) {
    let project = tenant.create(&fixtures::kubexcloud_project("dev")).ok();
    let (project, home) = (path_of(&project), NAMESPACE.named(HOME));
    let upstream = "namespace.gardener.cloud/keep-after-project-deletion";
    for (path, key) in [(&project, PAUSED), (&project, KEEP), (&home, KEEP), (&home, upstream)] {
        let (set, unset) = (annotations(json!({key: "true"})), annotations(json!({key: null})));
        tenant.patch(path, set.clone()).refused(403, &format!("{key} is reserved"));
        cluster.patch(path, set).ok();
        tenant.patch(path, unset.clone()).refused(403, &format!("{key} is reserved"));
        cluster.patch(path, unset).ok();
    }
    let kept = with(fixtures::kubexcloud_project("new"), annotations(json!({KEEP: "true"})));
    tenant.create(&kept).refused(403, "is reserved");
    cluster.patch(&project, annotations(json!({CONFIRMATION: "true"}))).ok();
    tenant.delete(format!("{project}?propagationPolicy=Orphan")).refused(403, "orphaning keeps");
    tenant.patch(&project, json!({"metadata": {"finalizers": ["orphan"]}})).refused(403, "orphaning keeps");
    tenant.dry_run().delete(&project).ok();
}

#[test]
fn deleting_a_crd_a_parent_or_a_home_needs_confirmation() {
    let cluster = Cluster::start();
    let _trellis = cluster.run_trellis(json!({"guards": {"parentDeletion": true, "pauseAndKeep": true}}));
    let tenant = cluster.writer("tenant");
    let (project, shoot) = (fixtures::gardener_project("dev"), fixtures::shoot("dev", "web"));
    for parent in [&project, &shoot] {
        cluster.wait_until_ready(&tenant.create(parent).ok());
    }
    pause_and_keep_are_reserved(&cluster, &tenant);
    let plain = cluster.create_ready(&fixtures::kubexcloud_project("plain"));
    for home in ["garden-dev", "shoot--dev--web", "kxc-proj-plain"] {
        cluster.delete(NAMESPACE.named(home)).refused(403, "'trellis-parent-deletion'");
    }
    cluster.delete(path_of(&cluster.create(&fixtures::namespace("no-home")).ok())).ok();
    let crd = object(CRD, None, &SHOOT.crd_name());
    for (target, guard) in [(&shoot, "parent"), (&project, "parent"), (&plain, "parent"), (&crd, "crd")] {
        let (path, guard) = (path_of(target), format!("'trellis-{guard}-deletion'"));
        cluster.delete(&path).refused(403, &guard);
        let only = format!("?fieldSelector=metadata.name={}", target["metadata"]["name"].as_str().unwrap());
        cluster.delete(collection_of(target) + &only).refused(403, &guard);
        cluster.patch(&path, annotations(json!({CONFIRMATION: "no"}))).ok();
        cluster.delete(&path).refused(403, CONFIRMATION);
        cluster.patch(&path, annotations(json!({CONFIRMATION: "True"}))).ok();
        cluster.delete(&path).ok();
        cluster.wait_until_gone(&path);
    }
    cluster.install_crds(&[Crds::ManagedResource]);
    cluster.remove_crds(&[Crds::ManagedResource]);
}
