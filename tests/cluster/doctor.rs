//! `trellis doctor`, on one installation that is broken in one way after another.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    certificates::{set_client_config, support::Ca},
    harness::*,
};

/// Asserts that exactly these problems are found, in order: each by its word and a part of its text.
#[track_caller]
fn assert_finds(cluster: &Cluster, arguments: &[&str], expected: &[(&str, &str)]) -> String {
    cluster.settle();
    let output = cluster.trellis(&[&["doctor"], arguments].concat(), "");
    assert_eq!(output.code, i32::from(!expected.is_empty()), "{output}");
    let problems: Vec<&str> = output.stdout.split("FAIL  ").skip(1).collect();
    assert_eq!(problems.len(), expected.len(), "{output}");
    for (problem, (word, text)) in problems.iter().zip(expected) {
        assert!(
            problem.starts_with(&format!("{word}: ")) && problem.contains(text),
            "{word}, {text}: {output}"
        );
        assert!(problem.contains("\n      Fix: "), "{output}");
    }
    output.stdout
}

fn values(cluster: &Cluster) -> Value {
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": {"name": "viewers"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
        "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": "auditors"}],
    });
    let definition = json!({"name": "viewers", "parent": "Project.cloud.kubexcloud.com", "object": binding});
    let config = json!({
        "mode": "Warn",
        "shoots": {"exposure": "SNI"},
        "seed": {"provider": "aws"},
        "aws": {"backup": {"bucket": "backups", "region": "eu-west-1", "secretName": "backup"}},
        "companions": [definition],
    });
    json!({"webhook": {"url": format!("{}/s3cret", cluster.webhook_url())}, "config": config})
}

fn finds_missing_rights(cluster: &Cluster) {
    let role = CLUSTER_ROLE.named("trellis");
    let rules = cluster.must_get(&role)["rules"].take();
    let mut fewer = rules.as_array().unwrap().clone();
    fewer.retain(|rule| rule["verbs"] != json!(["bind"]) && rule["apiGroups"] != json!(["cilium.io"]));
    cluster.patch(&role, json!({"rules": fewer})).ok();
    let lacking = "may not get, list, watch, create, patch, delete ciliumnetworkpolicies.cilium.io; \
                   bind clusterroles.rbac.authorization.k8s.io/view\n";
    assert_finds(cluster, &[], &[("lacking permission", lacking)]);
    cluster.patch(&role, json!({"rules": rules})).ok();
}

#[test]
fn tells_each_fault_from_the_others() {
    let cluster = Cluster::start();
    let absent =
        [("unregistered", "Mutating"), ("unregistered", "Validating"), ("misconfigured", "--namespace")];
    assert_finds(&cluster, &[], &absent);

    cluster.install_crds(&[Crds::Cilium, Crds::Istio, Crds::ManagedResource]);
    cluster.install(values(&cluster));
    assert_finds(&cluster, &[], &[("unreachable", "webhook.url")]);

    let mut trellis = cluster.start_trellis();
    assert!(assert_finds(&cluster, &[], &[]).contains("answered a dry run"));
    assert_eq!(cluster.list(KUBEXCLOUD_PROJECT.all()), [] as [Value; 0]);
    assert_finds(&cluster, &["--namespace=default"], &[("misconfigured", "default/trellis does not exist")]);
    finds_missing_rights(&cluster);

    let validating = VALIDATING_WEBHOOKS.named("trellis");
    let set = |field: &str, value: Value| {
        cluster
            .patch(
                &validating,
                json!([{"op": "add", "path": format!("/webhooks/0/{field}"), "value": value}]),
            )
            .ok()
    };
    set("objectSelector", json!({"matchLabels": {"never": "set"}}));
    assert_finds(&cluster, &[], &[("unregistered", "passed a dry run")]);
    set("objectSelector", json!({}));
    set("failurePolicy", "Ignore".into());
    assert_finds(&cluster, &[], &[("misconfigured", "failurePolicy Ignore")]);
    set("failurePolicy", "Fail".into());

    // With files, it does not heal the bundle. Only the mutating registration gets the right one.
    trellis.stop();
    let ca = Ca::new("given");
    let pair = ca.issue("127.0.0.1");
    set_client_config(&cluster, MUTATING_WEBHOOKS, "/caBundle", &BASE64_STANDARD.encode(ca.pem()).into());
    let launch = cluster.launch().arg("--tls-cert-file").arg(cluster.file("tls.crt", pair.certificate));
    let trellis = launch.arg("--tls-key-file").arg(cluster.file("tls.key", pair.key)).spawn();
    eventually("it listens", || trellis.probe("/livez"));
    trellis.route(true);
    let report = assert_finds(&cluster, &[], &[("untrusted", "/<secret>/validate")]);
    assert!(report.contains("x509") && !report.contains("s3cret"), "{report}");

    set("rules/0/operations", json!(["UPDATE"]));
    assert_finds(&cluster, &[], &[("unregistered", "has no rule to create")]);
    cluster.delete(&validating).ok();
    assert_finds(&cluster, &[], &[("unregistered", "ValidatingWebhookConfiguration trellis does not exist")]);

    let config = CONFIG_MAP.at(TRELLIS_NAMESPACE, "trellis");
    cluster.patch(config, json!({"data": {"config.yaml": "pendingGrace: soon"}})).ok();
    assert_finds(&cluster, &[], &[("unregistered", "Validating"), ("misconfigured", "pendingGrace")]);
}
