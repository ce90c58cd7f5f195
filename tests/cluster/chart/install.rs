//! The chart on a real API server. Pods are stored here but do not run: `make e2e` runs them.

use serde_json::{Value, json};

use super::{example_values, read};
use crate::harness::{
    fixtures::{self, with},
    *,
};

const UNREACHABLE: &str = "failed calling webhook";

#[test]
fn the_plain_rendering_applies_at_the_restricted_level() {
    let cluster = Cluster::start();
    let level = json!({"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}});
    cluster.create(&with(fixtures::namespace(TRELLIS_NAMESPACE), level)).ok();
    let manifests = helm_template(&json!({
        "cleanup": {"hook": "Always"},
        "guards": {"parentDeletion": true},
        "networkPolicy": {"enabled": true, "apiServer": [{"ipBlock": {"cidr": "192.0.2.0/28"}}]},
        "webhook": {"clientCAConfigMap": "callers"},
        "monitoring": {"dashboard": true},
    }))
    .ok();
    let apply =
        || cluster.kubectl(&["apply", "--server-side", "--warnings-as-errors", "-f-"], &manifests).ok();
    apply();

    // What Trellis writes into a registration survives the next apply.
    let path = VALIDATING_WEBHOOKS.named("trellis");
    cluster
        .patch(
            &path,
            json!([{"op": "add", "path": "/webhooks/0/clientConfig/service/path", "value": "/x/validate"}]),
        )
        .ok();
    apply();
    assert_eq!(cluster.must_get(&path)["webhooks"][0]["clientConfig"]["service"]["path"], "/x/validate");

    let schema = cluster.must_get("/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas/trellis");
    let kubeconfig = cluster.account_kubeconfig("trellis", cluster.url());
    eventually("Trellis's calls have their own priority level", || {
        let call = ["--kubeconfig", kubeconfig.to_str().unwrap(), "get", "--raw=/api/v1/namespaces", "-v=8"];
        cluster.kubectl(&call, "").stderr.contains(schema["metadata"]["uid"].as_str().unwrap())
    });
}

#[test]
fn crds_are_upgraded_and_kept_and_someone_elses_stop_the_install() {
    let cluster = Cluster::start();
    cluster.install_crds(&[Crds::Infrastructure]);
    cluster.try_install(json!({})).failed("set crds.infrastructures=false");

    let aggregated = json!({
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": "v1beta1.core.gardener.cloud"},
        "spec": {
            "group": "core.gardener.cloud",
            "version": "v1beta1",
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "service": {"namespace": "default", "name": "absent"},
        },
    });
    let values = json!({"crds": {"infrastructures": false}});
    cluster.create(&aggregated).ok();
    cluster
        .try_install(values.clone())
        .failed("another API server serves cloudprofiles.core.gardener.cloud: set crds.cloudProfiles=false");
    cluster.delete(path_of(&aggregated)).ok();

    let older = cluster.directory().join("older");
    run(program("cp").args(["-R", "charts/trellis"]).arg(&older), "").ok();
    let older_crd = read("charts/trellis/files/crds/shoots.yaml").replace("- sht\n", "- older\n");
    std::fs::write(older.join("files/crds/shoots.yaml"), older_crd).unwrap();
    let install =
        ["install", "trellis", older.to_str().unwrap(), "-n", TRELLIS_NAMESPACE, "--create-namespace", "-f-"];
    cluster.helm(&install, &values.to_string()).ok();
    let path = CRD.named(&SHOOT.crd_name());
    let installed = cluster.must_get(&path);
    assert_eq!(installed["spec"]["names"]["shortNames"], json!(["older"]));
    cluster.install(values.clone());
    assert_eq!(cluster.must_get(&path)["spec"]["names"]["shortNames"], json!(["sht"]));

    cluster.helm(&["uninstall", "trellis", "-n", TRELLIS_NAMESPACE], "").ok();
    for kind in [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, ADMISSION_POLICY, ADMISSION_POLICY_BINDING] {
        assert_eq!(cluster.list(kind.all()), [Value::Null; 0]);
    }
    cluster.install(values);
    assert_eq!(cluster.must_get(&path)["metadata"]["uid"], installed["metadata"]["uid"]);
}

fn workload(kind: Kind, namespace: &str, name: &str) -> Value {
    let labels = json!({"app": name});
    let pod =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": name, "image": "none"}]}});
    with(
        fixtures::object(kind, Some(namespace), name),
        json!({"spec": {"selector": {"matchLabels": labels}, "template": pod}}),
    )
}

#[test]
fn a_stopped_trellis_blocks_only_writes_to_parents_and_the_aws_workloads() {
    let cluster = Cluster::start();
    let backup = json!({"bucket": "b", "region": "r", "secretName": "s"});
    let config = json!({
        "seed": {"provider": "aws"},
        "shoots": {"exposure": "LoadBalancer"},
        "aws": {"readvertiserImage": "readvertiser:0.9.0", "backup": backup},
    });
    cluster.install(json!({"config": config}));
    cluster.create(&fixtures::kubexcloud_project("new")).refused(500, UNREACHABLE);

    for (namespace, provider, manager) in
        [("aws", "aws", "trellis"), ("gcp", "gcp", "trellis"), ("foreign", "aws", "other")]
    {
        let labels = json!({
            "gardener.cloud/role": "shoot",
            "shoot.gardener.cloud/provider": provider,
            "app.kubernetes.io/managed-by": manager,
        });
        cluster.create(&with(fixtures::namespace(namespace), json!({"metadata": {"labels": labels}}))).ok();
    }
    for (kind, name, hooked_in) in [
        (DEPLOYMENT, "cloud-controller-manager", &["aws"][..]),
        (DEPLOYMENT, "kube-controller-manager", &["aws"]),
        (DEPLOYMENT, "kube-apiserver", &["aws", "gcp"]),
        (STATEFUL_SET, "etcd-main", &["aws", "gcp"]),
        (STATEFUL_SET, "etcd-events", &[]),
        (DEPLOYMENT, "etcd-main", &[]),
    ] {
        for namespace in ["aws", "gcp", "foreign"] {
            let answer = cluster.dry_run().create(&workload(kind, namespace, name));
            if hooked_in.contains(&namespace) { answer.refused(500, UNREACHABLE) } else { drop(answer.ok()) }
        }
    }

    // Trellis's own account is not hooked, which lets this test store parents.
    cluster.grant(
        TRELLIS_USER,
        None,
        json!([{"apiGroups": ["*"], "resources": ["projects"], "verbs": ["create"]}]),
    );
    let finalizers = json!({"metadata": {"finalizers": ["trellis.garden/companions"]}});
    for project in [fixtures::kubexcloud_project("old"), fixtures::gardener_project("old")] {
        let path = path_of(&project);
        cluster.as_user(TRELLIS_USER).create(&with(project, finalizers.clone())).ok();
        cluster.patch(&path, json!({"metadata": {"labels": {"a": "b"}}})).refused(500, UNREACHABLE);
        cluster.patch(&path, json!({"metadata": {"annotations": {"a": "b"}}})).refused(500, UNREACHABLE);
        cluster.patch(format!("{path}/status"), json!({"status": {}})).ok();
        for orphaning in ["propagationPolicy=Orphan", "orphanDependents=true"] {
            cluster.delete(format!("{path}?{orphaning}")).refused(500, "orphan.trellis.garden");
        }
        cluster.delete(&path).ok();
        cluster.patch(&path, json!({"metadata": {"finalizers": null}})).ok();
        assert_eq!(cluster.get(&path), None);
    }

    let manual = read("docs/how-to/operate.md");
    let switch = manual.lines().find_map(|line| line.strip_prefix("kubectl delete mutating")).unwrap();
    cluster.kubectl(&format!("delete mutating{switch}").split(' ').collect::<Vec<_>>(), "").ok();
    cluster.settle_webhooks();
    cluster.create(&fixtures::kubexcloud_project("new")).ok();
    cluster.install(json!({"config": config}));
    cluster.create(&fixtures::kubexcloud_project("newer")).refused(500, UNREACHABLE);
}

fn companions(cluster: &Cluster) -> Vec<String> {
    let kinds = [NAMESPACE, NETWORK_POLICY, SERVICE, CONFIG_MAP, SECRET, RESOURCE_QUOTA];
    let found = kinds.map(|kind| {
        cluster.list(format!("{}?labelSelector=app.kubernetes.io/managed-by=trellis", kind.all()))
    });
    found
        .concat()
        .iter()
        .filter(|object| object["metadata"]["namespace"] != "kube-system")
        .map(path_of)
        .collect()
}

#[test]
fn the_standalone_values_give_the_quickstart_its_companions() {
    let cluster = Cluster::start();
    let _trellis = cluster.run_trellis(example_values("standalone"));
    cluster.kubectl(&["apply", "-f", "examples/quickstart.yaml"], "").ok();
    let (isolation, home) = ("allow-from-same-namespace-and-ingress", "shoot--dev--web");
    let expected = [
        NAMESPACE.named("garden-dev"),
        NAMESPACE.named("kxc-proj-sample"),
        NAMESPACE.named(home),
        NETWORK_POLICY.at("garden-dev", isolation),
        NETWORK_POLICY.at("kxc-proj-sample", isolation),
        NETWORK_POLICY.at(home, "allow-to-worker-nodes"),
        SERVICE.at(home, "kube-apiserver"),
        SERVICE.at(home, "vpn-shoot"),
        CONFIG_MAP.at(home, "cluster-identity"),
    ];
    assert_eq!(companions(&cluster), expected);
}

#[test]
fn the_seed_values_work_on_gardeners_crd_with_no_other_parent_served() {
    let cluster = Cluster::start();
    cluster.install_crds(&[Crds::Infrastructure, Crds::ManagedResource]);
    let home = "shoot--dev--web";
    cluster.create(&fixtures::namespace("garden")).ok();
    let trellis = cluster.run_trellis(example_values("seed"));

    // gardenlet labels its namespaces, and is not trusted.
    cluster.grant(
        "gardenlet",
        None,
        json!([{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["create"]}]),
    );
    let role = json!({"metadata": {"labels": {"gardener.cloud/role": "shoot"}}});
    cluster.as_user("gardenlet").create(&with(fixtures::namespace(home), role)).ok();
    cluster.create(&fixtures::infrastructure(home, "web")).ok();
    let path = INFRASTRUCTURE.at(home, "web");
    cluster
        .wait_for(&path, "has succeeded", |found| found["status"]["lastOperation"]["state"] == "Succeeded");
    assert_eq!(
        companions(&cluster),
        [NETWORK_POLICY.at(home, "allow-to-worker-nodes"), SERVICE.at(home, "vpn-shoot")]
    );

    cluster.delete(&path).ok();
    cluster.wait_until_gone(&path);
    assert_eq!(companions(&cluster), [""; 0]);
    assert!(!trellis.logs().contains("forbidden"), "{}", trellis.logs());
}

#[test]
fn the_garden_values_leave_namespaces_to_gardener() {
    let cluster = Cluster::start();
    // These stand in for Gardener's API server.
    for file in ["gardener-projects", "shoots"] {
        let crd = documents(&read(&format!("charts/trellis/files/crds/{file}.yaml"))).remove(0);
        cluster.wait_until_served(&cluster.create(&crd).ok());
    }
    let url = format!("{}/a-path-of-our-own", cluster.webhook_url());
    let trellis = cluster.run_trellis(with(example_values("garden"), json!({"webhook": {"url": url}})));

    let project = with(fixtures::gardener_project("dev"), json!({"spec": {"namespace": "garden-dev"}}));
    cluster.create(&project).ok();
    cluster.create(&fixtures::namespace("garden-dev")).ok();
    let invalid = with(fixtures::shoot("dev", "web"), json!({"spec": {"networking": {"nodes": "nowhere"}}}));
    let answer = cluster.create(&invalid);
    assert!(answer.is_ok() && answer.warnings.concat().contains("spec.networking.nodes"), "{answer:?}");
    assert_eq!(companions(&cluster), [""; 0]);

    for path in [path_of(&invalid), path_of(&project)] {
        cluster.delete(&path).ok();
        cluster.wait_until_gone(&path);
    }
    assert_eq!(cluster.must_get(NAMESPACE.named("garden-dev"))["status"]["phase"], "Active");
    assert!(!trellis.logs().contains("forbidden"), "{}", trellis.logs());
}
