//! Definitions and rules that read other objects, and copies.

use serde_json::{Value, json};

use super::{PROJECTS, definition, labelled};
use crate::{
    declared::examples,
    harness::{fixtures::*, *},
    support::*,
};

const PASSWORD: &str = "aHVudGVyMg==";

fn source(kind: Kind, name: &str, body: Value) -> Value {
    with(object(kind, Some("platform"), name), body)
}

fn registry(auth: &str) -> Value {
    let metadata = json!({"labels": {"app.kubernetes.io/managed-by": "Helm", "own": "1"}, "annotations": {"meta.helm.sh/release-name": "base"}});
    source(SECRET, "registry", json!({"metadata": metadata, "data": {"auth": auth}}))
}

fn authority(name: &str) -> Value {
    source(
        CONFIG_MAP,
        name,
        json!({"metadata": {"labels": {"acme.example/trusted-ca": "true"}}, "data": {"ca.crt": name}}),
    )
}

fn values() -> Value {
    let reference = |kind: &str, more: Value| {
        with(json!({"apiVersion": "v1", "kind": kind, "namespace": "platform"}), more)
    };
    let when = |label: &str| json!({"when": format!("'{label}' in object.metadata.labels")});
    let chosen = json!({"namespace": "${object.metadata.labels.from}", "namespaces": ["platform"], "name": "registry", "as": "chosen"});
    let entry = json!({"metadata": {"name": "${object.metadata.labels.entry}", "namespace": "platform"}});
    let derived = json!({"data": {"auth": "${inputs.vault.data.auth}"}, "stringData": {"n": "${string(int(inputs.vault.data[object.metadata.labels.derive]))}"}});
    let config = json!({
        "inputs": {"vault": reference("Secret", json!({"name": "registry"}))},
        "companions": {
            "chosen": with(json!({"parent": PROJECTS, "copy": reference("Secret", chosen)}), when("from")),
            "shared-maps": {"parent": PROJECTS, "copy": reference("ConfigMap", json!({"selector": {"matchLabels": {"share": "yes"}}}))},
            "entry": with(definition("entry", CONFIG_MAP, entry), when("entry")),
            "derived": with(definition("derived", SECRET, derived), when("derive")),
        },
        "reconciler": {"rolloutRate": 1},
    });
    examples(&["recipes/pull-secret.yaml", "recipes/ca-bundle.yaml", "recipes/quota-table.yaml"], config)
}

#[test]
fn copies_and_inputs_exist_on_return_and_follow_their_sources() {
    let cluster = Cluster::start();
    cluster.create(&namespace("platform")).ok();
    cluster.install(values());
    let proxy = cluster.proxy();
    let mut trellis = cluster.launch().through(&proxy).start();
    let tenant = cluster.writer("tenant");
    a_source_that_comes_late_is_picked_up(&cluster, &tenant);
    a_source_in_the_same_apply_is_found(&cluster);
    a_change_reaches_its_dependents_and_no_others(&cluster, &proxy);
    a_tenant_cannot_steer_or_read(&cluster, &tenant);
    a_source_that_is_gone_or_unreadable_leaves_its_copies(&cluster, &proxy, &mut trellis);
    let shown = [
        cluster.trellis(&["status"], "").ok(),
        trellis.logs(),
        Value::from(cluster.list(EVENT.all())).to_string(),
    ];
    assert!(shown[0].contains("input       Secret platform/registry (pull-secret)"), "{}", shown[0]);
    assert!(shown.iter().all(|text| !text.contains(PASSWORD) && !text.contains("hunter2")));
}

fn a_source_that_comes_late_is_picked_up(cluster: &Cluster, tenant: &Client) {
    let early = tenant.create(&kubexcloud_project("early"));
    assert!(
        early.warnings.concat().contains("Secret platform/registry does not exist"),
        "{early} {:?}",
        early.warnings
    );
    cluster.wait_until_unready(
        &namespace("kxc-proj-early"),
        "Waiting",
        "Secret platform/registry does not exist",
    );
    let sized = tenant.create(&with(namespace("sized"), json!({"metadata": {"labels": {"size": "small"}}})));
    sized.refused(422, "rule \"known-size\" failed: ConfigMap platform/sizes does not exist");
    cluster.create(&registry("b2xk")).ok();
    let copy = cluster
        .wait_for(SECRET.at("kxc-proj-early", "registry"), "has come", |copy| copy["data"]["auth"] == "b2xk");
    assert_eq!((label(&copy, "own"), annotation(&copy, "meta.helm.sh/release-name")), (Some("1"), None));
}

fn a_source_in_the_same_apply_is_found(cluster: &Cluster) {
    for round in 0..5 {
        let (name, size) = (format!("p{round}"), format!("size-{round}"));
        let shared = source(CONFIG_MAP, &name, json!({"metadata": {"labels": {"share": "yes"}}}));
        let sized = with(namespace(&name), json!({"metadata": {"labels": {"size": size}}}));
        let table = source(CONFIG_MAP, "sizes", json!({"data": {&size: "{pods: '3'}"}}));
        let table =
            with(cluster.get(path_of(&table)).map(|found| restorable(&found)).unwrap_or_default(), table);
        for object in
            [&table, &sized, &authority(&format!("ca-{round}")), &shared, &kubexcloud_project(&name)]
        {
            cluster.apply(object).ok();
        }
        let home = format!("kxc-proj-{name}");
        cluster.must_get(CONFIG_MAP.at(&home, &name));
        assert!(
            cluster.must_get(CONFIG_MAP.at(&home, "ca-bundle"))["data"]["bundle.crt"]
                .as_str()
                .unwrap()
                .ends_with(&format!("ca-{round}"))
        );
        assert_eq!(
            cluster.must_get(SERVICE_ACCOUNT.at(&home, "default"))["imagePullSecrets"],
            json!([{"name": "registry"}])
        );
        cluster.must_get(SECRET.at(&home, "registry"));
    }
}

fn a_change_reaches_its_dependents_and_no_others(cluster: &Cluster, proxy: &Proxy) {
    cluster.wait_until_ready(&namespace("default"));
    wait_for_rest(proxy);
    cluster.patch(CONFIG_MAP.at("platform", "sizes"), json!({"data": {"size-1": "{pods: '9'}"}})).ok();
    cluster.wait_for(RESOURCE_QUOTA.at("p1", "sized"), "has grown", |quota| {
        quota["spec"]["hard"]["pods"] == "9"
    });
    assert!(
        lasting_writes(proxy).iter().all(|write| write.contains("/namespaces/p1/")),
        "{:?}",
        lasting_writes(proxy)
    );

    wait_for_rest(proxy);
    cluster.apply(&registry(PASSWORD)).ok();
    let copies = || {
        cluster.companions(&[SECRET]).into_iter().filter(|secret| secret["metadata"]["name"] == "registry")
    };
    eventually("every copy is rotated", || copies().all(|copy| copy["data"]["auth"] == PASSWORD));
    let calls: Vec<_> =
        proxy.calls().into_iter().filter(|call| call.path.contains("/secrets/registry")).collect();
    assert_eq!(calls.len(), copies().count(), "each copy takes one call");

    cluster.patch(CONFIG_MAP.at("platform", "p0"), json!({"metadata": {"labels": null}})).ok();
    cluster.wait_until_gone(CONFIG_MAP.at("kxc-proj-p3", "p0"));
}

fn a_tenant_cannot_steer_or_read(cluster: &Cluster, tenant: &Client) {
    let steered = tenant.create(&labelled("steered", json!({"from": "kube-system"})));
    steered.refused(
        422,
        "definition \"chosen\" failed: copy.namespace: \"kube-system\" is not listed in `namespaces`",
    );
    tenant.create(&labelled("steered", json!({"from": "platform", "entry": "one"}))).ok();
    assert_eq!(cluster.must_get(SECRET.at("kxc-proj-steered", "chosen"))["data"]["auth"], PASSWORD);
    tenant
        .create(&labelled("rival", json!({"entry": "one"})))
        .refused(409, "ConfigMap platform/one belongs to Project.cloud.kubexcloud.com/steered");
    tenant
        .create(&labelled("rival", json!({"entry": "sizes"})))
        .refused(409, "ConfigMap platform/sizes exists");
    let probed = tenant.create(&labelled("prober", json!({"derive": "auth"})));
    probed.refused(422, "definition \"derived\" failed: object.stringData.n");
    assert!(!probed.to_string().contains(PASSWORD), "{probed}");
}

fn a_source_that_is_gone_or_unreadable_leaves_its_copies(
    cluster: &Cluster,
    proxy: &Proxy,
    trellis: &mut Replica,
) {
    let (home, copies) = (
        namespace("kxc-proj-p2"),
        [SECRET.at("kxc-proj-p2", "registry"), CONFIG_MAP.at("kxc-proj-p2", "p1")],
    );
    let before = copies.clone().map(|path| cluster.must_get(path));
    let unreadable = proxy.on("*", "/namespaces/platform/configmaps", Fault::Status(500));
    trellis.restart();
    cluster.wait_until_unready(&kubexcloud_project("early"), "Failed", "cannot list every ConfigMap");
    cluster.create(&kubexcloud_project("blind")).refused(503, "cannot list every ConfigMap");
    unreadable.release();
    cluster.wait_until_ready(&kubexcloud_project("early"));
    cluster.delete(SECRET.at("platform", "registry")).ok();
    cluster.wait_until_unready(&home, "Waiting", "Secret platform/registry does not exist");
    assert_eq!(copies.map(|path| cluster.must_get(path)), before);
}
