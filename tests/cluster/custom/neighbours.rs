//! Companions that are in force on return, and that other controllers work on too.

use serde_json::{Value, json};

use super::{definition, labelled};
use crate::{
    harness::{fixtures::*, *},
    support::*,
};

const VAULT: Kind = Kind { api_version: "example.com/v1", kind: "Vault", plural: "vaults" };

fn only(label: &str, definition: Value) -> Value {
    with(definition, json!({"selector": {"matchExpressions": [{"key": label, "operator": "Exists"}]}}))
}

fn job(name: &str, more: Value) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "task", "image": "example.com/task:${object.metadata.labels.job}"}]});
    only("job", definition(name, JOB, json!({"spec": with(json!({"template": {"spec": pod}}), more)})))
}

fn definitions() -> Value {
    let account = json!({"automountServiceAccountToken": false, "imagePullSecrets": [{"name": "registry"}]});
    let deployer = json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", "name": "deployer", "namespace": "${home}"}]});
    let spec = json!({"spec": {"serviceAccountName": "deployer", "path": "${object.metadata.labels.vault}", "hosts": ["ours"]}});
    json!([
        only("quota", definition("none", RESOURCE_QUOTA, json!({"spec": {"hard": {"services": "0"}}}))),
        only("quota", definition("default", SERVICE_ACCOUNT, account)),
        only("vault", definition("deployer", SERVICE_ACCOUNT, json!({}))),
        only("vault", definition("deploys", ROLE_BINDING, deployer)),
        with(only("vault", definition("vault", VAULT, spec)), json!({"shared": true})),
        with(
            only("vault", definition("mirror", SECRET, json!({"stringData": {"ours": "1"}}))),
            json!({"shared": true, "after": ["vault"]})
        ),
        with(
            only("once", definition("starter", CONFIG_MAP, json!({"data": {"key": "first"}}))),
            json!({"repair": false})
        ),
        job("expires", json!({"ttlSecondsAfterFinished": 0, "completions": 0})),
        job("stays", json!({"suspend": true})),
    ])
}

#[test]
fn companions_are_in_force_on_return_and_live_beside_other_controllers() {
    let cluster = Cluster::start();
    cluster.add_crd(&VAULT.stand_in());
    let mut trellis = cluster.run_trellis(brisk(json!({"companions": definitions()})));
    let operator = cluster.writer("system:serviceaccount:operators:vault");
    quota_and_account_hold_at_once(&cluster);
    let project = cluster.create_ready(&labelled("a", json!({"vault": "one"})));
    copies_of_the_marks_are_their_owners(&cluster, &operator);
    others_add_to_a_shared_companion(&cluster, &operator, &project);
    assert_eq!(trellis.metric("trellis_repairs_total", &[]), 0.0, "{}", trellis.metrics());
    deletion_goes_in_reverse(&cluster, &operator, &project);
    what_is_written_once_stays_away(&cluster, &operator, &mut trellis);
}

fn quota_and_account_hold_at_once(cluster: &Cluster) {
    for round in 0..25 {
        let home = format!("kxc-proj-q{round}");
        cluster.create(&labelled(&format!("q{round}"), json!({"quota": ""}))).ok();
        let service = with(object(SERVICE, Some(&home), "web"), json!({"spec": {"ports": [{"port": 80}]}}));
        cluster.create(&service).refused(403, "exceeded quota: none");
        let account = cluster.must_get(SERVICE_ACCOUNT.at(&home, "default"));
        assert_eq!(
            (&account["automountServiceAccountToken"], &account["imagePullSecrets"][0]["name"]),
            (&json!(false), &json!("registry"))
        );
    }
}

fn copies_of_the_marks_are_their_owners(cluster: &Cluster, operator: &Client) {
    let owner = cluster.must_get(VAULT.at("kxc-proj-a", "vault"));
    let inherited = json!({"metadata": {"labels": owner["metadata"]["labels"], "annotations": owner["metadata"]["annotations"]}});
    for (namespace, name, dropped) in [
        ("kxc-proj-a", "vault", json!({})),
        ("default", "vault", json!({})),
        ("default", "labels", Value::Null),
    ] {
        let child = with(
            with(object(SECRET, Some(namespace), name), inherited.clone()),
            json!({"metadata": {"annotations": dropped}}),
        );
        operator.create(&child).ok();
        operator.patch(path_of(&child), json!({"stringData": {"key": "new"}})).ok();
    }
    operator.delete(SECRET.at("default", "labels")).ok();
    let forged = with(
        with(object(SECRET, Some("kxc-proj-a"), "forged"), inherited),
        annotated("trellis.garden/companion", "Secret/kxc-proj-a/forged"),
    );
    operator.create(&forged).refused(403, "is a mark of Trellis");
}

fn others_add_to_a_shared_companion(cluster: &Cluster, operator: &Client, project: &Value) {
    let (vault, mirror) = (VAULT.at("kxc-proj-a", "vault"), SECRET.at("kxc-proj-a", "mirror"));
    operator.patch(&vault, json!({"spec": {"token": "theirs", "hosts": ["theirs", "ours"]}})).ok();
    operator.patch(&mirror, json!({"stringData": {"theirs": "2"}})).ok();
    operator
        .patch(&vault, json!({"spec": {"hosts": ["theirs"]}}))
        .refused(403, "what it has set in spec.hosts cannot be changed");
    operator
        .patch(&mirror, json!({"data": {"ours": null}}))
        .refused(403, "what it has set in data.ours cannot be changed");
    operator.delete(&mirror).refused(403, "it cannot be deleted");
    cluster.patch(path_of(project), json!({"metadata": {"labels": {"vault": "two"}}})).ok();
    let changed = cluster.wait_for(&vault, "follows the parent", |found| found["spec"]["path"] == "two");
    assert_eq!(
        (&changed["spec"]["token"], &changed["spec"]["hosts"]),
        (&json!("theirs"), &json!(["theirs", "ours"]))
    );
    assert_eq!(cluster.must_get(&mirror)["data"], json!({"ours": "MQ==", "theirs": "Mg=="}));
    cluster.must_get(SECRET.at("kxc-proj-a", "vault"));
}

fn deletion_goes_in_reverse(cluster: &Cluster, operator: &Client, project: &Value) {
    let (vault, home) = (VAULT.at("kxc-proj-a", "vault"), cluster.must_get(NAMESPACE.named("kxc-proj-a")));
    operator.patch(&vault, json!({"metadata": {"finalizers": ["example.com/uninstall"]}})).ok();
    cluster.delete(path_of(project)).ok();
    cluster.wait_until_unready(project, "Terminating", "It waits until Vault kxc-proj-a/vault is gone");
    assert_eq!(cluster.get(SECRET.at("kxc-proj-a", "mirror")), None);
    cluster.assert_alive(&home);
    cluster.must_get(SERVICE_ACCOUNT.at("kxc-proj-a", "deployer"));
    cluster.must_get(ROLE_BINDING.at("kxc-proj-a", "deploys"));
    operator.patch(&vault, json!({"metadata": {"finalizers": null}})).ok();
    cluster.wait_until_gone(path_of(project));
    assert_eq!(cluster.get(path_of(&home)), None);
    cluster.must_get(SECRET.at("default", "vault"));
}

fn what_is_written_once_stays_away(cluster: &Cluster, tenant: &Client, trellis: &mut Replica) {
    let project = labelled("b", json!({"once": "", "job": "1"}));
    let (starter, expires, stays) = (
        CONFIG_MAP.at("kxc-proj-b", "starter"),
        JOB.at("kxc-proj-b", "expires"),
        JOB.at("kxc-proj-b", "stays"),
    );
    let created = |trellis: &Replica| {
        trellis.metric("trellis_companion_writes_total", &[("kind", "Job"), ("action", "create")])
    };
    cluster.create(&project).ok();
    tenant.patch(&starter, json!({"data": {"key": "mine"}})).ok();
    let handed = cluster
        .wait_for(&starter, "is the tenant's", |found| annotation(found, "trellis.garden/parent").is_none());
    assert_eq!(handed["data"]["key"], "mine");
    tenant.delete(&starter).ok();
    cluster.wait_until_gone(&expires);
    let before = cluster.must_get(&stays);
    cluster.wait_until_ready(&project);
    assert_eq!(created(trellis), 2.0);

    // A replace drops every annotation, and a restore brings another UID.
    cluster.kubectl(&["replace", "-f-"], &project.to_string()).ok();
    let stored = cluster.must_get(path_of(&project));
    cluster.drop_unreleased(trellis, &stored);
    cluster.create(&restorable(&stored)).ok();
    cluster.patch(path_of(&project), json!({"metadata": {"labels": {"job": "2"}}})).ok();
    cluster.wait_for(&stays, "is made anew", |job| {
        uid(job) != uid(&before) && job["spec"].to_string().contains("task:2")
    });
    cluster.wait_until_ready(&project);
    assert_eq!((cluster.get(&starter), cluster.get(&expires), created(trellis)), (None, None, 0.0));
}
