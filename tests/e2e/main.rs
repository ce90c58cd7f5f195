//! Trellis in real pods, on the disposable cluster that `make e2e` is given.

// clippy.toml lifts these only inside test functions, not in their helpers.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../harness/mod.rs"]
mod harness;
mod target;

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use self::{
    harness::{fixtures::with, *},
    target::Target,
};

#[test]
fn a_create_works_as_soon_as_helm_install_returns() {
    let target = Target::take();
    for _ in 0..10 {
        target.install(json!({})).ok();
        target.create_project().unwrap();
        target.uninstall();
    }
}

#[test]
fn no_create_fails_through_upgrade_rollback_restart_and_eviction() {
    let target = Target::take();
    target.install(json!({})).ok();
    target.with_steady_creates(|| {
        let replaces_pods = |what: &str, disrupt: &dyn Fn()| {
            let before = target.settled_pods();
            disrupt();
            assert!(target.settled_pods().is_disjoint(&before), "{what} left old pods");
        };
        let config = json!({"config": {"projects": {"alsoAllow": ["monitoring"]}}});
        replaces_pods("the upgrade", &|| drop(target.install(config.clone()).ok()));
        replaces_pods("the rollback", &|| drop(target.helm(&["rollback", "trellis", "--wait"], "").ok()));
        replaces_pods("the restart", &|| {
            drop(target.kubectl(&["rollout", "restart", "deployment/trellis"], "").ok())
        });
        replaces_pods("eviction", &|| {
            let pods = Vec::from_iter(target.settled_pods());
            evict(&target, &pods[0]).ok();
            evict(&target, &pods[1]).refused(429, "disruption budget");
            eventually("the budget allows the second eviction", || evict(&target, &pods[1]).result());
        });
    });
}

fn evict(target: &Target, pod: &str) -> Answer {
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    let path = format!("{}/eviction", POD.at(TRELLIS_NAMESPACE, pod));
    target.request("POST", &path, Some(("application/json", &eviction)))
}

#[test]
fn no_create_fails_while_leaves_ca_and_path_rotate() {
    let target = Target::take();
    let lifetimes =
        json!({"caLifetime": "90s", "leafLifetime": "30s", "pathLifetime": "20s", "overlap": "8s"});
    target.install(json!({"config": {"certificates": lifetimes}})).ok();
    let client_config =
        || target.must_get(VALIDATING_WEBHOOKS.named("trellis"))["webhooks"][0]["clientConfig"].take();
    let first = client_config();
    let first_ca = bundle(&first).trim().to_owned();
    target.with_steady_creates(|| {
        for pod in target.settled_pods() {
            let mut ends = BTreeSet::new();
            eventually(&format!("{pod} has served three certificates"), || {
                let metrics =
                    target.must_get(format!("{}:8080/proxy/metrics", POD.at(TRELLIS_NAMESPACE, &pod)));
                let end =
                    metrics.as_str().unwrap().lines().find(|line| line.contains("{certificate=\"serving\"}"));
                ends.extend(end.map(str::to_owned));
                ends.len() >= 3
            });
        }
        eventually("the first CA is withdrawn", || !bundle(&client_config()).contains(&first_ca));
    });
    assert_ne!(client_config()["service"]["path"], first["service"]["path"]);
}

fn bundle(client_config: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(client_config["caBundle"].as_str().unwrap()).unwrap()).unwrap()
}

#[test]
fn an_uninstall_leaves_parents_and_companions_and_a_reinstall_takes_them_back() {
    let target = Target::take();
    target.install(json!({})).ok();
    let (project, home) = target.create_project().unwrap();
    let is_ready = |found: &Value| found["status"]["conditions"][0]["status"] == "True";
    target.wait_for(&project, "is ready", is_ready);
    let policy = target.policy_in(&home).unwrap();

    for crashing in [false, true] {
        if crashing {
            break_the_pods(&target);
        }
        target.uninstall();
        for kind in
            [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, ADMISSION_POLICY, ADMISSION_POLICY_BINDING, CLUSTER_ROLE]
        {
            let left = target.list(format!("{}?labelSelector=app.kubernetes.io/name=trellis", kind.all()));
            assert_eq!(left, [Value::Null; 0]);
        }
        assert_eq!(target.must_get(&project)["metadata"]["finalizers"], Value::Null);
        assert_eq!(target.policy_in(&home).unwrap()["metadata"]["uid"], policy["metadata"]["uid"]);

        target.install(json!({})).ok();
        target.wait_for(&project, "has its finalizer", |found| found["metadata"]["finalizers"].is_array());
    }

    target.delete(&project).ok();
    target.wait_until_gone(&project);
    assert_eq!(target.get(NAMESPACE.named(&home)), None);
}

fn break_the_pods(target: &Target) {
    target
        .patch(
            CONFIG_MAP.at(TRELLIS_NAMESPACE, "trellis"),
            json!({"data": {"config.yaml": "misspelt: true"}}),
        )
        .ok();
    target.kubectl(&["delete", "pods", "--all"], "").ok();
    eventually("every pod crashes, and says why", || {
        let says_why =
            |pod: &Value| pod["status"]["containerStatuses"][0]["lastState"].to_string().contains("misspelt");
        let pods = target.list(POD.within(TRELLIS_NAMESPACE));
        pods.len() == 2 && pods.iter().all(says_why)
    });
}

#[test]
fn the_plain_rendering_runs_on_the_host_network() {
    let target = Target::take();
    let level = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}});
    target.patch(NAMESPACE.named(TRELLIS_NAMESPACE), level).ok();
    let manifests = helm_template(&with(target.image(), json!({"hostNetwork": true, "replicas": 1}))).ok();
    // Not through `target.kubectl`, whose namespace would exclude the objects for kube-system.
    run(target.command("kubectl").args(["apply", "--server-side", "--force-conflicts", "-f-"]), &manifests)
        .ok();
    target.settled_pods();
    target.create_project().unwrap();
    assert_eq!(target.kubectl(&["get", "jobs", "-oname"], "").ok(), "");
}

#[test]
fn a_certificate_from_an_existing_secret_is_served() {
    let target = Target::take();
    let pair = rcgen::generate_simple_self_signed([format!("trellis.{TRELLIS_NAMESPACE}.svc")]).unwrap();
    let data =
        json!({"stringData": {"tls.crt": pair.cert.pem(), "tls.key": pair.signing_key.serialize_pem()}});
    target.create(&with(fixtures::object(SECRET, Some(TRELLIS_NAMESPACE), "own-tls"), data)).ok();
    let certificates = json!({"mode": "ExistingSecret", "secretName": "own-tls"});
    target.install(json!({"certificates": certificates, "webhook": {"caBundle": pair.cert.pem()}})).ok();
    target.create_project().unwrap();
    assert_eq!(target.get(SECRET.at(TRELLIS_NAMESPACE, "trellis-ca")), None);
}

#[test]
fn a_team_and_a_gated_namespace_work_and_the_uninstall_leaves_neither_held() {
    let target = Target::take();
    let crd = target.create(&fixtures::example("teams/crd.yaml")).ok();
    target.wait_until_served(&crd);
    let mistaken = json!({"config": {"rules": {"odd": {"parent": "Namespace", "expression": "object.", "field": "spec", "message": "no"}}}});
    target.install(mistaken).failed("rules.odd.expression: invalid expression");
    target.uninstall();
    target
        .install(with(
            fixtures::example("teams/values.yaml"),
            fixtures::example("recipes/namespace-baseline.yaml"),
        ))
        .ok();
    let team = target.create(&fixtures::team("e2e", &["dev", "prod"])).ok();
    target.must_get(ROLE_BINDING.at("e2e-prod", "lead"));
    target.must_get(LIMIT_RANGE.at("e2e-prod", "baseline"));
    for index in 0..20 {
        let name = format!("e2e-gated-{index}");
        target.create(&fixtures::namespace(&name)).ok();
        let pod = target.create(&fixtures::pod(&name, "first")).ok();
        assert_eq!(pod["spec"]["containers"][0]["resources"]["limits"]["memory"], "512Mi");
        target.delete(NAMESPACE.named(&name)).ok();
    }
    target.uninstall();
    assert_eq!(target.must_get(path_of(&team))["metadata"]["finalizers"], Value::Null);
    assert_eq!(
        target.list(format!("{}?labelSelector=trellis.garden/preparing", NAMESPACE.all())),
        [Value::Null; 0]
    );
    for path in [path_of(&crd), NAMESPACE.named("e2e-dev"), NAMESPACE.named("e2e-prod")] {
        target.delete(path).ok();
    }
}

/// `E2E_EARLIER_CHART` and `E2E_EARLIER_TAG` name an earlier release, whose image is in the same repository.
#[test]
#[ignore = "it needs an earlier release's chart and image"]
fn no_create_fails_through_an_upgrade_from_an_earlier_release() {
    let target = Target::take();
    let [chart, tag] = ["E2E_EARLIER_CHART", "E2E_EARLIER_TAG"].map(target::setting);
    let earlier = with(target.image(), json!({"image": {"tag": tag}}));
    target.helm(&["install", "trellis", &chart, "--wait", "-f-"], &earlier.to_string()).ok();
    target.with_steady_creates(|| {
        let before = target.settled_pods();
        target.install(json!({})).ok();
        assert!(target.settled_pods().is_disjoint(&before));
    });
    eventually("every Project is ready, and nothing is pending", || {
        let is_ready = |project: &Value| project["status"]["conditions"][0]["status"] == "True";
        let is_pending = |kind: &Kind| {
            !target.list(format!("{}?labelSelector=trellis.garden/pending", kind.all())).is_empty()
        };
        target.list(KUBEXCLOUD_PROJECT.all()).iter().all(is_ready)
            && ![NAMESPACE, NETWORK_POLICY].iter().any(is_pending)
    });
}
